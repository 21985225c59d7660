// An `art serve` that can be killed, on a synthetic model that does what the last message says.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";

export const PICTURE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
export const LOCATE = { description: "Finds the user.", parameters: { type: "object", properties: {} } };

const config = (url) => `
providers.lab = { kind = "openai-compatible", base_url = "${url}" }
agents.desk = { model = "lab:desk", system = "A secret rule.", tools = ["calculator", "shell"], delegates = ["billing", "shipping"] }
agents.billing = { model = "lab:billing", tools = ["shell"], description = "Refunds." }
agents.shipping = { model = "lab:shipping", tools = ["shell"] }
agents.planner = { model = "lab:planner", kind = "pes" }
`;

export async function until(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    assert.ok(tries < 3000, `it never happened: ${condition}`);
    await pause(10);
  }
}

export class Stage {
  requests = [];
  #gate = Promise.withResolvers();
  #folder = mkdtempSync(join(tmpdir(), "art-clients-"));
  #model = createServer(async (request, response) => this.#reply(await json(request), response));

  /** Any warning that a client prints fails the test. */
  static async open(test, ...flags) {
    const stage = new Stage();
    const printers = ["warn", "error"].map((level) => test.mock.method(console, level));
    test.after(async () => {
      await stage.#close();
      assert.deepEqual(printers.flatMap((printer) => printer.mock.calls.map((call) => call.arguments)), []);
    });
    await once(stage.#model.listen(0, "127.0.0.1"), "listening");
    writeFileSync(join(stage.#folder, "art.toml"), config(`http://127.0.0.1:${stage.#model.address().port}`));
    stage.flags = flags;
    await stage.start();
    return stage;
  }

  get options() {
    return { cwd: this.#folder, env: { PATH: process.env.PATH, ART_HOME: this.#folder, RUST_LOG: "off" } };
  }

  async start() {
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const words = ["serve", "--json", "--listen", address, ...this.flags];
    this.server = spawn(process.env.ART, words, { ...this.options, cwd: this.directory ?? this.#folder, stdio: ["ignore", "pipe", "inherit"] });
    const [line] = await once(createInterface(this.server.stdout), "line");
    this.url = JSON.parse(line).url;
  }

  async end(signal = "SIGKILL") {
    this.server.kill(signal);
    return (await once(this.server, "exit"))[0];
  }

  async restart() {
    await this.end();
    await this.start();
  }

  /** Lets the replies go on that have paused. */
  release() {
    this.#gate.resolve();
    this.#gate = Promise.withResolvers();
  }

  /** Runs a command beside the server, and gives its JSON. */
  async art(...words) {
    const command = spawn(process.env.ART, [...words, "--json"], { ...this.options, stdio: ["ignore", "pipe", "ignore"] });
    return json(command.stdout);
  }

  effects() {
    const file = join(this.#folder, "effects");
    return existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").sort() : [];
  }

  async #close() {
    if (this.server.exitCode === null && this.server.signalCode === null) await this.end();
    this.#model.close().closeAllConnections();
    rmSync(this.#folder, { recursive: true });
  }

  async #reply(request, response) {
    this.requests.push(request);
    const gate = this.#gate.promise;
    const deltas = this.#deltas(request);
    if (!request.stream) {
      const message = { content: deltas.map((delta) => delta.content ?? "").join("") };
      return response.end(JSON.stringify({ choices: [{ message, finish_reason: "stop" }] }));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
    for (const delta of deltas) {
      if (delta === "pause") await gate;
      else if (delta === "break") return response.destroy();
      else send({ delta });
      await pause(5);
    }
    send({ delta: {}, finish_reason: "stop" });
    response.end("data: [DONE]\n\n");
  }

  #deltas({ model, messages }) {
    const say = (content) => ({ content });
    const call = (name, input, index = 0) => {
      const text = JSON.stringify(input);
      const first = { index, id: `call${this.requests.length}${index}`, function: { name, arguments: text.slice(0, 5) } };
      return [{ tool_calls: [first] }, { tool_calls: [{ index, function: { arguments: text.slice(5) } }] }];
    };
    const shell = (effect, index) => call("shell", { command: `echo ${effect} >> effects` }, index);
    const last = messages.at(-1);
    if (model === "planner") {
      const steps = [{ id: "1", description: "Look" }, { id: "2", description: "Think" }];
      const plans = messages[0].content.includes("break the user's request");
      return [say(plans ? JSON.stringify({ title: "Trip", intent: "Go", plan: "Two steps", steps }) : "Planned.")];
    }
    if (last.role === "tool") return model === "desk" ? [say("Result: "), say(last.content.replace(/<\/?tool_output.*>/g, "").trim())] : [say(`${model} is done`)];
    if (model !== "desk") return [say("On it."), ...shell(model)];
    if (Array.isArray(last.content)) return [say(`I see ${last.content.map((part) => part.type).join(" and ")}.`)];
    // A message that had no answer is joined to the next.
    const words = last.content.split("\n").at(-1);
    const times = this.requests.filter((earlier) => earlier.messages.at(-1).content === last.content).length;
    const scripts = {
      slow: () => [say("Once upon"), "pause", say(" a time.")],
      flaky: () => (times > 1 ? [say("Right.")] : [{ reasoning_content: "Hm" }, say("Wrong"), "pause", "break"]),
      think: () => [{ reasoning_content: "A hidden thought." }, say("Yes.")],
      sum: () => [say("Adding."), ...call("calculator", { expression: "6*7" })],
      where: () => call("locate", {}),
      refund: () => call("billing", { task: "Refund order 7." }),
      both: () => [...call("billing", { task: "Refund." }), ...call("shipping", { task: "Ship." }, 1)],
      twice: () => [...shell("one"), ...shell("two", 1)],
    };
    return scripts[words]?.() ?? [say(`${words} ${times}`)];
  }
}

/** A fetch whose response breaks off, as on a lost connection, when `cut` is called. */
export function cuttable() {
  let stream;
  const cuttableFetch = async (...request) => {
    const response = await fetch(...request);
    if (!response.body) return response;
    return new Response(response.body.pipeThrough(new TransformStream({ start: (it) => (stream = it) })), response);
  };
  return { fetch: cuttableFetch, cut: () => stream.error(new TypeError("network error")) };
}
