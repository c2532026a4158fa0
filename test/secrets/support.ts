import { expect } from "vitest";
import { networkOf } from "../../src/access/secrets/network.ts";
import { AGENTS, data, draft, put } from "../console-api/support.ts";

export const KEY = "first-key-0123456789-0123456789-0123456789";
export const ENV = { HARNESS_ENGINE_SECRET: KEY, HARNESS_ENGINE_ADMIN_GROUPS: "admins" };
export const OPS = { visibility: "team", owner_team_slug: "ops" };

export const reference = (name) => `\${secret:${name}}`;
export const bearer = (name) => ({ Authorization: `Bearer ${reference(name)}` });
export const setSecret = (client, name, value, more = {}) => put(client, `/api/secrets/${name}`, { value, ...more });

export const createAgent = (client, network, more = {}) =>
  client.post(AGENTS, draft({ harness: { id: "native" }, workspace: { network }, ...more }));
export const editAgent = (client, { _id }, fields) => put(client, `${AGENTS}?id=${_id}`, fields);

/** What the proxy is given for the agent as it is stored now. */
export async function reach({ engine }, { _id }) {
  return networkOf(engine.lender, await engine.agents.reread(_id));
}

export async function expectUnsent(replica, agent, why) {
  expect(await reach(replica, agent)).toEqual([
    expect.objectContaining({ headers: {}, redact: [], refusal: expect.stringContaining(why) }),
  ]);
}

/** An agent that sends the secret to one host. */
export const payAgent = (client, name, more = {}) =>
  data(createAgent(client, [{ host: "pay.example.com", headers: bearer(name) }], more));
