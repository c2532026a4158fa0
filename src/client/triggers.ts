// Schedules, webhooks, and the service accounts that call them.
import { path, type Transport } from "./transport.ts";
import type * as Api from "./types.ts";

type Search = Api.PageQuery & { search?: string };

const ACCOUNTS = "/api/service-accounts";

export function triggers({ request }: Transport) {
  const at = (agentId: string, id: string): string => path`/api/triggers/${agentId}/${id}`;
  return {
    /** Of the agents that the caller may edit. */
    list: (query?: Search & { agent_id?: string }) =>
      request<Api.Page<Api.TriggerView>>("GET", "/api/triggers", { query }),
    get: (agentId: string, id: string) => request<Api.TriggerView>("GET", at(agentId, id)),
    /** Newest first. */
    history: (agentId: string, id: string, query?: Api.PageQuery) =>
      request<Api.Page<Api.TriggerEvent>>("GET", `${at(agentId, id)}/events`, { query }),
    run: (agentId: string, id: string, body: Api.RunNow = {}) =>
      request<Api.TriggerEvent>("POST", `${at(agentId, id)}/run`, { body }),
    /** Calls a `bearer` webhook. A repeat of `idempotencyKey` starts nothing. */
    send: (agentId: string, id: string, body: object, { idempotencyKey }: { idempotencyKey?: string } = {}) =>
      request<Api.TriggerReceipt>("POST", path`/api/v1/triggers/${agentId}/${id}`, {
        body,
        headers: idempotencyKey ? { "idempotency-key": idempotencyKey } : undefined,
      }),
  };
}

/** `id` is an account's subject, or `TEAM/NAME`. */
export function serviceAccounts({ request }: Transport) {
  const at = (id: string): string => ACCOUNTS + path`/${id}`;
  return {
    list: (query?: Search) => request<Api.Page<Api.ServiceAccount>>("GET", ACCOUNTS, { query }),
    create: (body: Api.NewServiceAccount) => request<Api.ServiceAccount>("POST", ACCOUNTS, { body }),
    delete: (id: string) => request<{ deleted: string }>("DELETE", at(id)),
    createKey: (id: string, body: { name: string; expires_in_days?: number }) =>
      request<Api.ServiceAccountKey>("POST", `${at(id)}/keys`, { body }),
    revokeKey: (id: string, keyId: string) => request<{ deleted: string }>("DELETE", at(id) + path`/keys/${keyId}`),
  };
}
