// The tools, resources and prompts of every test server, as in server.py. The conformance suite
// defines their names.

import { z } from "zod";

export const buildTextBlock = (text) => ({ type: "text", text });
export const buildTextResult = (text) => ({ content: [buildTextBlock(text)] });
export const buildUserMessages = (...contents) => ({
  messages: contents.map((content) => ({ role: "user", content })),
});
export const buildElicitation = (field, type = "string") => ({
  message: `What is the ${field}?`,
  requestedSchema: { type: "object", properties: { [field]: { type } }, required: [field] },
});
export const DESCRIPTION = { description: "For a test" };

// `getRequest` abstracts where each major version stores a request's `_meta` and `notify`.
export function registerBasics(server, getRequest) {
  const echoDefinition = {
    ...DESCRIPTION,
    inputSchema: z.object({ text: z.string() }),
    outputSchema: z.object({ result: z.string() }),
  };
  server.registerTool("echo", echoDefinition, (input) => ({
    ...buildTextResult(input.text),
    structuredContent: { result: input.text },
  }));
  server.registerTool("test_tool_with_progress", DESCRIPTION, async (context) => {
    const { _meta, notify } = getRequest(context);
    const progressToken = _meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      await notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
    }
    await new Promise((resolve) => setTimeout(resolve, 50));
    return buildTextResult("done");
  });
  server.registerTool("test_error_handling", DESCRIPTION, () => {
    throw new Error("it broke");
  });
  server.registerResource("note", "test://static-text", DESCRIPTION, (uri) => ({
    contents: [{ uri: uri.href, mimeType: "text/plain", text: "a note" }],
  }));
  server.registerPrompt("test_simple_prompt", DESCRIPTION, () => buildUserMessages(buildTextBlock("a prompt")));
}
