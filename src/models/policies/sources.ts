// Turns an agent's `features.middleware` into policies, and finds the faults in it.
import { z } from "zod";
import { describeIssues } from "../../common/errors.ts";
import type { Agent } from "../../domain/agent.ts";
import { isCoding } from "../../domain/coding.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { ModelGateway } from "../../domain/model.ts";
import { type Policy, type PolicySource, RunFailure } from "../../domain/policy.ts";
import type { Settings } from "../../settings/settings.ts";
import { MIDDLEWARE } from "./catalog.ts";
import type { Middleware, PolicyContext } from "./middleware.ts";
import { MAX_SPELLCHECKED, misspellings } from "./misspelt.ts";

type Entries = NonNullable<Agent["features"]>["middleware"];
type Configured = ((context: PolicyContext) => Policy)[];

const DEFAULT_KINDS = MIDDLEWARE.filter((kind) => kind.enabledByDefault);
const DEFAULTS: Configured = DEFAULT_KINDS.map((kind) => kind.configure({}));
/** A long task takes a coding harness many more steps than a chat does. */
const CODING_LIMITS: Record<string, JsonObject> = {
  model_call_limit: { run_limit: 2000 },
  tool_call_limit: { run_limit: 5000 },
};
const CODING_DEFAULTS: Configured = DEFAULT_KINDS.map((kind) => kind.configure(CODING_LIMITS[kind.key] ?? {}));
const configured = new WeakMap<Entries, Configured>();

interface Fault {
  path: (string | number)[];
  message: string;
  isMisspelt?: true;
}

interface InForce {
  kind: Middleware;
  params: JsonObject;
}

function read(entries: Entries): { inForce: InForce[]; faults: Fault[] } {
  const seen = new Set<string>();
  const faults: Fault[] = [];
  const inForce = entries.flatMap(({ type, enabled, params }, index) => {
    for (const { path, message } of enabled && index < MAX_SPELLCHECKED ? misspellings({ type, params }) : []) {
      faults.push({ path: ["features", "middleware", index, ...path], message, isMisspelt: true });
    }
    const kind = MIDDLEWARE.find(({ key }) => key === type);
    if (!kind || !enabled || (seen.has(type) && !kind.allowMultiple)) return [];
    seen.add(type);
    try {
      // An emptied form field is stored as null or as blank text.
      const given = Object.entries(params).filter(([, value]) => value !== null && value !== "");
      return [{ kind, params: kind.parse(Object.fromEntries(given)) }];
    } catch (error) {
      if (!(error instanceof z.ZodError)) throw error;
      for (const { path, message } of error.issues) {
        faults.push({ path: ["features", "middleware", index, "params", ...path.map(String)], message });
      }
      return [];
    }
  });
  return { inForce, faults };
}

export const middlewareFaults = (entries: Entries): Fault[] => read(entries).faults;

/** The middleware that applies to an agent, in order and with every parameter filled in. Faulty entries are left out. */
export function middlewareInForce({ features, harness }: Partial<Pick<Agent, "features" | "harness">>): InForce[] {
  if (features?.middleware.length) return read(features.middleware).inForce;
  return DEFAULT_KINDS.map((kind) => ({
    kind,
    params: kind.parse((isCoding({ harness }) && CODING_LIMITS[kind.key]) || {}),
  }));
}

/** A faulty entry fails the turn. To skip it would be to run without a limit or a redaction that someone asked for. */
function configure(entries: Entries): Configured {
  const { inForce, faults } = read(entries);
  if (faults.length === 0) return inForce.map(({ kind, params }) => kind.configure(params));
  throw new RunFailure("agent_invalid", describeIssues(faults));
}

function middlewareOf({ features, harness }: Agent): Configured {
  const entries = features?.middleware;
  if (!entries?.length) return isCoding({ harness }) ? CODING_DEFAULTS : DEFAULTS;
  const policies = configured.get(entries) ?? configure(entries);
  configured.set(entries, policies);
  return policies;
}

/** The policies that an agent lists in `features.middleware`, or else the default ones. An edit adds its guards. */
export function middlewareSource(models: ModelGateway, settings: Settings): PolicySource {
  return (scope) => {
    const policiesOf = (agent: Agent): Policy[] =>
      middlewareOf(agent).map((create) => create({ scope, models, settings }));
    const added = scope.edited
      ? policiesOf(scope.edited).map(({ endTurn, refuseCall }) => ({ endTurn, refuseCall }))
      : [];
    return [...policiesOf(scope.agent), ...added];
  };
}
