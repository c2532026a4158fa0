// How a harness comes to run outside the engine's process. `sandboxes` implements this.
import type { Scope } from "../domain/scope.ts";
import type { Harness, HarnessTurn, Message } from "./contract.ts";

export type SandboxMode = "sandbox_pod" | "sandbox_process" | "child_process";

/** What the engine knows of a turn beyond what it tells the harness. */
export interface TurnSetting {
  scope: Scope;
  /** The transcript's own messages. */
  history: readonly Message[];
}

/** One harness's way to its workers. */
export interface Placement {
  mode: SandboxMode;
  profileId: string;
  /** Its workers can reach neither the network nor the engine's files and processes. */
  isIsolated: boolean;
  maxWorkers: number;
  /** The part of the workers, from 0 to 1, that one caller may keep busy. */
  callerShare: number;
  /** Rejects if no sandbox could be had now. */
  check(): Promise<void>;
  /** Starts spare workers. */
  prepare(): void;
  drive(turn: HarnessTurn, setting: TurnSetting): Promise<void>;
}

/** Decides where each harness runs. Undefined means in the engine's process. */
export interface Placer {
  placeBuiltIn(harness: Harness): Placement | undefined;
  /** Where the program or the commands of this harness run, if its loop is in no worker. */
  placeProcesses(name: string): Placement | undefined;
  /** `name` is the module as the operator listed it, and `url` where it is. None of its code runs in the engine. */
  placeModule(name: string, url: string): Promise<{ harness: Harness; placement: Placement } | undefined>;
  /** Throws if a sandbox profile names a harness or module that is not among `known`. */
  refuseUnknownNames(known: readonly string[]): void;
  close(): Promise<void>;
}
