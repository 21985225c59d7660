import assert from "node:assert/strict";
import { tmpdir } from "node:os";
import { test } from "node:test";

import { Stage, until } from "./stage.js";

const post = (stage, path, body) => fetch(`${stage.url}/${path}`, { method: "POST", body: JSON.stringify(body) });
const lastRun = async (stage) => (await fetch(`${stage.url}/threads/t`)).json();
const reaches = (stage, status) => until(async () => (await lastRun(stage)).status === status);

test("SIGTERM lets an answer end, and the next process continues one that does not", async (t) => {
  const stage = await Stage.open(t, "--grace", "2");
  const start = (id) => fetch(`${stage.url}/agents/desk/runs`, { method: "POST", body: JSON.stringify({ message: "slow", thread_id: id }) });
  const run = async (id) => (await fetch(`${stage.url}/threads/${id}`)).json();
  for (const [id, calls] of [["ends", 1], ["is-left", 3]]) {
    await start(id);
    await until(() => stage.requests.length === Math.min(calls, 2));
    const ending = stage.end("SIGTERM");
    await until(() => fetch(stage.url).then(() => false, () => true));
    if (id === "ends") stage.release();
    assert.equal(await ending, 0);
    await stage.start();
    await until(() => stage.requests.length === calls);
    stage.release();
    await until(async () => (await run(id)).response === "Once upon a time.");
  }
});

test("a run keeps its directory and its need for approval on the next server", async (t) => {
  const stage = await Stage.open(t);
  await post(stage, "agents/desk/runs", { message: "twice", thread_id: "t" });
  await reaches(stage, "suspended");
  const approve = async () => post(stage, "threads/t/decisions", { suspension: (await lastRun(stage)).suspension.id, approved: true });
  stage.directory = tmpdir();
  await stage.restart();
  assert.equal((await approve()).status, 409);

  stage.directory = undefined;
  stage.flags = ["--yes"];
  await stage.restart();
  assert.equal((await approve()).status, 200);
  await reaches(stage, "suspended");
  assert.deepEqual(stage.effects(), ["one"]);
});

test("the command line and the server continue each other's threads, through forks too", async (t) => {
  const stage = await Stage.open(t);
  const { suspension } = await stage.art("run", "--agent", "desk", "--thread", "t", "refund");
  await post(stage, "threads/t/decisions", { suspension: suspension.id, approved: true });
  await reaches(stage, "success");

  const [question] = await (await fetch(`${stage.url}/agents/desk/chat/t`)).json();
  await (await post(stage, "agents/desk/chat", { id: "t", messages: [question], trigger: "regenerate-message" })).text();
  assert.equal((await stage.art("resume", "t", "--approve")).status, "success");
  await stage.art("run", "--thread", "t", "more");
  assert.deepEqual([(await lastRun(stage)).response, stage.effects()], ["more 1", ["billing", "billing"]]);

  await stage.art("threads", "delete", "t");
  assert.deepEqual((await stage.art("threads", "list")).threads, []);
});
