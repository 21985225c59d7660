// @ts-check
// The peer: a plain Node server that relays a model with the AI SDK, and stores nothing.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { convertToModelMessages, streamText } from "ai";

const model = createOpenAICompatible({ name: "mock", baseURL: process.env.OPENAI_BASE_URL ?? "" })("mock");

const server = createServer(async (request, response) => {
  const { messages } = /** @type {{messages: import("ai").UIMessage[]}} */ (await json(request));
  streamText({ model, messages: await convertToModelMessages(messages) }).pipeUIMessageStreamToResponse(response);
});

server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }, () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(JSON.stringify({ url: `http://127.0.0.1:${port}` }));
});
