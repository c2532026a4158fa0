// What a conversation's journal says of its workspace: one note of the top-level agent.
import { digest } from "../../common/hash.ts";
import { rootOf, type Scope } from "../../domain/scope.ts";
import type { Owner } from "./store.ts";

export const WORKSPACE_NOTE = "workspace";

export interface WorkspaceNote {
  /** The current snapshot. */
  id?: string;
  /** The turn that the snapshot ends with. Absent if it lasts as long as the conversation. */
  turn?: string;
  /** Digests of the subjects of those who have written to the workspace. Two are enough to know that it is shared. */
  writers: string[];
}

const writerOf = ({ caller }: Scope): string => digest([caller.subject], "base64url");

export const ownerOf = ({ conversationKey, lease }: Scope): Owner => ({
  conversation: conversationKey,
  epoch: lease.epoch,
});

export function workspaceNoteOf(scope: Scope): WorkspaceNote {
  return (rootOf(scope).notes.get(WORKSPACE_NOTE) as WorkspaceNote | undefined) ?? { writers: [] };
}

function withWriter(writers: string[], scope: Scope): string[] {
  return writers.length >= 2 || writers.includes(writerOf(scope)) ? writers : [...writers, writerOf(scope)];
}

/** Makes `id` the conversation's current snapshot, and the caller one of its writers, unless it is current already. */
export function noteSnapshot(scope: Scope, id: string, turn?: string): void {
  const note = workspaceNoteOf(scope);
  if (note.id === id && note.turn === turn) return;
  const writers = note.id === id ? note.writers : withWriter(note.writers, scope);
  rootOf(scope).notes.set(WORKSPACE_NOTE, { id, turn, writers } satisfies WorkspaceNote);
}

/** For a write that reaches the workspace by another way than a snapshot, as one of the agent's files does. */
export function noteWriter(scope: Scope): void {
  const note = workspaceNoteOf(scope);
  const writers = withWriter(note.writers, scope);
  if (writers !== note.writers) rootOf(scope).notes.set(WORKSPACE_NOTE, { ...note, writers });
}

/** What someone else has left in the workspace may run in this caller's turn, so it must not get their credentials. */
export function isWrittenByOthers(scope: Scope): boolean {
  return workspaceNoteOf(scope).writers.some((writer) => writer !== writerOf(scope));
}
