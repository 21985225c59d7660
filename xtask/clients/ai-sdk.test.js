import assert from "node:assert/strict";
import { describe, test } from "node:test";

import * as ai7 from "ai";
import * as ai6 from "ai6";

import { LOCATE, PICTURE, Stage, cuttable, until } from "./stage.js";

const parts = (chat) => chat.messages.flatMap((message) => message.parts);
const asked = (chat) => parts(chat).filter((part) => part.state === "approval-requested");
const screen = (chat) =>
  chat.messages.map((message) => message.parts.filter((part) => part.type === "text").map((part) => part.text).join("|"));

for (const [version, ai] of [[7, ai7], [6, ai6]]) {
  class Chat extends ai.AbstractChat {}

  /** A page that has just loaded. */
  async function load(stage, { agent = "desk", fetch: ownFetch, ...options } = {}) {
    const api = `${stage.url}/agents/${agent}/chat`;
    const stored = await fetch(`${api}/t`);
    const state = {
      status: "ready",
      messages: stored.ok ? await ai.validateUIMessages({ messages: await stored.json() }) : [],
      pushMessage: (message) => state.messages.push(structuredClone(message)),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
      snapshot: (thing) => structuredClone(thing),
    };
    const headers = version === 6 ? { "x-ai-sdk-version": "6" } : {};
    const transport = new ai.DefaultChatTransport({ api, headers, fetch: ownFetch, body: { tools: { locate: LOCATE } } });
    const sendAutomaticallyWhen = ({ messages }) =>
      messages.some((message) => ai.lastAssistantMessageIsCompleteWithApprovalResponses({ messages: [message] })) ||
      ai.lastAssistantMessageIsCompleteWithToolCalls({ messages });
    return new Chat({ id: "t", state, transport, sendAutomaticallyWhen, ...options });
  }

  /** Delegates that write side by side are shown as their tokens come, and no record has that order. */
  function byDelegate(parts) {
    const isDelegates = (part) => part.type === "data-agent-text";
    const texts = parts.filter(isDelegates).sort((a, b) => a.data.agent.localeCompare(b.data.agent));
    return parts.map((part) => (isDelegates(part) ? texts.shift() : part));
  }

  /** What was streamed is what is stored. */
  async function assertSettled(stage, chat, expected, agent) {
    await until(() => chat.status === "error" || (chat.status === "ready" && screen(chat).at(-1) === expected.at(-1)));
    assert.equal(chat.error, undefined);
    assert.deepEqual(screen(chat), expected);
    const outline = ({ messages }) =>
      messages.map(({ id, metadata, parts }) => [id, metadata, byDelegate(parts).map((it) => [it.type, it.state, it.text, it.input, it.output, it.data])]);
    assert.deepEqual(outline(chat), outline(await load(stage, { agent })));
  }

  describe(`ai ${version}`, () => {
    test("one conversation: a reload, a cut, a client tool, a regenerate, and an approval after a kill", async (t) => {
      const stage = await Stage.open(t);
      const closed = await load(stage);
      closed.sendMessage({ text: "slow" });
      await until(() => screen(closed)[1] === "Once upon");
      await closed.stop();

      const line = cuttable();
      const located = [];
      const onToolCall = ({ toolCall }) => {
        located.push(toolCall.toolName);
        chat.addToolOutput({ tool: "locate", toolCallId: toolCall.toolCallId, output: "Oslo" });
      };
      const chat = await load(stage, { fetch: line.fetch, onToolCall });
      let reading = chat.resumeStream();
      await until(() => screen(chat)[1] === "Once upon");
      line.cut();
      await reading;
      assert.equal(chat.status, "error");
      reading = chat.resumeStream();
      await until(() => chat.status === "streaming");
      stage.release();
      await reading;
      const said = ["slow", "Once upon a time."];
      await assertSettled(stage, chat, said);
      assert.equal(stage.requests.length, 1);

      await chat.sendMessage({ text: "where" });
      said.push("where", "Result: Oslo");
      await assertSettled(stage, chat, said);

      await chat.sendMessage({ text: "count" });
      await chat.regenerate();
      said.push("count", "count 2");
      await assertSettled(stage, chat, said);
      assert.ok(!JSON.stringify(stage.requests.at(-1)).includes("count 1"));

      await chat.sendMessage({ text: "refund" });
      const [request] = asked(chat);
      assert.deepEqual([request.input, request.callProviderMetadata], [{ command: "echo billing >> effects" }, { art: { agent: "billing" } }]);
      await stage.restart();
      await chat.addToolApprovalResponse({ id: request.approval.id, approved: true });
      await assertSettled(stage, chat, [...said, "refund", "Result: billing is done"]);
      assert.deepEqual([stage.effects(), located], [["billing"], ["locate"]]);
    });

    test("approvals side by side and in turn, from a reloaded page", async (t) => {
      const stage = await Stage.open(t);
      await (await load(stage)).sendMessage({ text: "both" });
      const chat = await load(stage);
      for (const { approval, input } of asked(chat)) {
        await chat.addToolApprovalResponse({ id: approval.id, approved: input.command.includes("shipping") });
      }
      await assertSettled(stage, chat, ["both", "Result: shipping is done"]);
      assert.equal(parts(chat).filter((part) => part.state === "output-denied").length, 1);

      await chat.sendMessage({ text: "twice" });
      for (const effect of ["one", "two"]) {
        await until(() => chat.status === "ready" && asked(chat)[0]?.input.command.includes(effect));
        await chat.addToolApprovalResponse({ id: asked(chat)[0].approval.id, approved: true });
      }
      await until(() => chat.status === "ready" && chat.lastMessage.metadata.status === "success");
      assert.deepEqual(stage.effects(), ["one", "shipping", "two"]);
    });

    test("a discarded attempt is never joined to the next", async (t) => {
      const stage = await Stage.open(t);
      const chat = await load(stage);
      const sending = chat.sendMessage({ text: "flaky" });
      await until(() => screen(chat)[1] === "Wrong");
      stage.release();
      await sending;
      assert.equal(screen(chat)[1], version === 7 ? "Right." : "Wrong\n\n[This reply broke off.]|Right.");
      assert.equal(screen(await load(stage))[1], "Right.");
    });

    test("an answer that a kill has cut is rejoined on the next process", async (t) => {
      const stage = await Stage.open(t);
      const chat = await load(stage);
      const sending = chat.sendMessage({ text: "slow" });
      await until(() => screen(chat)[1] === "Once upon");
      await stage.restart();
      await sending;
      chat.resumeStream();
      await until(() => stage.requests.length === 2 && chat.status === "streaming");
      stage.release();
      await assertSettled(stage, chat, ["slow", "Once upon a time."]);
    });

    test("tools, reasoning, attachments and an edit", async (t) => {
      const stage = await Stage.open(t, "--show-thinking");
      const chat = await load(stage, { onToolCall: () => assert.fail("the server runs this one") });
      await chat.sendMessage({ text: "sum" });
      await chat.sendMessage({ text: "think" });
      await chat.sendMessage({ text: "this", files: [{ type: "file", mediaType: "image/png", url: `data:image/png;base64,${PICTURE}` }] });
      await assertSettled(stage, chat, ["sum", "Adding.|Result: 42", "think", "Yes.", "this", "I see image_url and text."]);
      assert.equal(parts(chat).find((part) => part.type === "reasoning").text, "A hidden thought.");

      await chat.sendMessage({ text: "edited", messageId: chat.messages[2].id });
      await assertSettled(stage, chat, ["sum", "Adding.|Result: 42", "edited", "edited 1"]);
    });

    test("a second message during a run, a stop, and talk while an approval waits", async (t) => {
      const stage = await Stage.open(t);
      const chat = await load(stage);
      const first = chat.sendMessage({ text: "slow" });
      await until(() => screen(chat)[1] === "Once upon");
      const otherTab = await load(stage);
      const second = otherTab.sendMessage({ text: "next" });
      await until(async () => screen(await load(stage)).includes("next"));
      await fetch(`${stage.url}/threads/t/stop`, { method: "POST" });
      await Promise.all([first, second]);
      assert.deepEqual([chat.lastMessage.metadata.status, screen(otherTab).at(-1)], ["cancelled", "next 1"]);

      await otherTab.sendMessage({ text: "refund" });
      await otherTab.sendMessage({ text: "news" });
      assert.deepEqual(screen(await load(stage)).slice(-2), ["news", "news 1"]);
      await otherTab.addToolApprovalResponse({ id: asked(otherTab)[0].approval.id, approved: true });
      await until(() => screen(otherTab).at(-3).length > 0 && otherTab.status !== "streaming");
      assert.deepEqual([otherTab.error, stage.effects()], [undefined, ["billing"]]);
    });

    test("a plan", async (t) => {
      const stage = await Stage.open(t);
      const chat = await load(stage, { agent: "planner" });
      await chat.sendMessage({ text: "Plan a trip." });
      await assertSettled(stage, chat, ["Plan a trip.", "Planned."], "planner");
      const plans = parts(chat).filter((part) => part.type === "data-plan");
      assert.deepEqual(plans.map((plan) => plan.data.items.map((item) => item.status)), [["completed", "completed"]]);
    });
  });
}
