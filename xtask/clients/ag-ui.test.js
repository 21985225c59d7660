import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { HttpAgent } from "@ag-ui/client";

import { LOCATE, PICTURE, Stage, cuttable, until } from "./stage.js";

const tools = [{ name: "locate", ...LOCATE }];
const isShown = (message) => ["user", "assistant"].includes(message.role) && message.content && !message.subagentRunId;
const screen = (agent) => agent.messages.filter(isShown).map((message) => message.content);
const page = (stage, { name = "desk", ...options } = {}) => new HttpAgent({ url: `${stage.url}/agents/${name}/ag-ui`, threadId: "t", ...options });

/** Gives the run's events. */
async function run(agent, parameters = {}) {
  const events = [];
  await agent.runAgent({ tools, ...parameters }, { onEvent: ({ event }) => void events.push(event) });
  return events;
}

function say(agent, content, parameters) {
  agent.addMessage({ id: randomUUID(), role: "user", content });
  return run(agent, parameters);
}

const approve = (interrupt) => ({ interruptId: interrupt.id, status: "resolved", payload: { approved: true } });

/** What was streamed is what a new page is given. */
async function assertStored(stage, agent, expected, name) {
  assert.deepEqual(screen(agent), expected);
  const fresh = page(stage, { name });
  await run(fresh);
  const byId = ({ messages }) => Object.fromEntries(messages.map((message) => [message.id, message]));
  assert.deepEqual(byId(fresh), byId(agent));
}

test("one conversation: a reload, a cut, a client tool, a regenerate, and an approval after a kill", async (t) => {
  const stage = await Stage.open(t);
  const closed = page(stage);
  const abandoned = say(closed, "slow");
  await until(() => screen(closed)[1] === "Once upon");
  await closed.detachActiveRun();
  await abandoned;

  const line = cuttable();
  const agent = page(stage, { fetch: line.fetch });
  const cutOff = agent.runAgent({}, { onRunFailed: () => ({ stopPropagation: true }) });
  await until(() => screen(agent)[1] === "Once upon");
  line.cut();
  await cutOff.catch(() => {});
  let snapshots = 0;
  const rejoined = agent.runAgent({}, { onMessagesSnapshotEvent: () => void snapshots++ });
  await until(() => snapshots > 0);
  stage.release();
  await rejoined;
  const said = ["slow", "Once upon a time."];
  await assertStored(stage, agent, said);
  assert.equal(stage.requests.length, 1);

  const [toolCallId] = (await say(agent, "where")).at(-1).outcome.pendingToolCallIds;
  agent.addMessage({ id: randomUUID(), role: "tool", toolCallId, content: "Oslo" });
  await run(agent);
  said.push("where", "Result: Oslo");
  await assertStored(stage, agent, said);

  await say(agent, "count");
  agent.setMessages(agent.messages.slice(0, -1));
  await run(agent);
  said.push("count", "count 2");
  await assertStored(stage, agent, said);

  const events = await say(agent, "refund");
  const [interrupt] = agent.pendingInterrupts;
  const child = events.find((event) => event.type === "SUBAGENT_STARTED");
  assert.deepEqual([child.name, interrupt.subagentRunId], ["billing", child.subagentRunId]);
  const call = agent.messages.flatMap((message) => message.toolCalls ?? []).find((call) => call.id === interrupt.toolCallId);
  assert.deepEqual(JSON.parse(call.function.arguments), { command: "echo billing >> effects" });
  await stage.restart();
  const after = await run(agent, { resume: [approve(interrupt)] });
  assert.deepEqual(after.find((event) => event.type === "SUBAGENT_FINISHED").outcome, { type: "success" });
  await assertStored(stage, agent, [...said, "refund", "Result: billing is done"]);
  await run(page(stage), { resume: [approve(interrupt)] });
  assert.deepEqual(stage.effects(), ["billing"]);
});

test("two interrupts at once, on a reloaded page", async (t) => {
  const stage = await Stage.open(t);
  await say(page(stage), "both");
  const agent = page(stage);
  await run(agent);
  const [billing, shipping] = ["billing", "shipping"].map((name) => agent.pendingInterrupts.find((it) => it.subagentRunId.endsWith(name)));
  await run(agent, { resume: [{ interruptId: billing.id, status: "cancelled" }, approve(shipping)] });
  await assertStored(stage, agent, ["both", "Result: shipping is done"]);
  assert.deepEqual(stage.effects(), ["shipping"]);
});

test("a discarded attempt leaves the screen, with its reasoning", async (t) => {
  const stage = await Stage.open(t, "--show-thinking");
  const agent = page(stage);
  await say(agent, "hello");
  const running = say(agent, "flaky");
  await until(() => screen(agent)[3] === "Wrong");
  stage.release();
  await running;
  assert.deepEqual(screen(agent), ["hello", "hello 1", "flaky", "Right."]);
  assert.ok(!JSON.stringify(agent.messages).includes("Hm"));
});

test("tools, reasoning, attachments, an edit, and the same request again", async (t) => {
  const stage = await Stage.open(t, "--show-thinking");
  const agent = page(stage);
  await say(agent, "sum");
  await say(agent, "think");
  await assertStored(stage, agent, ["sum", "Adding.", "Result: 42", "think", "Yes."]);
  assert.equal(agent.messages.find((message) => message.role === "reasoning").content, "A hidden thought.");
  await say(agent, [{ type: "image", source: { type: "data", value: PICTURE, mimeType: "image/png" } }]);
  assert.equal(screen(agent).at(-1), "I see image_url.");
  await run(page(stage));

  const index = agent.messages.findIndex((message) => message.content === "think");
  const edited = [...agent.messages.slice(0, index), { ...agent.messages[index], content: "edited" }];
  for (let times = 0; times < 2; times++) {
    agent.setMessages(edited);
    await run(agent, { runId: "the-same" });
    await assertStored(stage, agent, ["sum", "Adding.", "Result: 42", "edited", "edited 1"]);
  }
});

test("a second message during a run, and a stop", async (t) => {
  const stage = await Stage.open(t);
  const [agent, otherTab] = [page(stage), page(stage)];
  const first = say(agent, "slow");
  await until(() => screen(agent)[1] === "Once upon");
  const second = say(otherTab, "next");
  await until(async () => (await (await fetch(`${stage.url}/agents/desk/chat/t`)).text()).includes("next"));
  await fetch(`${stage.url}/threads/t/stop`, { method: "POST" });
  assert.deepEqual((await first).at(-1).outcome, { type: "cancelled" });
  await second;
  assert.deepEqual(screen(otherTab), ["next", "next 1"]);
});

test("a plan", async (t) => {
  const stage = await Stage.open(t);
  const agent = page(stage, { name: "planner" });
  await say(agent, "Plan a trip.");
  await assertStored(stage, agent, ["Plan a trip.", "Planned."], "planner");
  const plans = agent.messages.filter((message) => message.activityType === "plan");
  assert.deepEqual(plans.map((plan) => plan.content.items.map((item) => item.status)), [["completed", "completed"]]);
});
