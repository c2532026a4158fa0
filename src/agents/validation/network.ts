// The secrets and the non-public hosts in `workspace.network`. Whoever adds one must be allowed to.
import type { Binder, BindingPlan, Needs } from "../../access/secrets/binder.ts";
import { outletsOfHost } from "../../access/secrets/network.ts";
import { holderOf } from "../../access/secrets/places.ts";
import type { Caller } from "../../domain/caller.ts";
import { listedHosts } from "../../domain/network.ts";
import { secretsIn } from "../../domain/secrets.ts";
import type { StoredDocument } from "../../store/store.ts";
import type { Draft } from "./draft.ts";
import type { Finding } from "./findings.ts";

interface NetworkCheck {
  caller: Caller;
  stored?: StoredDocument;
  before: Draft;
  after: Draft;
}

function needsOf({ workspace }: Draft): Needs {
  const listed = listedHosts(workspace?.network);
  return {
    outlets: listed.flatMap(outletsOfHost),
    hosts: listed.map(({ host, port }, at) => ({ host, port, path: ["workspace", "network", at] })),
  };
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
  const needs = needsOf(after);
  const plan = await binder.plan({
    caller,
    stored: stored && holderOf("agent", stored),
    team: after.owner_team_slug,
    before: needsOf(before),
    after: needs,
  });
  return { ...plan, findings: [...plan.findings, ...plainCredentialFindings(needs)] };
}
