// Saves a coding harness's workspace, and with it its session, while the program runs.

import { z } from "zod";
import { serial } from "../../common/serial.ts";
import { HOME } from "../../harnesses/coding/descriptor.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { AwaitedText } from "../../sandboxes/protocol.ts";
import { noteSnapshot, ownerOf } from "../../sandboxes/snapshots/note.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import type { Serving } from "../programs/serving.ts";
import { noteSession, type Progress, programOf, sessionOf } from "./notes.ts";

const MARK_CHARACTERS = 40;

export interface Checkpoint {
  /** Absent if the main thread has not moved on. */
  progress?: Progress;
  /** The last thing that the session has heard or said. */
  latest?: string;
  /** Records what is true only of a workspace that has been saved. It is stored in one entry with the snapshot's id. */
  alongside?(): void;
}

export class Checkpoints {
  readonly #oneAtATime = serial();
  #read = 0;
  #awaited: string | undefined;

  /** For `lateFile`, see `lateSessionFile`. */
  constructor(
    private readonly snapshots: Pick<WorkspaceSnapshots, "save">,
    private readonly link: WorkerLink,
    private readonly sessionId: string,
    private readonly lateFile: string | undefined,
  ) {}

  /** What the session's file holds already must not pass for what it has yet to write. */
  skipWritten(): Promise<void> {
    return this.#awaitWritten("");
  }

  /** Resolves once the snapshot's id is in the journal. */
  save(serving: Serving, checkpoint: Checkpoint): Promise<void> {
    return this.#oneAtATime(() => this.#save(serving, checkpoint));
  }

  async #save({ run, scope }: Serving, { progress, latest, alongside }: Checkpoint): Promise<void> {
    // A subagent has one task and no next turn, so it leaves no workspace.
    if (!scope.parent) {
      if (latest?.trim()) await this.#awaitWritten(latest);
      const snapshot = await this.snapshots.save(this.link, ownerOf(scope), "workspace", scope);
      const before = sessionOf(scope);
      const reached = progress ?? (before?.id === this.sessionId ? before : undefined);
      noteSnapshot(scope, snapshot);
      if (reached) noteSession(scope, { ...reached, program: programOf(scope), id: this.sessionId, snapshot });
    }
    alongside?.();
    await run.writer.flush();
  }

  async #awaitWritten(latest: string): Promise<void> {
    // A request that is retried has nothing new.
    if (!this.lateFile || latest === this.#awaited) return;
    this.#awaited = latest;
    const end = [...latest.trim().slice(-MARK_CHARACTERS)].slice(latest.length > MARK_CHARACTERS ? 1 : 0).join("");
    const text = JSON.stringify(end).slice(1, -1);
    const awaited: AwaitedText = { path: `${HOME}/${this.lateFile}`, text, after: this.#read };
    this.#read = (await this.link.ask("awaitText", awaited, z.int().min(0).nullable())) ?? this.#read;
  }
}
