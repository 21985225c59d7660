// @ts-check
// Holds 1,000 chats open at once on `art serve` and on the relay, in turns. This process is the model and the users.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";

const CHATS = 1000;
const TOKENS = 200;
/** From one token to the next: a usual model, and a slow one. */
const TOKEN_MS = [20, 100];
const ROUNDS = 3;
/** Linux counts CPU time in hundredths of a second. */
const TICK_MICROSECONDS = 10_000;
const WORDS = Array.from({ length: TOKENS }, (_, index) => `${index ? " " : ""}word${index}`);

/** @type {Record<string, string[]>} */
const SERVERS = {
  art: [process.env.ART ?? "art", "serve", "--json", "--listen", "127.0.0.1:0"],
  node: [process.execPath, join(import.meta.dirname, "relay.js")],
};

/** No reply begins before all have been asked for, so that all the chats are open together. */
let round = { missing: 0, tokenMs: 0, begins: Promise.withResolvers() };

const model = createServer(async (asked, response) => {
  await text(asked);
  const { begins, tokenMs } = round;
  if (--round.missing === 0) begins.resolve(undefined);
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  await begins.promise;
  await pause(Math.random() * tokenMs);
  /** @type {(choice: object) => string} */
  const event = (choice) =>
    `data: ${JSON.stringify({ id: "chatcmpl-1", object: "chat.completion.chunk", created: 1, model: "mock", choices: [{ index: 0, ...choice }] })}\n\n`;
  for (const content of WORDS) {
    response.write(event({ delta: { content }, finish_reason: null }));
    await pause(tokenMs);
  }
  response.end(`${event({ delta: {}, finish_reason: "stop" })}data: [DONE]\n\n`);
});

/**
 * @param {string} url
 * @param {string} id
 * @returns {Promise<void>}
 */
async function chat(url, id) {
  const asking = request(`${url}/agents/default/chat`, { method: "POST", agent: false });
  asking.end(JSON.stringify({ id, messages: [{ id: "m1", role: "user", parts: [{ type: "text", text: "Tell me a story." }] }] }));
  const lines = (await text((await once(asking, "response"))[0])).split("\n").filter((line) => line.includes('"text-delta"'));
  assert.equal(lines.map((line) => JSON.parse(line.slice("data: ".length)).delta).join(""), WORDS.join(""));
}

/**
 * @param {string} url
 * @param {number} chats
 * @param {number} tokenMs
 * @returns {Promise<void>}
 */
async function hold(url, chats, tokenMs) {
  round = { missing: chats, tokenMs, begins: Promise.withResolvers() };
  await Promise.all(Array.from({ length: chats }, (_, index) => chat(url, `${chats}-${index}`)));
}

/**
 * @param {number | undefined} pid
 * @returns {{ticks: number, residentKb: number, peakKb: number}}
 */
function usage(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const kb = (/** @type {string} */ name) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]);
  return { ticks: Number(fields[11]) + Number(fields[12]), residentKb: kb("VmRSS"), peakKb: kb("VmHWM") };
}

/**
 * @param {string[]} command
 * @param {number} tokenMs
 * @returns {Promise<{microseconds: number, kilobytes: number}>}
 */
async function measure([program, ...words], tokenMs) {
  const home = mkdtempSync(join(tmpdir(), "art-bench-"));
  const { port } = /** @type {import("node:net").AddressInfo} */ (model.address());
  const env = { ART_HOME: home, ART_MODEL: "openai-compatible:mock", OPENAI_BASE_URL: `http://127.0.0.1:${port}` };
  const server = spawn(program, words, { cwd: home, env, stdio: ["ignore", "pipe", "inherit"] });
  try {
    const { url } = JSON.parse((await once(createInterface(server.stdout), "line"))[0]);
    await hold(url, 10, 1);
    const before = usage(server.pid);
    await hold(url, CHATS, tokenMs);
    const after = usage(server.pid);
    const microseconds = ((after.ticks - before.ticks) * TICK_MICROSECONDS) / (CHATS * TOKENS);
    return { microseconds, kilobytes: (after.peakKb - before.residentKb) / CHATS };
  } finally {
    server.kill("SIGKILL");
    await once(server, "exit");
    rmSync(home, { recursive: true });
  }
}

await once(model.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
const median = (/** @type {number[]} */ figures) => figures.sort((a, b) => a - b)[figures.length >> 1].toFixed(1);
console.log("| Between tokens | Server | CPU a token | Memory a chat |\n|---|---|---|---|");
for (const tokenMs of TOKEN_MS) {
  /** @type {Record<string, {microseconds: number, kilobytes: number}[]>} */
  const rounds = { art: [], node: [] };
  for (let count = 0; count < ROUNDS; count++) {
    for (const [name, command] of Object.entries(SERVERS)) rounds[name].push(await measure(command, tokenMs));
  }
  for (const [name, results] of Object.entries(rounds)) {
    const [cpu, memory] = [median(results.map((it) => it.microseconds)), median(results.map((it) => it.kilobytes))];
    console.log(`| ${tokenMs} ms | ${name} | ${cpu} µs | ${memory} KB |`);
  }
}
model.close().closeAllConnections();
