// Whether an agent's stored cases have passed on a version, for an agent that requires that.
import { fingerprint } from "../agents/fingerprint.ts";
import { EngineError } from "../common/errors.ts";
import { parseJson } from "../common/exact-json.ts";
import { type Agent, agentFieldsSchema, SHARING_FIELDS } from "../domain/agent.ts";
import type { Store } from "../store/store.ts";
import type { VariantReport } from "./schemas.ts";
import { EvaluationStore } from "./store.ts";
import { casesDigest, StoredCases } from "./stored-cases.ts";

/** No case can tell whether these have changed. */
const UNTESTED = [...SHARING_FIELDS, "name", "description", "ui", "enabled", "require_cases", "notify", "triggers"];
const TESTED = Object.keys(agentFieldsSchema.shape).filter((name) => !UNTESTED.includes(name)) as (keyof Agent)[];
const MOST_SEARCHED = 200;

/** The same for a file, the version that is saved from it, and the one that promoting that makes. */
export const behaviourOf = (agent: Agent): string => fingerprint(TESTED.map((name) => agent[name]));

/** The latest evaluation of `next` on all the stored cases as they now are decides, whoever ran it. */
export async function requirePassedCases(store: Store, live: Agent, next: Agent): Promise<void> {
  const behaviour = behaviourOf(next);
  if (!live.require_cases || behaviour === behaviourOf(live)) return;
  const refuse = (why: string): never => {
    const message = `This agent's cases must pass before a change goes live, and ${why}.`;
    throw new EngineError(409, message, { code: "cases_not_passed" });
  };
  const cases = await new StoredCases(store).list(live);
  if (cases.length === 0) refuse("it has none. Store some, or turn `require_cases` off");
  const evaluations = await new EvaluationStore(store).records.find({
    where: { cases_digest: casesDigest(live, cases), status: "completed" },
    sort: { created_at: -1 },
    limit: MOST_SEARCHED,
  });
  const latest = evaluations.find(({ behaviours }) => behaviours.includes(behaviour));
  if (!latest)
    return refuse(`they have not been run on this one. Save it without going live, and run them on that version`);
  const reports = (parseJson(latest.report) as VariantReport[]).filter((_, at) => latest.behaviours[at] === behaviour);
  const missed = reports.reduce((sum, { failed, errors }) => sum + failed + errors, 0);
  if (missed > 0) refuse(`${missed} of their runs on this one did not pass`);
}
