// Makes the workspace last from one command to the next, whichever worker runs them.
import { isHosted } from "../../domain/coding.ts";
import { rootOf, type Scope } from "../../domain/scope.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import { noteSnapshot, ownerOf, workspaceNoteOf } from "../../sandboxes/snapshots/note.ts";
import { SnapshotFailure, type WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";

/** A program's snapshot is its own. Its subagents' commands have another worker, whose folder is never saved. */
const isUnderProgram = (scope: Scope): boolean => isHosted(rootOf(scope).agent);

/** A subagent shares the conversation's workspace. It can make that last longer, and never shorter. */
export function outlastsTurn(scope: Scope): boolean {
  if (isUnderProgram(scope)) return false;
  if (scope.agent.workspace.persistence === "thread") return true;
  if (!scope.parent) return false;
  const { id, turn } = workspaceNoteOf(scope);
  return (id !== undefined && turn === undefined) || outlastsTurn(scope.parent);
}

export class LastingWorkspace {
  /** The turn of each worker's last command. */
  readonly #turns = new WeakMap<WorkerLink, string>();

  constructor(private readonly snapshots: Pick<WorkspaceSnapshots, "isAt" | "save" | "restore">) {}

  /** A worker that has the latest snapshot is left as it is, with whatever could not be saved of its last command. */
  async beforeCommand(link: WorkerLink, scope: Scope): Promise<void> {
    const { id, turn } = isUnderProgram(scope) ? {} : workspaceNoteOf(scope);
    const lasts = outlastsTurn(scope);
    const wanted = lasts || turn === scope.turnId ? id : undefined;
    const isCurrent =
      this.snapshots.isAt(link, "workspace", wanted) && (lasts || this.#turns.get(link) === scope.turnId);
    if (!isCurrent) await this.snapshots.restore(link, ownerOf(scope), "workspace", wanted, scope);
    this.#turns.set(link, scope.turnId);
  }

  /** Resolves to notes for the model. */
  async afterCommand(link: WorkerLink, scope: Scope): Promise<string[]> {
    if (isUnderProgram(scope)) return [];
    try {
      const id = await this.snapshots.save(link, ownerOf(scope), "workspace", scope);
      noteSnapshot(scope, id, outlastsTurn(scope) ? undefined : scope.turnId);
      return [];
    } catch (error) {
      if (!(error instanceof SnapshotFailure)) throw error;
      scope.warn(error.message, error.code);
      return [`${error.message}. Until it is saved, changes beside your files are lost if the sandbox is replaced`];
    }
  }
}
