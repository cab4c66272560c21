// The official TypeScript client: `node client.mjs 1|2 SESSIONS`. integration/src/sdk.rs documents
// its input and output.

const [major, sessions] = process.argv.slice(2);

async function loadFirstMajor() {
  const module = (path) => import(`@modelcontextprotocol/sdk/${path}.js`);
  const types = await module("types");
  return {
    ...(await module("client/index")),
    ...(await module("client/sse")),
    ...(await module("client/streamableHttp")),
    elicitation: types.ElicitRequestSchema,
    call: (client, params, options) => client.callTool(params, undefined, options),
  };
}

async function loadSecondMajor() {
  return {
    ...(await import("@modelcontextprotocol/client")),
    elicitation: "elicitation/create",
    call: (client, params, options) => client.callTool(params, options),
  };
}

const sdk = await (major === "1" ? loadFirstMajor() : loadSecondMajor());

async function runSession({ url, steps }) {
  const client = new sdk.Client(
    { name: `typescript-${major}`, version: "1.0.0" },
    { capabilities: { elicitation: {} }, versionNegotiation: { mode: "auto" } },
  );
  client.setRequestHandler(sdk.elicitation, () => ({ action: "accept", content: { name: "Ada" } }));
  const Transport = url.endsWith("/sse") ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
  await client.connect(new Transport(new URL(url)));

  const methods = {
    "tools/list": () => client.listTools(),
    "tools/call": (params) => sdk.call(client, params, { onprogress() {} }),
    "resources/read": (params) => client.readResource(params),
    "prompts/get": (params) => client.getPrompt(params),
  };
  const results = [];
  for (const { method, params } of steps) {
    results.push(await methods[method](params).catch((error) => ({ thrown: error.message })));
  }
  await client.close();
  return results;
}

const results = [];
for (const session of JSON.parse(sessions)) {
  results.push(await runSession(session));
}
console.log(JSON.stringify(results));
