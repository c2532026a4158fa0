import { expect } from "vitest";
import { OPENAI } from "../agents/support.ts";
import { uniqueId } from "../support/stack.ts";

export const AGENTS = "/api/dynamic-agents";
export const CONVERSATIONS = "/api/chat/conversations";
export const RUNS = "/api/harness-engine/runs";

export const draft = (more = {}) => ({ name: uniqueId("Helper"), system_prompt: "Help.", model: OPENAI, ...more });
export const put = (client, path, body) => client.request("PUT", path, body);
export const remove = (client, path) => client.request("DELETE", path);

/** The `data` of a request that must succeed. */
export async function data(request) {
  const { status, body } = await request;
  expect(status, JSON.stringify(body)).toBeLessThan(300);
  expect(body, JSON.stringify(body)).toMatchObject({ success: true });
  return body.data;
}

/** The status and body of a request that must fail. */
export async function failure(request) {
  const { status, body } = await request;
  expect(body, JSON.stringify(body)).toMatchObject({ success: false, error: expect.any(String) });
  return { status, ...body };
}

export async function beginConversation(client, agent_id, more = {}) {
  const { conversation } = await data(
    client.post(CONVERSATIONS, { title: "Chat", client_type: "webui", agent_id, ...more }),
  );
  return { path: `${CONVERSATIONS}/${conversation._id}`, target: { agent_id, conversation_id: conversation._id } };
}

/** Runs a turn to its end, and gives the run's id. */
export async function runTurn(client, body) {
  const { run_id } = await data(client.post(RUNS, body));
  await (await client.open("GET", `${RUNS}/${run_id}/events/stream`)).ended;
  return run_id;
}
