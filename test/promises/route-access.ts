// Every route, by what a second user can do with it. A new route fails the leak test until it is listed here.
// An attempt gives the `id` in the path, the `query` and the `body` that aim at one of Alice's things.

import { holderKey } from "../../src/notifications/delivery.ts";
import { keyOf } from "../../src/tools/mcp/oauth/grants.ts";

/** These need no caller. */
export const OPEN = [
  ...["/console", "/console/*", "/console/assets/:name"],
  ...["/", "/health", "/healthz", "/readyz", "/metrics", "/debug/config", "/debug/runtimes"],
  ...["/openapi.json", "/docs", "/redoc"],
  ...["/api/v1/harnesses", "/api/harness-engine/harnesses", "/api/v1/middleware", "/api/v1/builtin-tools"],
  ...["/api/auth/options", "/api/auth/link", "/.well-known/oauth-protected-resource/mcp"],
]
  .map((path) => `GET ${path}`)
  .concat("POST /api/auth/sign-out");

/** Sent with the owner's first message. */
export const FILES = [{ name: "a.txt", mime_type: "text/plain", data: "SGVycw==" }];

/** Of a team that nobody is in. */
export const BUDGET = { _id: "theirs", scope: { team: "theirs" }, holder: "team:theirs", usd: 1, period: "day" };

export async function attachmentOf(client, { agent_id, conversation_id }) {
  const { body } = await client.get(`/api/chat/conversations/${conversation_id}/history?agent_id=${agent_id}`);
  return body.data.turns[0].message.attachments[0].id;
}

/** Stores a notification of one of the owner's agents, and gives its id. */
export async function deliveryOf(store, id) {
  const agent = await store.collection("dynamic_agents").get(id);
  const holder = { holder: holderKey({ ...agent, type: "agent" }), holder_type: "agent", holder_id: id };
  const sent = { url: "https://hers.example", format: "slack", type: "run.failed", title: "Hers", body: "{}" };
  const state = { status: "failed", attempts: 1, failures: 1, created_at: new Date() };
  await store.collection("harness_notifications").put({ _id: `msg_${id}`, ...holder, ...sent, ...state });
  return `msg_${id}`;
}

/** `id` fills each of the pattern's parameters, or is a list with one value for each. */
export function pathOf(pattern, id) {
  const ids = [id].flat();
  return pattern.replace(/:\w+|\*/g, () => (ids.length > 1 ? ids.shift() : ids[0]));
}

/** Stores a user's connection to a server that is gone, and gives the id of both that and the agent that it allows. */
export async function connectionOf(engine, subject, id) {
  const [named, now] = [{ id, name: id }, new Date().toISOString()];
  await engine.mcp.oauth.grants.of(subject).change(keyOf(id), () => ({
    ...{ server: named, host: "hers.example", issuer: { metadata: { issuer: "https://hers.example" } } },
    ...{ agents: [{ ...named, allowed_at: now }], connected_at: now },
  }));
  return id;
}

export const A_CASE = { name: "A case", message: "Hello" };

/** Stores an evaluation of the owner's that has ended, and gives its id. */
export async function evaluationOf(store, agent_id, owner_subject) {
  const sums = { cases: 0, repeats: 1, total: 0, done: 0, max_usd: 1, spent_usd: 0, notes: [], report: "[]" };
  const _id = `evaluation-${agent_id}`;
  await store
    .collection("harness_evaluations")
    .put({ _id, agent_id, owner_subject, status: "completed", created_at: new Date(), ...sums });
  return _id;
}

const nothing = () => ({});

