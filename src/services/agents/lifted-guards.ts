// A version is a whole agent, so an old one lacks the guards that were added after it. Only a rollback may lift those.
import { fingerprint } from "../../agents/fingerprint.ts";
import { liftedApprovals } from "../../agents/override.ts";
import { addedReach, addedTools } from "../../agents/reach.ts";
import type { Version } from "../../agents/versions.ts";
import { weakenedMiddleware } from "../../agents/weakened-middleware.ts";
import { EngineError } from "../../common/errors.ts";
import { type Agent, type AgentDialect, agentSchema, OVERRIDABLE } from "../../domain/agent.ts";
import { formatAuthority, listedHosts } from "../../domain/network.ts";
import { WRITE_POLICIES } from "../../settings/memory.ts";
import { SWITCHES } from "./restoring.ts";

const APPROVAL_POLICIES = ["sensitive_only", "rules_only", "never"];

/** What it is allowed, each under the name of its field. */
function grantsOf(agent: Agent): string[] {
  const { subagents, triggers = [], workspace, memory, overridable = OVERRIDABLE } = agent;
  const hosts = listedHosts(workspace.network).flatMap((entry) => {
    const host = `workspace.network (${formatAuthority(entry)}`;
    return [`${host})`, ...entry.unattended.map((line) => `${host}, ${line})`)];
  });
  const switches = {
    enabled: agent.enabled,
    require_cases: !agent.require_cases,
    client_tools: agent.client_tools,
    "workspace.persistence": workspace.persistence !== "none",
    "memory.enabled": memory?.enabled,
  };
  return [
    ...subagents.map(({ agent_id }) => `subagents (${agent_id})`),
    ...triggers.filter(({ enabled }) => enabled !== false).map(({ id }) => `triggers (${id})`),
    ...overridable.map((name) => `overridable (${name})`),
    ...hosts,
    ...Object.entries(switches).flatMap(([name, isOn]) => (isOn ? [name] : [])),
  ];
}

/** A rule for a server matters only to an agent that can call it, itself or through a subagent. */
function approvalsLifted(strict: Agent, other: Agent): string[] {
  const canCall = (server: string): boolean =>
    server === "builtin" || server === "program" || Boolean(other.allowed_tools[server] || other.subagents.length);
  return liftedApprovals(strict, other).flatMap(({ path }) => (canCall(String(path[1])) ? [path.join(".")] : []));
}

/** The fields in which `other` is less guarded than `strict`, or reaches further. */
function looserFields(strict: Agent, other: Agent): string[] {
  const had = new Set(grantsOf(strict));
  const limits: Record<string, number | undefined> = other.limits ?? {};
  const writing = ({ memory }: Agent): number => WRITE_POLICIES.indexOf(memory?.write_policy ?? "disabled");
  const policy = ({ approval_policy }: Agent): number => APPROVAL_POLICIES.indexOf(approval_policy);
  const isLooser = {
    approval_policy: policy(other) > policy(strict),
    approvers: strict.approvers && fingerprint(strict.approvers) !== fingerprint(other.approvers),
    "memory.write_policy": strict.memory?.enabled && other.memory?.enabled && writing(other) > writing(strict),
  };
  return [
    ...approvalsLifted(strict, other),
    ...weakenedMiddleware(strict, other).map((guard) => `features.middleware (${guard})`),
    ...Object.entries(strict.limits ?? {}).flatMap(([name, most = Infinity]) =>
      (limits[name] ?? Infinity) > most ? [`limits.${name}`] : [],
    ),
    ...Object.entries(other.allowed_tools).flatMap(([server, allowed]) => {
      const added = addedTools(strict.allowed_tools[server], allowed);
      return added === true || added.length > 0 ? [`allowed_tools.${server}`] : [];
    }),
    ...addedReach(strict, other).map((setting) => `builtin_tools.${setting}`),
    ...grantsOf(other).filter((grant) => !had.has(grant)),
    ...Object.entries(isLooser).flatMap(([name, holds]) => (holds ? [name] : [])),
  ];
}

/**
 * The guards of `live` that were added after `version` was saved, and that it lacks. What a staged version itself took
 * away from the one that was live then is its author's choice. `history` is newest first.
 */
export function liftedGuards(
  dialect: AgentDialect,
  live: Version,
  version: Version,
  history: readonly Version[],
): string[] {
  const basis = (version.staged && history.find((one) => !one.staged && one.version < version.version)) || version;
  const [now, wanted, then] = [live, version, basis].map(
    ({ document }) => agentSchema.safeParse(dialect.read(document)).data,
  );
  // Another writer may have left the live one invalid, and that must not keep it from being replaced.
  if (!now || !wanted) return [];
  const addedSince = new Set(looserFields(now, then ?? wanted));
  const lifted = looserFields(now, wanted).filter((field) => addedSince.has(field));
  return version.staged ? lifted : lifted.filter((field) => !SWITCHES.includes(field));
}

export function refuseLifting({ version, staged }: Version, lifted: readonly string[]): void {
  if (lifted.length === 0) return;
  const remedy = staged ? "Stage the change again, on the live version" : "Evaluate it, or roll back to it";
  const message = `Version ${version} would lift guards that were added after it: ${lifted.join(", ")}. ${remedy}.`;
  throw new EngineError(409, message, { code: "lifts_guards" });
}
