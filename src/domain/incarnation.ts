// An id can be used again after a delete. The things that have had one id are its incarnations, and are told apart by
// `created_at`, because every writer of a shared database sets that and none changes it.
import { z } from "zod";

/** What tells an agent, an MCP server or a skill from others that have had its id. */
export interface Origin {
  created_at?: Date | string;
  owner_id?: string;
  owner_subject?: string;
  visibility?: string;
  config_driven?: boolean;
  is_system?: boolean;
}

export function originOf(document: object): Origin {
  const { created_at, owner_id, owner_subject, visibility, config_driven, is_system }: Origin = document;
  return { created_at, owner_id, owner_subject, visibility, config_driven, is_system };
}

/** In milliseconds, and 0 for a document that does not say when it was created. */
export const incarnationOf = ({ created_at }: Origin): number => Number(new Date(created_at ?? 0)) || 0;

/** The deployment's own things are created anew whenever it is seeded afresh, and are still the same things. */
export const comesWithDeployment = ({ config_driven, is_system }: Origin): boolean =>
  Boolean(config_driven || is_system);

/** How far the clocks of two writers may differ. A record that is older than its agent by less may still be that agent's. */
export const CLOCK_SKEW_MILLISECONDS = 300_000;

/** What a record knows of the thing that it was made for. */
export interface Link {
  incarnation?: number;
  /** Decides if there is no `incarnation`, as in records of earlier releases and other writers. */
  writtenAt?: Date | string | number;
}

/** One agent or server, and none that takes its id later. */
export interface Incarnation extends Pick<Link, "incarnation"> {
  id: string;
}

/** Whether the thing that a record was made for has been deleted, and `current` has only taken its id. */
export function isSuccessor(current: Origin, { incarnation, writtenAt }: Link): boolean {
  if (comesWithDeployment(current)) return false;
  if (incarnation !== undefined) return incarnation !== incarnationOf(current);
  return writtenAt !== undefined && incarnationOf(current) > Number(new Date(writtenAt));
}

/** Whether `current` was created after another writer last wrote something, at a time in Unix milliseconds. */
export function postdates(current: Origin, writtenAt: number | undefined): boolean {
  return writtenAt !== undefined && isSuccessor(current, { writtenAt: writtenAt + CLOCK_SKEW_MILLISECONDS });
}

/** Which incarnation of a server, skill or subagent an agent names. */
export const boundReferenceSchema = z.object({
  type: z.enum(["mcp_server", "skill", "agent"]),
  id: z.string(),
  /** Left out, it is whichever has the id. */
  incarnation: z.number().optional(),
});

export type BoundReference = z.output<typeof boundReferenceSchema>;
export type Reference = Omit<BoundReference, "incarnation">;

export interface Referrer extends Origin {
  updated_at?: Date | string;
  harness_references?: BoundReference[];
}

export const boundIn = ({ harness_references }: Referrer, { type, id }: Reference): BoundReference | undefined =>
  harness_references?.find((bound) => bound.type === type && bound.id === id);

function haveOneOwner(one: Origin, other: Origin): boolean {
  const field = one.owner_subject && other.owner_subject ? "owner_subject" : "owner_id";
  return one[field] === other[field];
}

/** Whether what an agent names has been deleted since it was added, and `current` has only taken its id. */
export function isReplaced(agent: Referrer, reference: Reference, current: Origin): boolean {
  const bound = boundIn(agent, reference);
  if (bound) return isSuccessor(current, bound);
  // Only the times are known, and an agent may have been saved ahead of what it names. That is taken to be meant if
  // the thing is its owner's own, is nobody's, or is a server that an admin has opened to everyone.
  const isOpenServer = reference.type === "mcp_server" && current.visibility === "global";
  if (isOpenServer || !(current.owner_id ?? current.owner_subject) || haveOneOwner(agent, current)) return false;
  return isSuccessor(current, { writtenAt: agent.updated_at });
}

export const REPLACED = "It was deleted, and another has taken its id. To use that one, remove it, save, and add it.";
