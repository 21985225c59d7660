// @ts-check
// Draws messages.

import { element, update } from "./dom.js";
import { markdown } from "./markdown.js";

/**
 * @typedef {import("./api.js").Message} Message
 * @typedef {import("./api.js").Part} Part
 * @typedef {object} Actions
 * @property {(decision: object) => Promise<void>} decide
 * @property {(question: Message, parts: Part[]) => void} askAgain
 * @property {() => void} resume
 */

/** @type {Record<string, string>} */
const CALL_STATES = { "output-available": "done", "output-error": "failed", "output-denied": "denied", waiting: "waiting" };
const TEXT_FILE = /^<file name="(.*)">\n([^]*)\n<\/file>\s*$/;

/**
 * @param {Element} list
 * @param {Message[]} messages
 * @param {Actions} actions
 * @returns {void}
 */
export function drawMessages(list, messages, actions) {
  const frame = (/** @type {Message} */ { id, role }) => ({
    signature: `${role} ${id}`,
    draw: () => element("article", { class: `message ${role}`, "aria-label": role === "user" ? "You" : "Agent" }),
  });
  update(list, messages.map(frame));
  messages.forEach((message, index) => {
    const isUser = message.role === "user";
    const parts = withDelegatesInTheirCalls(message.parts.filter((part) => part.type !== "step-start"));
    const pieces = parts.map((part) => ({
      signature: part.url ? `${part.filename} ${part.url.length}` : JSON.stringify(part),
      draw: () => (isUser ? userPart(part) : answerPart(part, actions)),
    }));
    const question = messages[index - 1]?.role === "user" ? messages[index - 1] : undefined;
    const isLast = index === messages.length - 1;
    const footer = isUser ? [editButton(message, actions)] : ending(message, question, isLast, actions);
    update(list.children[index], [...pieces, ...footer]);
  });
}

/**
 * @param {Part[]} parts
 * @returns {Part[]}
 */
function withDelegatesInTheirCalls(parts) {
  const calls = new Set(parts.map((part) => part.toolCallId));
  const delegates = parts.filter((part) => part.type === "data-agent" && calls.has(part.data.toolCallId));
  const waiting = new Set(delegates.filter(({ data }) => data.status === "suspended").map(({ data }) => data.toolCallId));
  const others = parts.filter((part) => !delegates.includes(part));
  return others.map((part) => (waiting.has(part.toolCallId) ? { ...part, state: "waiting" } : part));
}

/**
 * @param {Part} part
 * @returns {HTMLElement}
 */
function userPart(part) {
  if (part.type === "file") {
    const isPicture = /^data:image\/(png|jpeg|gif|webp);/.test(part.url);
    if (isPicture) return element("img", { src: part.url, alt: part.filename ?? "A picture" });
    return element("div", { class: "card" }, part.filename ?? part.mediaType);
  }
  const file = TEXT_FILE.exec(part.text);
  if (file) return element("details", { class: "card" }, element("summary", {}, file[1]), element("pre", {}, file[2]));
  return element("div", { class: "words" }, part.text);
}

/**
 * @param {Message} question
 * @param {Actions} actions
 * @returns {{signature: string, draw: () => Element}}
 */
function editButton(question, actions) {
  const isWords = (/** @type {Part} */ part) => part.type === "text" && !TEXT_FILE.test(part.text);
  const words = question.parts.filter(isWords).map((part) => part.text).join("\n");
  const row = element("div", { class: "actions" });
  const open = element("button", { class: "quiet edit", type: "button", click: () => edit() }, "Edit");
  const close = () => row.querySelector("form") && (row.replaceChildren(open), row.removeAttribute("data-editing"));
  const edit = () => {
    const field = /** @type {HTMLTextAreaElement} */ (element("textarea", { rows: "3", "aria-label": "Message" }, words));
    const submit = (/** @type {Event} */ event) => {
      event.preventDefault();
      close();
      actions.askAgain(question, [...question.parts.filter((part) => !isWords(part)), { type: "text", text: field.value }]);
    };
    const cancel = element("button", { class: "quiet", type: "button", click: close }, "Cancel");
    row.replaceChildren(element("form", { submit }, field, cancel, element("button", { class: "primary" }, "Send")));
    row.setAttribute("data-editing", "");
    field.focus();
  };
  return { signature: `edit ${words}`, draw: () => (row.append(open), row) };
}

/**
 * @param {Message} answer
 * @param {Message | undefined} question
 * @param {boolean} isLast
 * @param {Actions} actions
 * @returns {{signature: string, draw: () => Element}[]}
 */
function ending(answer, question, isLast, actions) {
  const { status = "running", notice } = answer.metadata ?? {};
  if (status === "running") return [{ signature: status, draw: () => element("div", { class: "working" }) }];
  const asks = answer.parts.some((part) => part.state === "approval-requested" || isTypedQuestion(part));
  const note = status === "suspended" && !asks ? "The agent waits, and goes on by itself." : notice;
  /** @type {(name: string, label: string, click: () => void) => HTMLElement} */
  const button = (name, label, click) => element("button", { class: `quiet ${name}`, type: "button", click }, label);
  const buttons = () => [
    isLast && ["error", "cancelled"].includes(status) && button("resume", "Continue", actions.resume),
    question && status !== "suspended" && button("regenerate", "Regenerate", () => actions.askAgain(question, question.parts)),
  ];
  return [
    { signature: `note ${note}`, draw: () => element("p", { class: "note", "data-state": status }, note) },
    { signature: `${status} ${isLast}`, draw: () => element("div", { class: "actions" }, ...buttons()) },
  ];
}

