// A server on the SDK's second major. Run as a program, it serves stdio, and its argument says how it treats older clients.
import { fromJsonSchema, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const said = (text) => ({ content: [{ type: "text", text: String(text) }] });
const CONFIRMATION = {
  message: "Sure?",
  requestedSchema: { type: "object", properties: { sure: { type: "boolean" } } },
};

/**
 * `state.calls` lists the tools that ran, and `state.routed` has the properties of the tool `route`. The list of tools is
 * fresh for `state.ttlMs`, by default so long that no test sees it fetched again for its age.
 */
export function createServer(state = { calls: [], routed: {} }) {
  const cacheHints = { "tools/list": { ttlMs: state.ttlMs ?? 600_000 } };
  const server = new McpServer({ name: "test", version: "1" }, { cacheHints });
  const tool = (name, run, properties = {}) =>
    server.registerTool(name, { inputSchema: fromJsonSchema({ type: "object", properties }) }, (args, context) => {
      state.calls.push(name);
      return run(args, context.mcpReq);
    });
  tool("echo", ({ say }) => said(say));
  tool("revision", (_, { envelope }) => said(envelope?.["io.modelcontextprotocol/protocolVersion"] ?? "older"));
  tool("route", () => said("routed"), state.routed);
  tool("grow", () => tool("added", () => said("new")) && said("grown"));
  tool("confirm", (_, { inputResponses, requestState }) => {
    if (inputResponses) return said(JSON.stringify([requestState(), inputResponses]));
    const sure = inputRequired.elicit(CONFIRMATION);
    return inputRequired({ inputRequests: { sure, again: sure }, requestState: "half done" });
  });
  tool("roots", () => inputRequired({ inputRequests: { roots: inputRequired.listRoots() } }));
  tool("steps", ({ count }, { requestState }) => {
    const done = requestState() ?? "";
    return done.length < count ? inputRequired({ requestState: `${done}x` }) : said(`after ${done}`);
  });
  tool("hang", async (_, { signal }) => {
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    state.calls.push("cancelled");
    return said("stopped");
  });
  tool("calls", () => said(state.calls));
  return server;
}

if (process.argv[1] === import.meta.filename) serveStdio(() => createServer(), { legacy: process.argv[2] });
