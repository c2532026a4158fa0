// The secrets and the non-public hosts in `workspace.network` and `notify`. Whoever adds one must be allowed to.

import type { Binder, BindingPlan, Needs } from "../../access/secrets/binder.ts";
import { outletsOfHost } from "../../access/secrets/network.ts";
import { holderOf } from "../../access/secrets/places.ts";
import { isJsonObject } from "../../common/exact-json.ts";
import { objectOf } from "../../common/json-values.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { listedHosts, type NetworkEntry, parseAuthority } from "../../domain/network.ts";
import { secretsIn } from "../../domain/secrets.ts";
import { targetFindings, withTargets } from "../../notifications/targets.ts";
import type { StoredDocument } from "../../store/store.ts";
import { outletsOfTriggers } from "../triggers/webhook-secrets.ts";
import type { Draft } from "./draft.ts";
import type { Finding } from "./findings.ts";

interface NetworkCheck {
  caller: Caller;
  stored?: StoredDocument;
  /** The stored agent's fields, whether or not they are valid. */
  before: JsonObject | undefined;
  after: Draft;
}

/**
 * Whatever can be made out in a stored workspace. If a faulty one counted as empty, whoever repaired it would seem to add
 * every entry, and would bind with their own rights what another writer had put there.
 */
function storedNetwork(workspace: unknown): NetworkEntry[] {
  const entries = isJsonObject(workspace) ? [workspace.network].flat() : [];
  return entries.flatMap((entry) => {
    const { host, headers } = isJsonObject(entry) ? entry : { host: entry, headers: {} };
    if (typeof host !== "string" || !parseAuthority(host)) return [];
    const texts = Object.entries(objectOf(headers)).map(([name, text]) => [name, String(text)]);
    return [{ host, headers: Object.fromEntries(texts) }];
  });
}

function needsOf(network: NetworkEntry[] | undefined): Needs {
  const listed = listedHosts(network);
  return {
    outlets: listed.flatMap(outletsOfHost),
    hosts: listed.map(({ host, port }, at) => ({ host, port, path: ["workspace", "network", at] })),
  };
}

function withWebhooks(needs: Needs, triggers: unknown): Needs {
  return { ...needs, outlets: [...needs.outlets, ...outletsOfTriggers(triggers)] };
}

function plainCredentialFindings({ outlets }: Needs): Finding[] {
  const message = `Everyone who can use this agent can read this value. Store it as a secret, and write \${secret:NAME}.`;
  return outlets.flatMap(({ path, template }) =>
    /authorization|cookie|key$|token|secret/i.test(`${path.at(-1)}`) && secretsIn(template).length === 0
      ? [{ code: "plain_credential", path, message, warning: true }]
      : [],
  );
}

export async function planNetwork(
  binder: Binder,
  { caller, stored, before, after }: NetworkCheck,
): Promise<BindingPlan> {
  const needs = needsOf(after.workspace?.network);
  const plan = await binder.plan({
    caller,
    stored: stored && holderOf("agent", stored),
    team: after.owner_team_slug,
    before: withTargets(withWebhooks(needsOf(storedNetwork(before?.workspace)), before?.triggers), before?.notify),
    after: withTargets(withWebhooks(needs, after.triggers), after.notify),
  });
  return { ...plan, findings: [...plan.findings, ...plainCredentialFindings(needs), ...targetFindings(after.notify)] };
}
