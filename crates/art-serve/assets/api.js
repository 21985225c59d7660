// @ts-check
// Talks to the server, in the same protocol as the AI SDK.

/**
 * @typedef {{type: string} & Record<string, any>} Part
 * @typedef {{id: string, role: string, parts: Part[], metadata?: {status: string, notice?: string}}} Message
 */

/** The server has answered, and said no. Any other error is the connection's. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} options
 * @returns {Promise<Response>}
 */
export async function request(method, path, { body, signal } = {}) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body), signal });
  if (response.ok) return response;
  const failure = await response.json().catch(() => null);
  throw new Refusal(response.status, failure?.error?.message ?? `The server has answered ${response.status}.`);
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function get(path, signal) {
  return parse(await (await request("GET", path, { signal })).text());
}

/**
 * Keeps the digits of a large number, such as an account's, which must be approved as it is.
 * @param {string} text
 * @returns {any}
 */
function parse(text) {
  const json = /** @type {any} */ (JSON);
  /** @type {(key: string, value: any, context?: {source: string}) => any} */
  const keepDigits = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? json.rawJSON(context.source) : value;
  return json.parse(text, keepDigits);
}

/**
 * Reads an answer from its start, and calls back each time that it has grown.
 * @param {Response} response
 * @param {(answer: Message) => void} show
 * @returns {Promise<Message>}
 */
export async function readAnswer(response, show) {
  /** @type {Message} */
  const answer = { id: "", role: "assistant", parts: [] };
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const { done, value } = await reader.read();
    if (done) throw new TypeError("the stream was cut");
    const lines = (unread + value).split("\n");
    unread = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data: {"))) apply(answer, parse(line.slice(6)));
    if (answer.id) show(answer);
    if (lines.includes("data: [DONE]")) return answer;
  }
}

/** @type {Record<string, string>} */
const TOOL_STATES = {
  "tool-input-start": "input-streaming",
  "tool-input-available": "input-available",
  "tool-approval-request": "approval-requested",
  "tool-output-available": "output-available",
  "tool-output-error": "output-error",
  "tool-output-denied": "output-denied",
};

/**
 * @param {Message} answer
 * @param {Part} chunk
 * @returns {void}
 */
function apply(answer, { type, ...chunk }) {
  const { parts } = answer;
  /** @type {(isIt: (part: Part) => boolean, fresh: Part) => Part} */
  const find = (isIt, fresh) => parts.findLast(isIt) ?? parts[parts.push(fresh) - 1];
  answer.id = chunk.messageId ?? answer.id;
  answer.metadata = chunk.messageMetadata ?? answer.metadata;
  if (type === "start-step") {
    parts.push({ type: "step-start" });
  } else if (type === "reset-step") {
    parts.length = parts.findLastIndex((part) => part.type === "step-start") + 1;
  } else if (type === "text-delta" || type === "reasoning-delta") {
    const fresh = { type: type.split("-")[0], id: chunk.id, text: "" };
    find((part) => part.id === chunk.id, fresh).text += chunk.delta;
  } else if (type.startsWith("data-")) {
    find((part) => part.id === chunk.id, { type, id: chunk.id }).data = chunk.data;
  } else if (type in TOOL_STATES) {
    const part = find((part) => part.toolCallId === chunk.toolCallId, { type: `tool-${chunk.toolName}` });
    Object.assign(part, chunk, { state: TOOL_STATES[type] });
    part.callProviderMetadata ??= chunk.providerMetadata;
    if (chunk.approvalId) part.approval = { id: chunk.approvalId, descriptor: chunk.approvalDescriptor };
  }
}
