// What it takes to make an agent one of its versions again.
import { readDraft, savedFields } from "../../agents/validation/draft.ts";
import type { Version } from "../../agents/versions.ts";
import { type AgentDialect, SHARING_FIELDS } from "../../domain/agent.ts";
import { type BoundReference, boundIn, type Referrer } from "../../domain/incarnation.ts";
import type { JsonObject } from "../../domain/messages.ts";

/** Going back leaves these as they are. Otherwise the rollback of an agent that was just turned off would only turn it on. */
export const SWITCHES: readonly string[] = ["enabled", "require_cases"];

/** The fields of a save that sets all that the version has, and clears all that it lacks. */
export function restoring(dialect: AgentDialect, { document, staged }: Version): JsonObject {
  const draft: JsonObject = readDraft(dialect, document).draft;
  const kept = staged ? SHARING_FIELDS : [...SHARING_FIELDS, ...SWITCHES];
  const names = Object.keys(savedFields(dialect)).filter((name) => !kept.includes(name));
  return Object.fromEntries(names.map((name) => [name, draft[name] ?? null]));
}

/** A server, skill or subagent that has only taken the id of one that the version named is not what it meant. */
export function asBoundIn(
  version: Version | undefined,
  references: BoundReference[] | undefined,
): BoundReference[] | undefined {
  return references?.map((reference) => (version && boundIn(version.document as Referrer, reference)) ?? reference);
}
