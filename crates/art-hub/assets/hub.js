// @ts-check
// Keeps a page current: fetches it again and changes only the nodes that differ, so that focus, open folds,
// selections and typed text stay as they are. Every page also works without this script.

const INTERVAL_MS = 1500;
const TIMEOUT_MS = 30000;

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const toggle = /** @type {HTMLButtonElement} */ (document.getElementById("live"));
let paused = false;

/**
 * Nodes with equal keys stand for the same thing.
 * @param {Node} node
 * @returns {string}
 */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function patchAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

/**
 * Makes `shown` read like `fresh`.
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown instanceof Element && fresh instanceof Element) {
    patchAttributes(shown, fresh);
    patchChildren(shown, fresh);
  } else {
    shown.nodeValue = fresh.nodeValue;
  }
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function patchChildren(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const child of shown.childNodes) {
    const key = keyOf(child);
    (unused.get(key) ?? unused.set(key, []).get(key))?.push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  arrange(shown, wanted);
}

/**
 * Puts `children` in order. A node that is moved loses focus, so the others move around the one that has it.
 * @param {Element} parent
 * @param {ChildNode[]} children
 * @returns {void}
 */
function arrange(parent, children) {
  let place = parent.firstChild;
  for (const child of children) {
    if (child === place || child.contains(document.activeElement)) place = child.nextSibling;
    else parent.insertBefore(child, place);
  }
}

/**
 * @param {"Live" | "Paused" | "Offline"} state
 * @returns {void}
 */
function show(state) {
  toggle.textContent = state;
  toggle.dataset.state = state.toLowerCase();
}

/** @returns {Promise<void>} */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("main");
  if (paused) return;
  // A store that is down for a moment must not wipe what the reader has opened or typed.
  if (!fresh || response.status >= 500) return show("Offline");
  patch(main, fresh);
  document.title = page.title;
  show("Live");
}

/** @returns {Promise<void>} */
async function keepCurrent() {
  show("Live");
  toggle.hidden = false;
  while (main.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    if (!paused && !document.hidden) await refresh().catch(() => show("Offline"));
  }
  toggle.hidden = true;
}

toggle.addEventListener("click", () => {
  paused = !paused;
  show(paused ? "Paused" : "Live");
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && document.activeElement !== search) {
    event.preventDefault();
    search.focus();
  }
});

const linked = document.getElementById(location.hash.slice(1));
if (linked instanceof HTMLDetailsElement) linked.open = true;

void keepCurrent();
