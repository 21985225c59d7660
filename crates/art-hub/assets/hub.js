// @ts-check
// Keeps a page current: fetches it again and changes only the nodes that differ, so that focus, open folds,
// selections and typed text stay as they are. Every page also works without this script.

const INTERVAL_MS = 1500;
const TIMEOUT_MS = 30000;

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const toggle = /** @type {HTMLButtonElement} */ (document.getElementById("live"));
const trouble = /** @type {HTMLElement} */ (document.getElementById("trouble"));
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
    // The rows of a child come from the child's own page.
    if (!shown.hasAttribute("data-child")) patchChildren(shown, fresh);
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
  const gone = [...unused.values()].flat();
  const stillRead = shown.matches(".timeline") ? fromFirstOpenRow(gone) : [];
  for (const child of gone) if (!stillRead.includes(child)) child.remove();
  arrange(shown, [...stillRead, ...wanted]);
}

/**
 * A timeline that follows a run loses its oldest rows. An open one is being read, and stays with those after it.
 * @param {ChildNode[]} nodes
 * @returns {ChildNode[]}
 */
function fromFirstOpenRow(nodes) {
  const rows = nodes.filter((node) => node instanceof HTMLDetailsElement);
  const first = rows.findIndex((row) => row.open);
  return first < 0 ? [] : rows.slice(first);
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
 * @param {string} [cause] why it is offline
 * @returns {void}
 */
function show(state, cause) {
  toggle.textContent = state;
  toggle.dataset.state = state.toLowerCase();
  trouble.hidden = !cause;
  trouble.textContent = cause ? `This page is out of date: ${cause}` : "";
}

/**
 * @param {string} url
 * @returns {Promise<{status: number, page: Document}>}
 */
async function load(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return { status: response.status, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

/**
 * Shows the rows of a child in the open row that started it, and those of its own children in turn.
 * @param {Element} slot
 * @returns {Promise<void>}
 */
async function fillChild(slot) {
  if (slot.closest("details:not([open])")) return;
  const { page } = await load(slot.getAttribute("data-child") ?? "");
  const fresh = page.createElement("div");
  fresh.append(page.querySelector(".timeline") ?? page.getElementById("cause") ?? "");
  patchChildren(slot, fresh);
  reopenFolds();
  await fillChildren(slot);
}

/**
 * @param {Element} root
 * @returns {Promise<void>}
 */
async function fillChildren(root) {
  const isOutermost = (/** @type {Element} */ slot) => !root.contains(slot.parentElement?.closest("[data-child]") ?? null)
    || slot.parentElement?.closest("[data-child]") === root;
  await Promise.all([...root.querySelectorAll("[data-child]")].filter(isOutermost).map(fillChild));
}

/**
 * The same for a fold on every load of its page.
 * @param {HTMLDetailsElement} fold
 * @returns {string}
 */
function nameOf(fold) {
  const anchor = fold.closest("[id]") ?? main;
  return fold.id || `${anchor.id} ${[...anchor.querySelectorAll("details:not([id])")].indexOf(fold)}`;
}

/**
 * The folds that were open when the reader left this page, and that have not appeared again yet.
 * @type {Set<string>}
 */
const toReopen = new Set(history.state?.open ?? [location.hash.slice(1)].filter(Boolean));

/** @returns {void} */
function reopenFolds() {
  if (toReopen.size === 0) return;
  for (const fold of main.querySelectorAll("details")) if (toReopen.delete(nameOf(fold))) fold.open = true;
}

/** @returns {void} */
function rememberFolds() {
  const open = [...main.querySelectorAll("details")].filter((fold) => fold.open).map(nameOf);
  history.replaceState({ open: [...toReopen, ...open] }, "");
}

/**
 * Whether the page shows the end of a run, and has neither a question nor an open row to keep in sight.
 * @returns {boolean}
 */
function mayFollow() {
  return main.querySelector("#timeline[data-follows]") !== null && !main.querySelector(".question, .step[open]");
}

/** @returns {void} */
function scrollToEnd() {
  scrollTo(0, document.documentElement.scrollHeight);
}

/** @returns {Promise<void>} */
async function refresh() {
  const { status, page } = await load(location.href);
  const fresh = page.getElementById("main");
  if (paused) return;
  // A store that is down for a moment must not wipe what the reader has opened or typed.
  if (!fresh || status >= 500) return show("Offline", page.getElementById("cause")?.textContent ?? "the hub has failed.");
  const wasAtEnd = scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 4;
  patch(main, fresh);
  if (wasAtEnd && mayFollow()) scrollToEnd();
  document.title = page.title;
  await fillChildren(main);
  if (!paused) show("Live");
}

/** @returns {void} */
function showSilence() {
  show("Offline", "the hub does not answer.");
}

/** @returns {Promise<void>} */
async function keepCurrent() {
  show("Live");
  toggle.hidden = false;
  while (main.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    if (!paused && !document.hidden) await refresh().catch(showSilence);
  }
  toggle.hidden = true;
}

toggle.addEventListener("click", () => {
  paused = !paused;
  show(paused ? "Paused" : "Live");
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !document.activeElement?.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
  }
});

// The second half of a double click may land on the next page, and approve another call there.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("form[method=post] button")) {
    event.preventDefault();
  }
});

main.addEventListener("change", (event) => {
  if (event.target instanceof HTMLSelectElement) event.target.form?.requestSubmit();
});

// This event does not bubble.
main.addEventListener(
  "toggle",
  (event) => {
    rememberFolds();
    if (event.target instanceof HTMLDetailsElement) fillChildren(event.target).catch(showSilence);
  },
  { capture: true },
);

reopenFolds();
const isFirstVisit = history.state === null;
if (isFirstVisit && mayFollow() && document.documentElement.scrollHeight > 1.5 * innerHeight) scrollToEnd();
rememberFolds();
void keepCurrent();
