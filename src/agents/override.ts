// A request may adjust its agent for one turn. It may not reach further than the agent does, or weaken any guard.
import { EngineError } from "../common/errors.ts";
import { isJsonObject } from "../common/exact-json.ts";
import { type Agent, agentSchema, OVERRIDABLE, setFieldsOf } from "../domain/agent.ts";
import type { JsonObject } from "../domain/messages.ts";
import { prefixed, withoutPrefix } from "../domain/tool-names.ts";
import { decisionsOf, type Rule, ruleOf, waivesExecute } from "../tools/gates.ts";
import { addedReach, addedTools } from "./reach.ts";
import { schemaFindings, storageFault } from "./validation/draft.ts";
import type { Finding } from "./validation/findings.ts";
import type { FieldPath } from "./validation/report.ts";
import type { Edit } from "./validation/validator.ts";
import { weakenedMiddleware, withDefaultLimit } from "./weakened-middleware.ts";

const own = <Value>(record: Record<string, Value> | undefined, key: string): Value | undefined =>
  record && Object.hasOwn(record, key) ? record[key] : undefined;
/** Existing clients know these messages, with their lists as Python prints them. */
const listed = (names: string[]): string =>
  `[${names
    .toSorted()
    .map((name) => `'${name}'`)
    .join(", ")}]`;
const forbidden = (path: FieldPath, what: string): Finding => ({
  code: "override_forbidden",
  path,
  message: `config_override${what}`,
});

/** Objects merge. Anything else replaces. */
function merge(base: unknown, override: unknown): unknown {
  if (!isJsonObject(base) || !isJsonObject(override)) return override;
  const merged = Object.entries(override).map(([key, value]) => [key, merge(own(base, key), value)]);
  return { ...base, ...Object.fromEntries(merged) };
}

/** Writes each of the override's tools in the form that the agent has it in, with or without its server's prefix. */
function inBaseSpelling(base: Agent, agent: Agent): Agent {
  const servers = Object.entries(agent.allowed_tools).map(([id, allowed]) => {
    const before = own(base.allowed_tools, id);
    if (!Array.isArray(before) || !Array.isArray(allowed)) return [id, allowed];
    const had = new Set(before);
    const forms = (name: string): string[] => [name, withoutPrefix(id, name), prefixed(id, name)];
    return [id, allowed.map((name) => forms(name).find((form) => had.has(form)) ?? name)];
  });
  return { ...agent, allowed_tools: Object.fromEntries(servers) };
}

function serverFindings(base: Agent, agent: Agent): Finding[] {
  return Object.entries(agent.allowed_tools).flatMap(([id, allowed]) => {
    const [before, path] = [own(base.allowed_tools, id), ["allowed_tools", id]];
    if (before === undefined) {
      return [forbidden(path, `.allowed_tools adds server '${id}' which is not configured on the base agent`)];
    }
    if (allowed && !before) {
      return [forbidden(path, `.allowed_tools enables server '${id}' which is disabled in the base agent config`)];
    }
    const added = addedTools(before, allowed);
    if (added === true || added.length === 0) return [];
    return [forbidden(path, `.allowed_tools['${id}'] includes tools not in base config: ${listed(added)}`)];
  });
}

/** In an override, "all of a server's tools" means all that the agent has. */
function withinBase(base: Agent, { allowed_tools: servers }: Agent): Agent["allowed_tools"] {
  const narrowed = Object.entries(servers).map(([id, allowed]) => {
    const before = own(base.allowed_tools, id) ?? false;
    return [id, addedTools(before, allowed) === true ? before : allowed];
  });
  return Object.fromEntries(narrowed);
}

function builtinFindings(base: Agent, agent: Agent): Finding[] {
  return addedReach(base, agent).map((setting) =>
    forbidden(
      ["builtin_tools", ...setting.split(".")],
      `.builtin_tools.${setting} reaches further than the base agent`,
    ),
  );
}

/** The decisions that a server's rules offer for a tool. Only two rules bear on each, so many rules cost no more. */
function decisionsBy(rules: Record<string, Rule> = {}): (name: string) => readonly string[] | undefined {
  const places = new Map(Object.keys(rules).map((name, at) => [name, at]));
  return (name) => {
    const names = [name, "*"].filter((key) => places.has(key));
    names.sort((one, other) => Number(places.get(one)) - Number(places.get(other)));
    const fitting = names.map((key): [string, Rule] => [key, rules[key] as Rule]);
    return decisionsOf(ruleOf(fitting, [name]));
  };
}

