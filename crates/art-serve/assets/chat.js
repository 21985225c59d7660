// @ts-check
// The page. It keeps nothing that the server does not have, so after any trouble it simply loads the chat again.

import { Refusal, get, readAnswer, request } from "./api.js";
import { element, update } from "./dom.js";
import { drawMessages } from "./messages.js";

/**
 * @typedef {import("./api.js").Message} Message
 * @typedef {import("./api.js").Part} Part
 * @typedef {{thread_id: string, title: string, agent: string, status: string}} Listed
 */

const RETRY_MS = 1000;
/** A wait may be answered elsewhere, or by the clock. */
const WAIT_POLL_MS = 3000;

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const text = /** @type {HTMLTextAreaElement} */ (byId("text"));
const picker = /** @type {HTMLInputElement} */ (byId("picker"));
const agentChoice = /** @type {HTMLSelectElement} */ (byId("agent"));
const login = /** @type {HTMLDialogElement} */ (byId("login"));

/** @type {{name: string, description: string}[]} */
let agents = [];
/** @type {{chats: Listed[], next: number | null}} */
let listing = { chats: [], next: null };
/** @type {{agent: string, id: string, messages: Message[], isStored: boolean}} */
let chat = { agent: "", id: "", messages: [], isStored: false };
/** @type {Part[]} */
let files = [];
/** It changes only when a message has been stored, so that sending again after a lost answer counts once. */
let nextMessageId = randomId();
let following = new AbortController();
let isDrawDue = false;

/** @returns {string} */
function randomId() {
  return [...crypto.getRandomValues(new Uint32Array(3))].map((word) => word.toString(36)).join("");
}

const chatPath = () => `agents/${encodeURIComponent(chat.agent)}/chat`;
const threadPath = () => `threads/${encodeURIComponent(chat.id)}`;
const addressOf = (/** @type {string} */ agent, /** @type {string} */ id) => `#${new URLSearchParams({ agent, id })}`;
const has = (/** @type {string} */ status) => chat.messages.some((message) => message.metadata?.status === status);
const pause = (/** @type {number} */ ms) => new Promise((done) => setTimeout(done, ms));