/**
 * @param {Part} part
 * @param {Actions} actions
 * @returns {HTMLElement}
 */
function answerPart(part, actions) {
  const { data } = part;
  switch (part.type) {
    case "text":
      return markdown(part.text);
    case "reasoning":
      return element("details", { class: "card" }, element("summary", {}, "Thinking"), markdown(part.text));
    case "data-agent":
      return element("p", { class: "note child" }, `Agent ${data.name}`, state(data.status));
    case "data-agent-text": {
      const head = element("summary", {}, element("b", {}, data.agent), element("span", { class: "gist" }, data.text.slice(0, 200)));
      return element("details", { class: "card child" }, head, markdown(data.text));
    }
    case "data-handoff":
      return element("p", { class: "note" }, `Handed over to ${data.to}`);
    case "data-plan": {
      const items = data.items.map((/** @type {any} */ item) => element("li", {}, item.description, state(item.status)));
      return element("div", { class: "card plan" }, element("b", {}, "Plan"), ` ${data.title}`, element("ol", {}, ...items));
    }
    default:
      return part.state === "approval-requested" || isTypedQuestion(part) ? request(part, actions) : call(part);
  }
}

/**
 * @param {Part} part
 * @returns {boolean}
 */
function isTypedQuestion(part) {
  return part.type === "tool-question" && part.state === "input-available" && !part.providerExecuted;
}

/**
 * @param {string} name
 * @returns {HTMLElement}
 */
function state(name) {
  return element("span", { class: "state", "data-state": name }, name.replace("_", " "));
}

/**
 * @param {Part} part
 * @returns {HTMLElement}
 */
function call(part) {
  const gist = Object.values(part.input ?? {}).filter((value) => value !== null).map(shown).join(", ").slice(0, 200);
  const result = part.errorText ?? part.output;
  const isUnknown = /may have taken effect/.test(part.errorText ?? "");
  return element(
    "details",
    { class: `card call ${part.callProviderMetadata ? "child" : ""}` },
    element("summary", {}, element("b", {}, part.type.slice(5)), element("span", { class: "gist" }, gist), state(isUnknown ? "unknown" : (CALL_STATES[part.state] ?? "running"))),
    ...argumentsOf(part.input),
    ...(result === undefined ? [] : field("Result", result)),
  );
}

/**
 * A call or a question that waits for the user. Nothing of it is cut or folded.
 * @param {Part} part
 * @param {Actions} actions
 * @returns {HTMLElement}
 */
function request(part, actions) {
  const { approval, input } = part;
  const isQuestion = part.type === "tool-question";
  const who = part.callProviderMetadata?.art.agent ?? "The agent";
  const label = approval ? "Reason (optional)" : "Your answer";
  const words = /** @type {HTMLInputElement} */ (element("input", { placeholder: label, "aria-label": label }));
  const decide = async (/** @type {boolean} */ approved) => {
    const isAnswer = approved && !approval;
    const said = isAnswer ? { answer: answerIn(words.value, input.schema) } : { reason: words.value || undefined };
    buttons.forEach((button) => button.toggleAttribute("disabled", true));
    await actions.decide({ suspension: approval?.id ?? part.toolCallId, approved, ...said });
    buttons.forEach((button) => button.removeAttribute("disabled"));
  };
  const [yes, no] = !approval ? ["Answer", "Decline"] : isQuestion ? ["Yes", "No"] : ["Approve", "Deny"];
  const buttons = [
    element("button", { class: "primary approve", type: "button", click: () => decide(true) }, yes),
    element("button", { class: "deny", type: "button", click: () => decide(false) }, no),
  ];
  const preview = approval?.descriptor.preview;
  return element(
    "section",
    { class: "card asks", "aria-label": "Waits for you" },
    element("div", { class: "head" }, element("span", {}, ...(isQuestion ? [`${who} asks`] : [`${who} wants to run `, element("b", {}, shown(part.type.slice(5)))])), state("waiting")),
    ...(isQuestion ? [element("p", {}, shown(input.question)), ...(input.schema ? field("The form of the answer", input.schema) : [])] : argumentsOf(input)),
    ...(preview ? field("What it will do", preview) : []),
    element("div", { class: "actions" }, ...buttons, words),
  );
}

/**
 * @param {string} typed
 * @param {{type?: string}} schema
 * @returns {unknown}
 */
function answerIn(typed, schema) {
  try {
    return schema.type === "string" ? typed : JSON.parse(typed);
  } catch {
    return typed;
  }
}

/**
 * @param {unknown} input
 * @returns {HTMLElement[]}
 */
function argumentsOf(input = {}) {
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  return isObject ? Object.entries(input).flatMap(([name, value]) => field(name, value)) : field("Arguments", input);
}

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {HTMLElement[]}
 */
function field(name, value) {
  return [element("h4", {}, shown(name)), element("pre", {}, shown(value))];
}

/**
 * Spells out the characters that are invisible or reorder a line, which could hide what is approved.
 * @param {unknown} value
 * @returns {string}
 */
function shown(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`);
}