/** A gated tool stays gated, with no decision that the agent does not offer. A form is not an approval. */
function approvalFindings(base: Agent, agent: Agent): Finding[] {
  return Object.entries(base.interrupt_on).flatMap(([server, rules]) => {
    const newRules = own(agent.interrupt_on, server);
    const [before, after] = [decisionsBy(rules), decisionsBy(newRules)];
    const isLifted = (name: string): boolean => {
      const offered = before(name);
      return offered !== undefined && !after(name)?.every((decision) => offered.includes(decision));
    };
    return Object.keys({ ...rules, ...newRules })
      .filter((name) => !(server === "builtin" && name === "request_user_input"))
      .filter(isLifted)
      .map((name) =>
        forbidden(["interrupt_on", server, name], `.interrupt_on lifts the approval of '${server}.${name}'`),
      );
  });
}

/** `execute` is gated with no rule that says so. */
function shellFindings(base: Agent, agent: Agent): Finding[] {
  if (base.workspace.persistence === "none" || waivesExecute(base) || !waivesExecute(agent)) return [];
  return [forbidden(["interrupt_on", "builtin"], ".interrupt_on lifts the approval of 'builtin.execute'")];
}

/** Each has the path of a rule of `base` that `agent` lacks or has loosened. */
export const liftedApprovals = (base: Agent, agent: Agent): Finding[] => [
  ...approvalFindings(base, agent),
  ...shellFindings(base, agent),
];

function middlewareFindings(base: Agent, agent: Agent): Finding[] {
  return weakenedMiddleware(base, agent).map((guard) =>
    forbidden(["features", "middleware"], `.features.middleware drops or weakens the agent's ${guard}`),
  );
}

const keysBeyond = (allowed: readonly string[], override: JsonObject): string[] =>
  Object.keys(override).filter((key) => !allowed.includes(key));

/** The agent with the override applied, if `findings` is empty. Who may use what it adds is not checked here. */
function overridden(base: Agent, override: JsonObject): { agent: Agent; findings: Finding[] } {
  const refused = (findings: Finding[]): { agent: Agent; findings: Finding[] } => ({ agent: base, findings });
  const disallowed = keysBeyond(base.overridable ?? OVERRIDABLE, override);
  const message = ` contains disallowed fields: ${listed(disallowed.slice(0, 50))}`;
  if (disallowed.length > 0) return refused(disallowed.map((key) => forbidden([key], message)));
  const tooMuch = storageFault(override);
  if (tooMuch) return refused([forbidden([], `: ${tooMuch}`)]);

  const { data: merged, error } = agentSchema.safeParse(setFieldsOf(merge(base, override) as object));
  if (error) {
    const invalid = schemaFindings(error, []);
    return refused(
      invalid.map((one) => ({ ...one, message: `config_override.${one.path.join(".")}: ${one.message}` })),
    );
  }
  const agent = withDefaultLimit(base, inBaseSpelling(base, merged));
  const checks = [serverFindings, builtinFindings, liftedApprovals, middlewareFindings];
  const findings = checks.flatMap((check) => check(base, agent));
  return findings.length > 0
    ? refused(findings)
    : { agent: { ...agent, allowed_tools: withinBase(base, agent) }, findings };
}

export function applyOverride(base: Agent, override: JsonObject): Agent {
  const {
    agent,
    findings: [first],
  } = overridden(base, override);
  if (first) throw new EngineError(400, first.message, { code: first.code });
  return agent;
}

/** For an override that will be ignored, as on a resume. Clients still expect a key that is never allowed to be refused. */
export function requireOverridableKeys(base: Agent, override: JsonObject = {}): void {
  const unknown = keysBeyond(OVERRIDABLE, override).map((key) => [key, override[key]]);
  if (unknown.length > 0) applyOverride(base, Object.fromEntries(unknown));
}

/** For a report on an override, with all its faults. */
export function overrideEdit(base: Agent, override: JsonObject): Edit {
  const { agent, findings } = overridden(base, override);
  // An override is not saved, so the rule on what a global agent may delegate to does not apply.
  return { fields: { ...agent, visibility: "private" }, findings };
}