/** These cannot name another's things, so they succeed, on the caller's own. */
export const OWN = {
  "GET /api/auth/me": nothing,
  "GET /v1/models": nothing,
  "GET /api/v1/usage": () => ({ query: { group_by: "agent" } }),
  "GET /api/v1/budgets": nothing,
  "GET /api/v1/allowed-models": nothing,
  "POST /mcp": () => ({
    headers: { accept: "application/json, text/event-stream" },
    body: { jsonrpc: "2.0", id: 1, method: "tools/list" },
  }),
  "GET /api/auth/api-keys": nothing,
  "POST /api/auth/api-keys": () => ({ body: { name: "Mine" } }),
  "GET /api/v1/memories": ({ target }) => ({ query: { agent_id: target.agent_id } }),
  "DELETE /api/v1/memories": ({ target }) => ({ query: { agent_id: target.agent_id } }),
  "POST /api/v1/assistant/suggest": () => ({
    body: { system_prompt: "Suggest.", user_message: "Now.", model: { provider: "openai", id: "example-model" } },
  }),
  "GET /api/dynamic-agents": nothing,
  "POST /api/dynamic-agents": () => ({
    body: { name: "Mine", system_prompt: "Mine.", model: { provider: "openai", id: "example-model" } },
  }),
  "POST /api/dynamic-agents/code": () => ({ body: { files: [] } }),
  "GET /api/dynamic-agents/available": nothing,
  "GET /api/dynamic-agents/harnesses": nothing,
  "GET /api/dynamic-agents/teams": nothing,
  "GET /api/user/accessible-agents": nothing,
  "GET /api/llm-models": nothing,
  "GET /api/mcp-servers": nothing,
  "POST /api/mcp-servers": () => ({
    body: { id: "mine", name: "Mine", transport: "http", endpoint: "https://mine.example/mcp", enabled: false },
  }),
  "GET /api/evaluations": nothing,
  "GET /api/ratings/own": ({ target }) => ({ query: { conversation_id: target.conversation_id } }),
  "GET /api/triggers": nothing,
  "GET /api/service-accounts": nothing,
  "GET /api/notifications": ({ agent }) => ({ query: { agent_id: agent } }),
  "GET /api/connections": nothing,
  "GET /api/secrets": nothing,
  "PUT /api/secrets/:name": () => ({ id: "pay", body: { value: "Mine" } }),
  "GET /api/skills": nothing,
  "POST /api/skills": () => ({ body: { name: "Mine" } }),
  "GET /api/chat/conversations": nothing,
  "GET /api/chat/search": () => ({ query: { q: "private" } }),
  "GET /api/harness-engine/runs": ({ target }) => ({ query: target }),
  "GET /api/harness-engine/approvals": nothing,
};

const conversation = ({ target }) => ({ body: target });
const message = ({ target }) => ({ body: { ...target, message: "Hello" } });
const conversationInPath = ({ target }) => ({ id: target.conversation_id, query: { agent_id: target.agent_id } });
const run = ({ run }) => ({ id: run });
const response = ({ run }) => ({ id: run.replace("run-", "resp_") });
const chat = ({ target }) => ({ id: [target.agent_id, target.conversation_id] });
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

const byId = (thing, body?) => (things) => ({ query: { id: things[thing] }, body });
const listedConversation = (body?) => (things) => ({ id: things.target.conversation_id, body });
const trigger = (body?) => (things) => ({ id: things.agent, body });
const account = (body?) => (things) => ({ id: things.account, body });
const evaluation = ({ evaluation }) => ({ id: evaluation });
const RENAME = { name: "Mine" };

/** The runs API, which the console's API mirrors. */
const runsApi = (prefix) => ({
  [`POST ${prefix}/runs`]: message,
  [`POST ${prefix}/runs/cancel-active`]: conversation,
  [`POST ${prefix}/sessions/clear`]: conversation,
  [`GET ${prefix}/runs/:run_id`]: run,
  [`DELETE ${prefix}/runs/:run_id`]: run,
  [`POST ${prefix}/runs/:run_id/continue`]: run,
  [`GET ${prefix}/runs/:run_id/events`]: run,
  [`GET ${prefix}/runs/:run_id/events/stream`]: run,
  [`GET ${prefix}/harnesses/:harness_id/health`]: () => ({ id: "deepagents" }),
  [`POST ${prefix}/agent-drafts/validate`]: blueprint,
  [`GET ${prefix}/agents/:agent_id`]: agent,
  [`PUT ${prefix}/agents/:agent_id`]: blueprint,
  [`DELETE ${prefix}/agents/:agent_id`]: agent,
});

