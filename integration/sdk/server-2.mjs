// A server on the second major version of the official TypeScript SDK, for both protocol eras,
// with the tools, resources and prompts that the conformance suite requires.

import { randomUUID } from "node:crypto";
import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import {
  McpServer,
  ResourceTemplate,
  WebStandardStreamableHTTPServerTransport,
  completable,
  createMcpHandler,
  inputRequired,
  isLegacyRequest,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { buildElicitation, DESCRIPTION, buildUserMessages, registerBasics, buildTextResult, buildTextBlock } from "./basics.mjs";
import { listen } from "./listen.mjs";

const bytes = Buffer.from("not really media").toString("base64");
const image = { type: "image", data: bytes, mimeType: "image/png" };
const buildEmbeddedResource = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "inside" } });
const elicit = (...field) => inputRequired.elicit(buildElicitation(...field));
const sample = inputRequired.createMessage({ ...buildUserMessages(buildTextBlock("Say a word")), maxTokens: 10 });

// Builds a handler that sends each round's input requests in order, then returns the last responses.
const buildInputHandler =
  (rounds, finish = buildTextResult) =>
  ({ mcpReq }) => {
    const responses = mcpReq.inputResponses ?? {};
    const next = rounds.findIndex((round) => Object.keys(round).every((key) => key in responses)) + 1;
    return next < rounds.length
      ? inputRequired({ inputRequests: rounds[next], requestState: `round-${next}` })
      : finish(`state-ok ${JSON.stringify(responses)}`);
  };

const tools = {
  test_simple_text: () => buildTextResult("plain"),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [{ type: "audio", data: bytes, mimeType: "audio/wav" }] }),
  test_embedded_resource: () => ({ content: [buildEmbeddedResource("test://inside")] }),
  test_multiple_content_types: () => ({ content: [buildTextBlock("three"), image, buildEmbeddedResource("test://inside")] }),
  test_tool_with_logging: async ({ mcpReq }) => {
    for (const stage of ["one", "two", "three"]) {
      await mcpReq.log("info", stage);
    }
    return buildTextResult("logged");
  },
  test_sampling: buildInputHandler([{ word: sample }]),
  test_elicitation: buildInputHandler([{ user: elicit("username") }]),
  test_missing_capability: buildInputHandler([{ word: sample }]),
  test_input_required_result_elicitation: buildInputHandler([{ user_name: elicit("name") }]),
  test_input_required_result_sampling: buildInputHandler([{ capital_question: sample }]),
  test_input_required_result_list_roots: buildInputHandler([{ client_roots: inputRequired.listRoots() }]),
  test_input_required_result_request_state: buildInputHandler([{ confirm: elicit("ok", "boolean") }]),
  test_input_required_result_multi_round: buildInputHandler([{ step1: elicit("name") }, { step2: elicit("color") }]),
  test_input_required_result_multiple_inputs: buildInputHandler([
    { user_name: elicit("name"), greeting: sample, client_roots: inputRequired.listRoots() },
  ]),
};

function registerResources(server) {
  server.registerResource("binary", "test://static-binary", DESCRIPTION, (uri) => ({
    contents: [{ uri: uri.href, mimeType: "image/png", blob: bytes }],
  }));
  const template = new ResourceTemplate("test://template/{id}/data", { list: undefined });
  server.registerResource("template", template, DESCRIPTION, (uri, { id }) => ({
    contents: [{ uri: uri.href, mimeType: "application/json", text: JSON.stringify({ id }) }],
  }));
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));
}

function registerPrompts(server) {
  const buildDefinition = (shape) => ({ ...DESCRIPTION, argsSchema: z.object(shape) });
  server.registerPrompt(
    "test_prompt_with_arguments",
    buildDefinition({ arg1: completable(z.string(), () => ["one"]), arg2: z.string() }),
    ({ arg1, arg2 }) => buildUserMessages(buildTextBlock(`${arg1} and ${arg2}`)),
  );
  server.registerPrompt("test_prompt_with_embedded_resource", buildDefinition({ resourceUri: z.string() }), (input) =>
    buildUserMessages(buildEmbeddedResource(input.resourceUri), buildTextBlock("above")),
  );
  server.registerPrompt("test_prompt_with_image", DESCRIPTION, () => buildUserMessages(image, buildTextBlock("above")));
  server.registerPrompt(
    "test_input_required_result_prompt",
    DESCRIPTION,
    buildInputHandler([{ user_context: elicit("context") }], (text) => buildUserMessages(buildTextBlock(text))),
  );
}

function createServer() {
  const capabilities = { logging: {}, resources: { subscribe: true } };
  const server = new McpServer({ name: "typescript-2", version: "1.0.0" }, { capabilities });
  registerBasics(server, (context) => context.mcpReq);
  for (const [name, run] of Object.entries(tools)) {
    server.registerTool(name, DESCRIPTION, run);
  }
  registerResources(server);
  registerPrompts(server);
  return server;
}

const sessions = new Map();

async function serveSession(request) {
  const id = request.headers.get("mcp-session-id");
  if (id) {
    return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
  }
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (opened) => sessions.set(opened, transport),
  });
  await createServer().connect(transport);
  return transport.handleRequest(request);
}

const stateless = createMcpHandler(createServer, { legacy: "reject" });
const serve = toNodeHandler({
  fetch: async (request) => ((await isLegacyRequest(request)) ? serveSession : stateless.fetch)(request),
});
const guards = [localhostHostValidation(), localhostOriginValidation()];

listen((request, response) => guards.every((allows) => allows(request, response)) && serve(request, response));
