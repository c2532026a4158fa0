import { afterAll, afterEach } from "vitest";
import { startMcpServer } from "../support/mcp-server.ts";
import { useEngine } from "../tools/support.ts";

export const close = (id) => ({ name: "tickets_close", args: { id } });
export const FORM = {
  name: "request_user_input",
  args: {
    prompt: "Which team?",
    fields: [
      { field_name: "team", field_type: "select", field_values: ["red", "blue"], required: true },
      { field_name: "size", field_type: "number" },
    ],
  },
};

/** One engine, and agents whose `tickets_close` waits for approval. */
export async function useTickets(environment?) {
  const inputSchema = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
  const mcp = await startMcpServer([
    { name: "close", inputSchema, run: ({ id }) => `${id} closed.` },
    { name: "find", run: () => "T-7 is open." },
  ]);
  const engine = useEngine(environment);
  afterAll(() => mcp.close());
  afterEach(() => void mcp.calls.splice(0));
  return Object.assign(engine, {
    mcp,
    async restart() {
      await engine.replica.stop();
      engine.replica = await engine.stack.start();
    },
    closed: () => mcp.calls.filter(({ name }) => name === "close").map(({ args }) => args.id),
    script: (...replies) => engine.stack.model.script(...replies),
    /** What the model was last sent. */
    history: () => engine.stack.model.requests.at(-1).messages.map(({ role, text }) => `${role}: ${text}`),
    token: (name = "alice") => engine.replica.as(name).headers.authorization.slice("Bearer ".length),
    async addAgent(fields = {}) {
      await engine.stack.addServer("tickets", mcp.url);
      return engine.stack.addAgent({
        allowed_tools: { tickets: true },
        interrupt_on: { tickets: { close: true } },
        builtin_tools: { request_user_input: { enabled: true } },
        ...fields,
      });
    },
  });
}

/** A tool of the client's own. */
export const LOCATE = {
  name: "locate",
  description: "Says where someone is.",
  parameters: { type: "object", properties: { who: { type: "string" } }, required: ["who"] },
};
