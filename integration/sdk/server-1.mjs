// A server on the first major version of the official TypeScript SDK, on both of its transports.

import { randomUUID } from "node:crypto";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { buildElicitation, registerBasics, buildTextResult } from "./basics.mjs";
import { listen } from "./listen.mjs";

function createServer() {
  const server = new McpServer({ name: "typescript-1", version: "1.0.0" });
  registerBasics(server, (extra) => ({ _meta: extra._meta, notify: extra.sendNotification }));
  server.registerTool("test_input_required_result_elicitation", {}, async ({ requestId }) => {
    const reply = await server.server.elicitInput(buildElicitation("name"), { relatedRequestId: requestId });
    return buildTextResult(reply.content.name);
  });
  return server;
}

const sessions = new Map();

listen(async (request, response) => {
  const url = new URL(request.url, "http://localhost");
  if (url.pathname.endsWith("/sse")) {
    const transport = new SSEServerTransport("/typescript-1/messages", response);
    sessions.set(transport.sessionId, transport);
    return request.method === "GET" ? createServer().connect(transport) : response.writeHead(405).end();
  }
  if (url.pathname.endsWith("/messages")) {
    return sessions.get(url.searchParams.get("sessionId")).handlePostMessage(request, response);
  }
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await createServer().connect(transport);
  }
  return transport.handleRequest(request, response);
});
