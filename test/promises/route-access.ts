// Every route, by what a second user can do with it. A new route fails the leak test until it is listed here.
// An attempt gives the `id` in the path, the `query` and the `body` that aim at one of Alice's things.

/** These need no caller. */
export const OPEN = [
  ...["/", "/health", "/healthz", "/readyz", "/metrics", "/debug/config", "/debug/runtimes"],
  ...["/openapi.json", "/docs", "/redoc"],
  ...["/api/v1/harnesses", "/api/v1/middleware", "/api/v1/builtin-tools"],
  ...["/api/auth/options", "/api/auth/link"],
]
  .map((path) => `GET ${path}`)
  .concat("POST /api/auth/sign-out");

const nothing = () => ({});

/** These cannot name another's things, so they succeed, on the caller's own. */
export const OWN = {
  "GET /api/auth/me": nothing,
  "GET /api/auth/api-keys": nothing,
  "POST /api/auth/api-keys": () => ({ body: { name: "Mine" } }),
  "GET /api/v1/memories": ({ target }) => ({ query: { agent_id: target.agent_id } }),
  "DELETE /api/v1/memories": ({ target }) => ({ query: { agent_id: target.agent_id } }),
  "POST /api/v1/assistant/suggest": () => ({
    body: { system_prompt: "Suggest.", user_message: "Now.", model: { provider: "openai", id: "example-model" } },
  }),
};

const conversation = ({ target }) => ({ body: target });
const message = ({ target }) => ({ body: { ...target, message: "Hello" } });
const conversationInPath = ({ target }) => ({ id: target.conversation_id, query: { agent_id: target.agent_id } });
const run = ({ run }) => ({ id: run });
const agent = ({ agent }) => ({ id: agent });
const file = ({ namespace }) => ({ query: { fs_namespace: JSON.stringify(namespace), path: "/a.txt" } });
const blueprint = ({ agent }) => ({
  id: agent,
  body: {
    blueprint: {
      id: agent,
      name: "Mine",
      harness: { id: "deepagents", profile_id: "default" },
      prompt: { system: "Mine." },
    },
  },
});

/** These must refuse with 403 or 404. */
export const ATTEMPTS = {
  "POST /api/v1/chat/stream/start": message,
  "POST /api/v1/chat/stream/resume": ({ target }) => ({
    body: { ...target, resume_data: '{"type": "tool_approval", "decision": "approve"}' },
  }),
  "POST /api/v1/chat/stream/cancel": conversation,
  "POST /api/v1/chat/restart-runtime": conversation,
  "POST /api/v1/chat/invoke": ({ target }) => ({
    body: { ...target, message: "Hello", client_context: { source: "scheduler" } },
  }),
  "GET /api/v1/conversations/:conversation_id/interrupt-state": conversationInPath,
  "POST /api/v1/conversations/:conversation_id/metadata": conversationInPath,
  "POST /api/v1/conversations/:conversation_id/clear": conversationInPath,
  "POST /api/v1/runs": message,
  "POST /api/v1/runs/cancel-active": conversation,
  "POST /api/v1/sessions/clear": conversation,
  "GET /api/v1/runs/:run_id": run,
  "DELETE /api/v1/runs/:run_id": run,
  "POST /api/v1/runs/:run_id/continue": run,
  "GET /api/v1/runs/:run_id/events": run,
  "GET /api/v1/runs/:run_id/events/stream": run,
  "GET /api/v1/files/list": file,
  "GET /api/v1/files/content": file,
  "PUT /api/v1/files/content": ({ namespace }) => ({
    body: { fs_namespace: namespace, path: "/a.txt", content: "Mine" },
  }),
  "DELETE /api/v1/files/content": file,
  "DELETE /api/v1/files/namespace": file,
  "PUT /api/v1/memories": ({ agent }) => ({ body: { scope: "agent", agent_id: agent, key: "a", content: "Mine" } }),
  "DELETE /api/v1/memories/:memory_id": ({ memory }) => ({ id: memory }),
  "DELETE /api/auth/api-keys/:id": ({ key }) => ({ id: key }),
  "POST /api/v1/mcp-servers/:server_id/probe": ({ server }) => ({ id: server }),
  "GET /api/v1/harnesses/:harness_id/health": () => ({ id: "deepagents" }),
  "POST /api/v1/harnesses/validate": ({ agent }) => ({
    body: { agent_id: agent, agent_config: {}, validation_context: "update" },
  }),
  "POST /api/v1/agent-drafts/validate": blueprint,
  "GET /api/v1/agents/:agent_id": agent,
  "PUT /api/v1/agents/:agent_id": blueprint,
  "DELETE /api/v1/agents/:agent_id": agent,
  "GET /api/v1/agents/:agent_id/probe": agent,
};