/** These must refuse with 403 or 404. */
export const ATTEMPTS = {
  ...runsApi("/api/v1"),
  ...runsApi("/api/harness-engine"),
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
  "POST /api/v1/agui/:agent_id": ({ target }) => ({
    id: target.agent_id,
    body: { threadId: target.conversation_id, runId: "run-1", messages: [{ role: "user", content: "Hello" }] },
  }),
  "GET /v1/models/:agent_id": agent,
  "POST /v1/chat/completions": ({ agent }) => ({
    body: { model: agent, messages: [{ role: "user", content: "Hello" }] },
  }),
  "POST /v1/responses": ({ agent }) => ({ body: { model: agent, input: "Hello" } }),
  "GET /v1/responses/:response_id": response,
  "POST /v1/responses/:response_id/cancel": response,
  "POST /api/v1/ai-sdk/:agent_id": ({ target }) => ({
    id: target.agent_id,
    body: {
      id: target.conversation_id,
      messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "Hello" }] }],
    },
  }),
  "GET /api/v1/ai-sdk/:agent_id/:chat_id/stream": chat,
  "DELETE /api/v1/ai-sdk/:agent_id/:chat_id/stream": chat,
  "GET /a2a/:agent_id/.well-known/agent-card.json": agent,
  "POST /a2a/:agent_id": ({ target }) => {
    const message = {
      messageId: "1",
      contextId: target.conversation_id,
      role: "ROLE_USER",
      parts: [{ text: "Hello" }],
    };
    return { id: target.agent_id, body: { jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } } };
  },
  "GET /api/v1/files/list": file,
  "GET /api/v1/files/content": file,
  "PUT /api/v1/files/content": ({ namespace }) => ({
    body: { fs_namespace: namespace, path: "/a.txt", content: "Mine" },
  }),
  "DELETE /api/v1/files/content": file,
  "DELETE /api/v1/files/namespace": file,
  "PUT /api/v1/memories": ({ agent }) => ({ body: { scope: "agent", agent_id: agent, key: "a", content: "Mine" } }),
  "DELETE /api/v1/memories/:memory_id": ({ memory }) => ({ id: memory }),
  "GET /api/v1/budgets/:budget_id": () => ({ id: BUDGET._id }),
  "PUT /api/v1/budgets/:budget_id": () => ({ id: "mine", body: { scope: { team: "mine" }, usd: 1, period: "day" } }),
  "DELETE /api/v1/budgets/:budget_id": () => ({ id: BUDGET._id }),
  "PUT /api/v1/allowed-models": () => ({ body: { models: null } }),
  "DELETE /api/auth/api-keys/:id": ({ key }) => ({ id: key }),
  "POST /api/v1/mcp-servers/:server_id/probe": ({ server }) => ({ id: server }),
  "POST /api/v1/harnesses/validate": ({ agent }) => ({
    body: { agent_id: agent, agent_config: {}, validation_context: "update" },
  }),
  "GET /api/v1/agents/:agent_id/probe": agent,
  "GET /api/harness-engine/runs/:run_id/timeline": run,
  "GET /api/harness-engine/runs/:run_id/turn": run,
  "GET /api/harness-engine/runs/:run_id/approval": run,
  "GET /api/harness-engine/runs/:run_id/log": run,
  "PUT /api/dynamic-agents": byId("agent", RENAME),
  "DELETE /api/dynamic-agents": byId("agent"),
  "GET /api/dynamic-agents/agents/:id": agent,
  "GET /api/dynamic-agents/agents/:id/versions": agent,
  "POST /api/dynamic-agents/agents/:id/versions": ({ agent }) => ({ id: agent, body: RENAME }),
  "GET /api/dynamic-agents/agents/:id/release": agent,
  "PUT /api/dynamic-agents/agents/:id/rollout": ({ agent }) => ({ id: agent, body: { version: 1, percent: 5 } }),
  "DELETE /api/dynamic-agents/agents/:id/rollout": agent,
  "POST /api/dynamic-agents/agents/:id/promote": agent,
  "POST /api/dynamic-agents/agents/:id/rollback": agent,
  "GET /api/dynamic-agents/agents/:id/code": agent,
  "GET /api/dynamic-agents/agents/:id/failures": agent,
  "GET /api/dynamic-agents/available-subagents": byId("agent"),
  "GET /api/dynamic-agents/dependants": ({ skill }) => ({ query: { type: "skill", id: skill } }),
  "GET /api/dynamic-agents/models": ({ agent }) => ({ query: { agent_id: agent } }),
  "POST /api/dynamic-agents/harnesses/validate": ({ agent }) => ({
    body: { agent_id: agent, agent_config: {}, validation_context: "update" },
  }),
  "GET /api/dynamic-agents/conversations/:conversation_id/interrupt-state": conversationInPath,
  "POST /api/llm-models": () => ({ body: { model_id: "mine", name: "Mine", provider: "openai" } }),
  "PUT /api/llm-models": byId("model", RENAME),
  "DELETE /api/llm-models": byId("model"),
  "PUT /api/mcp-servers": byId("server", RENAME),
  "DELETE /api/mcp-servers": byId("server"),
  "POST /api/mcp-servers/probe": byId("server"),
  "PUT /api/skills": byId("skill", { description: "Mine" }),
  "DELETE /api/skills": byId("skill"),
  "POST /api/chat/conversations": ({ agent }) => ({ body: { title: "Mine", client_type: "webui", agent_id: agent } }),
  "GET /api/chat/conversations/:id": listedConversation(),
  "PUT /api/chat/conversations/:id": listedConversation({ title: "Mine" }),
  "DELETE /api/chat/conversations/:id": listedConversation(),
  "GET /api/chat/conversations/:id/history": conversationInPath,
  "GET /api/chat/conversations/:id/attachment": ({ target, attachment }) => ({
    id: target.conversation_id,
    query: { attachment_id: attachment },
  }),
  "GET /api/chat/conversations/:id/changes": conversationInPath,
  "POST /api/chat/conversations/:id/fork": listedConversation({}),
  "GET /api/chat/conversations/:id/share": listedConversation(),
  "PUT /api/chat/conversations/:id/share": listedConversation({ users: [{ email: "bob@example.com" }] }),
  "GET /api/chat/conversations/:id/messages": listedConversation(),
  "POST /api/chat/conversations/:id/messages": listedConversation({ message_id: "a", role: "user", content: "Mine" }),
  "DELETE /api/secrets/:name": () => ({ id: "pay", query: { user: "user-owner" } }),
  "POST /api/connections": ({ run }) => ({ body: { run_id: run } }),
  "POST /api/connections/callback": () => ({ body: { state: "made-up", code: "made-up" } }),
  "DELETE /api/connections/:server_id": ({ connection }) => ({ id: connection }),
  "DELETE /api/connections/:server_id/agents/:agent_id": ({ connection }) => ({ id: connection }),
  "POST /api/v1/triggers/:agent_id/:trigger_id": trigger({}),
  "GET /api/triggers/:agent_id/:trigger_id": trigger(),
  "GET /api/triggers/:agent_id/:trigger_id/events": trigger(),
  "POST /api/triggers/:agent_id/:trigger_id/run": trigger({}),
  "POST /api/evaluations": ({ agent }) => ({ body: { agent_id: agent, cases: [A_CASE], dry_run: true } }),
  "GET /api/cases": ({ agent }) => ({ query: { agent_id: agent } }),
  "PUT /api/cases": ({ agent }) => ({ body: { agent_id: agent, cases: [A_CASE] } }),
  "DELETE /api/cases": ({ agent }) => ({ query: { agent_id: agent, name: A_CASE.name } }),
  "POST /api/cases/from-run": ({ run }) => ({ body: { run_id: run } }),
  "GET /api/ratings": ({ agent }) => ({ query: { agent_id: agent } }),
  "PUT /api/ratings/:run_id": ({ run }) => ({ id: run, body: { value: "up" } }),
  "DELETE /api/ratings/:run_id": run,
  "GET /api/evaluations/:id": evaluation,
  "GET /api/evaluations/:id/results": evaluation,
  "POST /api/evaluations/:id/cancel": evaluation,
  "POST /api/service-accounts": ({ account }) => ({ body: { team: "owners", name: `${account}-2` } }),
  "POST /api/service-accounts/:id/keys": account(RENAME),
  "DELETE /api/service-accounts/:id/keys/:key_id": account(),
  "DELETE /api/service-accounts/:id": account(),
  "POST /api/notifications/:id/resend": ({ delivery }) => ({ id: delivery }),
  "POST /api/admin/secrets/rotate": nothing,
  "GET /api/admin/schema": nothing,
  "GET /api/v1/audit": nothing,
  "GET /api/admin/users": nothing,
  "POST /api/admin/users": () => ({ body: { email: "newcomer@example.com" } }),
  "PUT /api/admin/users": () => ({ query: { id: "local-member" }, body: { name: "Mine" } }),
  "POST /api/admin/users/link": () => ({ query: { id: "local-member" } }),
  "GET /api/admin/teams": nothing,
  "PUT /api/admin/teams": () => ({ body: { team: "ops", add: ["local-member"] } }),
  "DELETE /api/admin/users": () => ({ query: { id: "local-leaver", erase: true } }),
  "POST /api/admin/checks": nothing,
};
