// CAIPE's decision service. Every answer is asked for afresh, so a revoked grant stops working at once.
import { Pool } from "undici";
import type { Log } from "../../common/log.ts";
import type { Caller } from "../caller.ts";
import { authorizerUnavailable, invalidBearer, rejectedUpstream } from "../refusals.ts";
import type { Action } from "../resources.ts";

const TIMEOUT_MILLISECONDS = 5000;

/** The ids of agents and subjects that the service takes. */
export const PLAIN_ID = /^[A-Za-z0-9._-]+$/;

export interface DecisionService {
  decide(caller: Caller, action: Action, type: string, id: string): Promise<boolean>;
  isAdmin(caller: Caller): Promise<boolean>;
  close(): Promise<void>;
}

export function createDecisionService(baseUrl: string, organization: string, log: Log): DecisionService {
  const { origin, pathname: path } = new URL(`${baseUrl}/api/authz/v1/decisions`);
  const pool = new Pool(origin, {
    connectTimeout: TIMEOUT_MILLISECONDS,
    headersTimeout: TIMEOUT_MILLISECONDS,
    bodyTimeout: TIMEOUT_MILLISECONDS,
  });

  async function ask(caller: Caller, question: object): Promise<{ decision?: unknown } | null> {
    if (!PLAIN_ID.test(caller.subject)) throw invalidBearer("Bearer token subject could not be verified");
    const headers = {
      "content-type": "application/json",
      authorization: `Bearer ${caller.token}`,
      traceparent: caller.traceparent,
    };
    const body = JSON.stringify({ subject: { type: caller.kind, id: caller.subject }, ...question });
    let status: number | undefined;
    try {
      const response = await pool.request({ method: "POST", path, headers, body });
      status = response.statusCode;
      if (status === 200) return (await response.body.json()) as object | null;
      await response.body.dump();
      log.warn({ status }, "The decision service gave no decision");
    } catch (error) {
      log.error({ err: error }, "The decision service could not be asked");
    }
    throw status && status >= 400 && status < 500 ? rejectedUpstream(status) : authorizerUnavailable();
  }

  const decide: DecisionService["decide"] = async (caller, action, type, id) =>
    // The service answers only to a bearer, and the gateway's token is never forwarded.
    caller.token !== undefined && (await ask(caller, { resource: { type, id }, action }))?.decision === "ALLOW";

  return {
    decide,
    isAdmin: (caller) => decide(caller, "manage", "organization", organization),
    close: () => pool.destroy(),
  };
}
