import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { Stage } from "./stage.js";

const transports = {
  http: (stage) => new StreamableHTTPClientTransport(new URL(`${stage.url}/mcp`)),
  stdio: (stage) => new StdioClientTransport({ command: process.env.ART, args: ["mcp", "serve"], ...stage.options }),
};

for (const [name, transport] of Object.entries(transports)) {
  test(`over ${name}, a client calls an agent, and comes back for a run that a person has approved`, async (t) => {
    const stage = await Stage.open(t);
    const client = new Client({ name: "test", version: "1" });
    await client.connect(transport(stage));
    try {
      const { tools } = await client.listTools();
      assert.equal(tools.find((tool) => tool.name === "billing").description, "Refunds.");
      const ask = (input) => client.callTool({ name: "desk", arguments: input });

      const sum = await ask({ message: "sum" });
      assert.deepEqual([sum.content, sum.isError], [[{ type: "text", text: "Result: 42" }], false]);
      const { thread_id } = sum.structuredContent;
      const waiting = await ask({ message: "refund", thread_id });
      assert.deepEqual([waiting.isError, waiting.structuredContent.status], [true, "suspended"]);

      const body = JSON.stringify({ suspension: waiting.structuredContent.suspensions[0], approved: true });
      await fetch(`${stage.url}/threads/${thread_id}/decisions`, { method: "POST", body });
      const done = await ask({ message: "refund", thread_id, key: waiting.structuredContent.key });
      assert.deepEqual([done.content[0].text, stage.effects()], ["Result: billing is done", ["billing"]]);
      assert.match((await ask({ task: "sum" })).content[0].text, /unknown field `task`/);
    } finally {
      await client.close();
    }
  });
}
