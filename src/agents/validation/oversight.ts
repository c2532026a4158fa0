// `approvers` and `notify` that are valid, and will not do what their author expects. An MCP server has both as well.
import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import { groupName } from "../../access/teams.ts";
import { closest } from "../../common/closest.ts";
import type { Approvers } from "../../domain/approvers.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Store } from "../../store/store.ts";
import { serverGate } from "../../tools/mcp/gate.ts";
import { type McpServer, parseStoredServer } from "../../tools/mcp/server.ts";
import { findReferred } from "../bound-references.ts";
import type { Draft } from "./draft.ts";
import { type Finding, noEffect } from "./findings.ts";
import type { FieldPath } from "./report.ts";

const NO_RULES = "Approvers decide only on calls that wait, and this agent has no rule in `interrupt_on`.";
const NO_GATE = "A server tells only of calls that wait for its `require_approval`, and this one names no tool there.";
const NO_LINK = "Notifications will have no link, since HARNESS_ENGINE_PUBLIC_URL is not set.";

export interface OversightParts {
  store: Store;
  access: Pick<Access, "teams">;
  accounts: Pick<Accounts, "users">;
  settings: Pick<Settings, "HARNESS_ENGINE_PUBLIC_URL">;
}

/** Only a warning, since a team of the identity provider is unknown here until one of its members has signed in. */
async function unknownTeams(
  { access, accounts }: OversightParts,
  caller: Caller,
  { teams = [] }: Approvers = {},
  path: FieldPath,
): Promise<Finding[]> {
  if (teams.length === 0) return [];
  const visible = (await access.teams(caller)).map(({ slug }) => slug);
  if (teams.every((team) => visible.includes(team))) return [];
  // An author is often not in the team that approves, and so cannot list it. Such a team counts, but is never suggested.
  const known = new Set([...visible, ...(await accounts.users()).flatMap(({ groups }) => groups.map(groupName))]);
  return teams.flatMap((team, at) => {
    if (known.has(team)) return [];
    const meant = closest(team, visible);
    const advice = meant ? `Did you mean '${meant}'?` : "Check its spelling.";
    const message = `No team "${team}" is known here, so calls may wait for nobody. ${advice}`;
    return [{ code: "unknown_team", path: [...path, "teams", at], message, warning: true }];
  });
}

function linkFindings({ settings }: OversightParts, notify: readonly unknown[] = []): Finding[] {
  return notify.length > 0 && !settings.HARNESS_ENGINE_PUBLIC_URL ? [noEffect(["notify"], NO_LINK)] : [];
}

const gatesTools = (server?: McpServer): boolean => serverGate(server?.require_approval).tools.length > 0;

/** Whether any of the agent's calls could wait. A subagent may have rules of its own. */
async function mayPause(store: Store, draft: Draft): Promise<boolean> {
  const { interrupt_on = {}, approval_policy, workspace, program, subagents = [], allowed_tools = {} } = draft;
  const hasRules = Object.keys(interrupt_on).length > 0 || approval_policy === "sensitive_only";
  const hasSandbox = program || (workspace && workspace.persistence !== "none");
  if (hasRules || hasSandbox || subagents.length > 0) return true;
  const servers = await findReferred(store, "mcp_server", Object.keys(allowed_tools));
  return servers.some((server) => gatesTools(parseStoredServer(server).data));
}

export async function oversightFindings(parts: OversightParts, caller: Caller, draft: Draft): Promise<Finding[]> {
  const { approvers, notify } = draft;
  return [
    ...(approvers && !(await mayPause(parts.store, draft)) ? [noEffect(["approvers"], NO_RULES)] : []),
    ...(await unknownTeams(parts, caller, approvers, ["approvers"])),
    ...linkFindings(parts, notify),
  ];
}

export async function serverOversightFindings(
  parts: OversightParts,
  caller: Caller,
  server: McpServer,
): Promise<Finding[]> {
  const { approvers } = serverGate(server.require_approval);
  return [
    ...(server.notify?.length && !gatesTools(server) ? [noEffect(["notify"], NO_GATE)] : []),
    ...(await unknownTeams(parts, caller, approvers, ["require_approval", "approvers"])),
    ...linkFindings(parts, server.notify),
  ];
}