/** @returns {void} */
function drawSoon() {
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

/** @returns {void} */
function draw() {
  isDrawDue = false;
  const scroller = byId("scroller");
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  drawMessages(byId("messages"), chat.messages, { decide, askAgain, resume: () => act("resume") });
  byId("welcome").hidden = chat.isStored || chat.messages.length > 0;
  byId("about").textContent = agents.find((agent) => agent.name === chat.agent)?.description ?? "";
  byId("stop").hidden = !has("running") && !has("suspended");
  byId("delete").hidden = !chat.isStored;
  byId("older").hidden = listing.next === null;
  agentChoice.value = chat.agent;
  agentChoice.disabled = chat.isStored || agents.length < 2;
  update(byId("files"), files.map((file, index) => ({ signature: `${index} ${file.filename}`, draw: () => fileButton(file, index) })));
  update(byId("chats"), listing.chats.map((it) => ({ signature: JSON.stringify([it, it.thread_id === chat.id]), draw: () => chatLink(it) })));
  if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

/**
 * @param {Part} file
 * @param {number} index
 * @returns {HTMLElement}
 */
function fileButton(file, index) {
  const click = () => (files.splice(index, 1), drawSoon());
  return element("li", {}, element("button", { type: "button", "aria-label": `Remove ${file.filename}`, click }, `${file.filename} ×`));
}

/**
 * @param {Listed} listed
 * @returns {HTMLElement}
 */
function chatLink({ thread_id: id, title, agent, status }) {
  const mark = { suspended: "waits", running: "working" }[status];
  const link = element(
    "a",
    { href: addressOf(agent, id), "aria-current": id === chat.id && "page" },
    element("span", { class: "title" }, title || "Untitled"),
    mark && element("span", { class: "state", "data-state": status }, mark),
  );
  return element("li", {}, link);
}

/**
 * @param {unknown} error
 * @returns {void}
 */
function report(error) {
  if (error instanceof Refusal && error.status === 401 && /token/.test(error.message)) return login.showModal();
  byId("problem").textContent = error instanceof Refusal ? error.message : "The server cannot be reached. Try again.";
}

/**
 * @param {number} offset
 * @returns {Promise<void>}
 */
async function listChats(offset = 0) {
  const page = await get(`threads?offset=${offset}`);
  const served = page.threads.filter((/** @type {Listed} */ it) => agents.some((agent) => agent.name === it.agent));
  listing = { chats: [...(offset ? listing.chats : []), ...served], next: page.next_offset };
  drawSoon();
}

/**
 * @param {Message} answer
 * @returns {void}
 */
function showAnswer(answer) {
  const index = chat.messages.findIndex((message) => message.id === answer.id);
  // An answer's id begins with its question's, and later questions may be waiting already.
  const question = chat.messages.findLastIndex((message) => answer.id.startsWith(message.id));
  if (index >= 0) chat.messages[index] = answer;
  else chat.messages.splice(question >= 0 ? question + 1 : chat.messages.length, 0, answer);
  drawSoon();
}

/**
 * Keeps the chat current until it has nothing more to do, through cuts and restarts of the server.
 * @param {Response} [stream] The answer to a message that has just been sent.
 * @returns {Promise<void>}
 */
async function follow(stream) {
  following.abort();
  const { signal } = (following = new AbortController());
  const path = `${chatPath()}/${encodeURIComponent(chat.id)}`;
  while (!signal.aborted) {
    try {
      // Asked for before the messages, so that nothing can happen unseen in between.
      if (!stream) {
        stream = await request("GET", `${path}/stream`, { signal });
        chat.messages = await get(path, signal);
      }
      byId("link").textContent = "";
      drawSoon();
      listChats().catch(() => {});
      if (stream.status === 204 && !has("suspended")) return;
      if (stream.status === 204) await pause(WAIT_POLL_MS);
      else await readUntil(signal, stream);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && error.status < 429) return report(error);
      byId("link").textContent = "Reconnecting…";
      await pause(RETRY_MS);
    }
    stream = undefined;
  }
}

/**
 * @param {AbortSignal} signal
 * @param {Response} stream
 * @returns {Promise<void>}
 */
async function readUntil(signal, stream) {
  const body = stream.body?.pipeThrough(new TransformStream(), { signal });
  const answer = await readAnswer(new Response(body), showAnswer);
  // A message that was turned down is not stored, so loading the chat would hide why.
  if (answer.parts.length === 0 && answer.metadata?.notice) byId("problem").textContent = answer.metadata.notice;
}

/**
 * @param {Message} question
 * @param {boolean} replaces
 * @returns {Promise<boolean>} Whether it has been stored.
 */
async function ask(question, replaces) {
  const asked = chat;
  const body = { id: chat.id, messages: [question], trigger: replaces ? "regenerate-message" : "submit-message" };
  byId("problem").textContent = "";
  const stream = await request("POST", chatPath(), { body }).catch(report);
  if (!stream) return false;
  const isBehindAnother = !replaces && has("running");
  if (asked !== chat || isBehindAnother) stream.body?.cancel();
  if (asked !== chat) return true;
  if (replaces) chat.messages.length = Math.max(0, chat.messages.findIndex((message) => message.id === question.id));
  chat.messages.push(question);
  chat.isStored = true;
  history.replaceState(null, "", addressOf(chat.agent, chat.id));
  byId("scroller").scrollTop = byId("scroller").scrollHeight;
  drawSoon();
  if (!isBehindAnother) follow(stream);
  return true;
}

/**
 * @param {Message} question
 * @param {Part[]} parts
 * @returns {void}
 */
function askAgain(question, parts) {
  ask({ ...question, parts }, true);
}

/** @returns {Promise<void>} */
async function send() {
  const button = /** @type {HTMLButtonElement} */ (byId("send"));
  const words = text.value;
  if (button.disabled || (!words.trim() && files.length === 0)) return;
  button.disabled = true;
  const parts = [...files, ...(words.trim() ? [{ type: "text", text: words }] : [])];
  if (await ask({ id: nextMessageId, role: "user", parts }, false)) {
    nextMessageId = randomId();
    text.value = text.value.slice(words.length);
    files = [];
  }
  button.disabled = false;
  drawSoon();
}

/**
 * @param {string} action
 * @param {object} [body]
 * @returns {Promise<void>}
 */
async function act(action, body) {
  byId("problem").textContent = "";
  await request("POST", `${threadPath()}/${action}`, { body }).catch(report);
  follow();
}

/**
 * @param {object} decision
 * @returns {Promise<void>}
 */
function decide(decision) {
  return act("decisions", decision);
}

/**
 * @param {Iterable<File>} chosen
 * @returns {void}
 */
function attach(chosen) {
  for (const file of chosen) {
    const reader = new FileReader();
    reader.onload = () => (files.push({ type: "file", filename: file.name, mediaType: file.type, url: reader.result }), drawSoon());
    reader.onerror = () => (byId("problem").textContent = `${file.name} cannot be read.`);
    reader.readAsDataURL(file);
  }
}

/** @returns {void} */
function openChat() {
  const address = new URLSearchParams(location.hash.slice(1));
  const id = address.get("id");
  following.abort();
  chat = { agent: address.get("agent") ?? (chat.agent || agents[0]?.name), id: id ?? randomId(), messages: [], isStored: id !== null };
  byId("problem").textContent = byId("link").textContent = "";
  byId("menu").ariaExpanded = "false";
  text.focus();
  drawSoon();
  if (id) follow();
  else listChats().catch(report);
}

/** @returns {Promise<void>} */
async function load() {
  agents = (await get("agents")).agents;
  agentChoice.replaceChildren(...agents.map(({ name }) => element("option", {}, name)));
  openChat();
}

addEventListener("hashchange", openChat);
addEventListener("keydown", (event) => {
  const isElsewhere = event.target !== text && event.target !== document.body;
  if (event.key === "Escape" && has("running") && !isElsewhere) act("stop");
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => (event.preventDefault(), attach(event.dataTransfer?.files ?? [])));
text.addEventListener("paste", (event) => attach(event.clipboardData?.files ?? []));
text.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) (event.preventDefault(), send());
});
picker.addEventListener("change", () => (attach([...(picker.files ?? [])]), (picker.value = "")));
agentChoice.addEventListener("change", () => ((chat.agent = agentChoice.value), drawSoon()));
byId("composer").addEventListener("submit", (event) => (event.preventDefault(), send()));
byId("attach").addEventListener("click", () => picker.click());
byId("stop").addEventListener("click", () => act("stop"));
byId("older").addEventListener("click", () => listChats(listing.next ?? 0).catch(report));
byId("menu").addEventListener("click", () => (byId("menu").ariaExpanded = String(byId("menu").ariaExpanded !== "true")));
byId("delete").addEventListener("click", async () => {
  if (confirm("Delete this conversation for good?") && (await request("DELETE", threadPath()).catch(report))) location.hash = "";
});
login.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await request("POST", "login", { body: Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (event.target))) });
    login.close();
    await load();
  } catch (error) {
    byId("refusal").textContent = error instanceof Refusal ? "That is not the token." : "The server cannot be reached.";
  }
});

load().catch(report);
