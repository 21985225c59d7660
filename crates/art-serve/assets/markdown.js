// @ts-check
// The Markdown that models write, as elements. HTML stays text, and a picture is only a link, since loading one could
// carry the conversation to another site.

import { element } from "./dom.js";

const MAX_DEPTH = 8;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;

// Each span is bounded, so that a text full of opening marks takes linear time.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\k<ticks>/,
    /!?\[(?<label>[^[\]]{1,300})\]\((?<target>(?:[^()\s]|\([^()\s]*\)){1,2000})\)/,
    /(?<address>https?:\/\/[^\s<>]{0,2000}[^\s<>.,:;!?)\]'"*])/,
    /\*\*(?<strong>\S.{0,500}?)\*\*(?!\*)/,
    /~~(?<struck>\S.{0,500}?)~~/,
    /(?<!\w)(?<mark>[*_])(?<emphasis>[^\s*_](?:.{0,500}?\S)??)\k<mark>(?!\w)/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/**
 * @param {string} text
 * @returns {HTMLElement}
 */
export function markdown(text) {
  return element("div", { class: "markdown" }, ...blocks(text.split(/\r?\n/), 0));
}

/**
 * @param {string[]} lines
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [element("p", {}, lines.join("\n"))];
  const made = [];
  let at = 0;
  /** @type {(belongs: (line: string) => boolean) => string[]} */
  const takeWhile = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const startsTable = () => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");

  while (at < lines.length) {
    const line = lines[at];
    const [fence, heading, item] = [FENCE, HEADING, ITEM].map((pattern) => pattern.exec(line));
    if (!line.trim()) {
      at++;
    } else if (fence) {
      at++;
      const code = takeWhile((next) => !next.trim().startsWith(fence[1]));
      at++;
      made.push(element("pre", { tabindex: "0" }, element("code", {}, code.join("\n"))));
    } else if (heading) {
      at++;
      made.push(element(`h${Math.min(heading[1].length + 1, 6)}`, {}, ...spans(heading[2])));
    } else if (RULE.test(line)) {
      at++;
      made.push(element("hr"));
    } else if (QUOTE.test(line)) {
      const quoted = takeWhile((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
      made.push(element("blockquote", {}, ...blocks(quoted, depth + 1)));
    } else if (item) {
      const number = parseInt(item[2]);
      const list = element(isNaN(number) ? "ul" : "ol", { start: !isNaN(number) && String(number) });
      for (let next; (next = ITEM.exec(lines[at] ?? "")) && isNaN(parseInt(next[2])) === isNaN(number); ) {
        const first = lines[at++].slice(next[0].length);
        const inner = " ".repeat(next[1].length + 2);
        const rest = takeWhile((more) => !more.trim() || more.startsWith(inner));
        const indent = new RegExp(`^ {1,${next[0].length}}`);
        list.append(element("li", {}, ...blocks([first, ...rest.map((more) => more.replace(indent, ""))], depth + 1)));
      }
      made.push(list);
    } else if (startsTable()) {
      at += 2;
      made.push(table(line, takeWhile((next) => next.includes("|"))));
    } else {
      at++;
      const startsBlock = (/** @type {string} */ next) => [FENCE, HEADING, RULE, QUOTE, ITEM].some((it) => it.test(next));
      const rest = takeWhile((next) => next.trim() !== "" && !startsBlock(next) && !startsTable());
      made.push(element("p", {}, ...spans([line, ...rest].join("\n"))));
    }
  }
  return made;
}

/**
 * @param {string} head
 * @param {string[]} rows
 * @returns {HTMLElement}
 */
function table(head, rows) {
  /** @type {(line: string, tag: string) => HTMLElement} */
  const row = (line, tag) => {
    const cells = line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
    return element("tr", {}, ...cells.map((cell) => element(tag, {}, ...spans(cell.trim()))));
  };
  return element("div", { class: "table" }, element("table", {}, row(head, "th"), ...rows.map((line) => row(line, "td"))));
}

/**
 * @param {string} text
 * @returns {(HTMLElement | string)[]}
 */
function spans(text) {
  const made = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    made.push(text.slice(end, match.index), span(match.groups ?? {}) ?? match[0]);
    end = match.index + match[0].length;
  }
  return [...made, text.slice(end)];
}

/**
 * @param {Record<string, string | undefined>} groups
 * @returns {HTMLElement | string | undefined}
 */
function span({ escaped, code, label, address, target = address, strong, struck, emphasis }) {
  if (code) return element("code", {}, code);
  if (strong) return element("strong", {}, ...spans(strong));
  if (struck) return element("s", {}, ...spans(struck));
  if (emphasis) return element("em", {}, ...spans(emphasis));
  if (target && /^(https?:\/\/|mailto:)/i.test(target)) {
    return element("a", { href: target, title: target, target: "_blank", rel: "noopener noreferrer" }, label ?? target);
  }
  return escaped;
}
