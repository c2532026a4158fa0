// What the journal says of a coding harness's session, which itself is in the workspace's snapshot.
import type { Scope } from "../../domain/scope.ts";
import { workspaceNoteOf } from "../../sandboxes/snapshots/note.ts";

const SESSION_NOTE = "coding.session";
const UNANSWERED_NOTE = "coding.unanswered";

/** The `by` of a coding harness's records. */
export const HARNESS = "harness";

/** How far a session has come. */
export interface Progress {
  /** How many of the transcript's messages it has been told, counted from the very first. */
  messages: number;
  turnId: string;
  /** It has the outcome of so many of that turn's records. */
  records: number;
  /** It has so many characters of its answer to the last of those messages. */
  said: number;
}

export interface SessionNote extends Progress {
  /** The harness and profile whose session it is. */
  program: string;
  id: string;
  snapshot: string;
  /** The conversation has moved to a harness that the engine drives, and its user has been told. */
  isLeft?: boolean;
}

/** A call that the program was given, and whose result no snapshot holds. */
export interface Unanswered {
  name: string;
  /** As JSON, cut short. */
  args: string;
}

export const programOf = ({ agent: { harness } }: Scope): string => `${harness.id} ${harness.profile_id ?? ""}`.trim();

/**
 * Undefined unless the workspace is as the session left it. A branch takes the note back and not the workspace, whose
 * session has then heard what the branch leaves out.
 */
export function sessionOf(scope: Scope): SessionNote | undefined {
  const note = scope.notes.get(SESSION_NOTE) as SessionNote | undefined;
  return note?.program === programOf(scope) && note.snapshot === workspaceNoteOf(scope).id ? note : undefined;
}

export function noteSession(scope: Scope, note: SessionNote): void {
  scope.notes.set(SESSION_NOTE, note);
}

/** For a turn on any other kind of harness. */
export function warnOfLeftSession(scope: Scope): void {
  const note = scope.notes.get(SESSION_NOTE) as SessionNote | undefined;
  if (!note || note.isLeft) return;
  noteSession(scope, { ...note, isLeft: true });
  const files =
    scope.agent.workspace.persistence === "thread"
      ? "`execute` has the same workspace."
      : "Its commands get that workspace only with `workspace.persistence: thread`.";
  scope.warn(
    `The conversation has left a coding harness. It keeps the messages, but not the calls and results. ${files}`,
  );
}

export function unansweredIn(scope: Scope): Unanswered[] {
  return (scope.notes.get(UNANSWERED_NOTE) as Unanswered[] | undefined) ?? [];
}

export function noteUnanswered(scope: Scope, calls: Unanswered[]): void {
  if (calls.length > 0 || unansweredIn(scope).length > 0) scope.notes.set(UNANSWERED_NOTE, calls);
}
