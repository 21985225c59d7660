// @ts-check
// Builds elements. Text only ever becomes a text node, so nothing that a user, a model or a tool wrote is markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} tag
 * @param {Record<string, string | boolean | undefined | ((event: any) => unknown)>} attributes A function is a listener.
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value) made.setAttribute(name, value === true ? "" : value);
  }
  made.append(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return made;
}

/** @type {WeakMap<Element, string>} */
const signatures = new WeakMap();

/**
 * Makes `parent` hold these children, and keeps those that look the same as before, with their open folds and focus.
 * @param {Element} parent
 * @param {{signature: string, draw: () => Element}[]} wanted
 * @returns {void}
 */
export function update(parent, wanted) {
  wanted.forEach(({ signature, draw }, index) => {
    const old = parent.children[index];
    if (old && signatures.get(old) === signature) return;
    const fresh = draw();
    signatures.set(fresh, signature);
    if (old instanceof HTMLDetailsElement && fresh instanceof HTMLDetailsElement) fresh.open = old.open;
    if (old) old.replaceWith(fresh);
    else parent.append(fresh);
  });
  while (parent.children.length > wanted.length) parent.lastElementChild?.remove();
}
