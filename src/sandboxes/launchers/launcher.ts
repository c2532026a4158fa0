import type { Socket } from "node:net";
import type { SandboxMode } from "../../harnesses/placement.ts";
import type { SandboxProfile } from "../../settings/sandboxes.ts";
import type { EngineKey } from "../engine-key.ts";
import type { CommandLimits } from "../protocol.ts";

/** A place where one worker runs, and the connection to it. */
export interface Sandbox {
  stream: Socket;
  startedAt: number;
  /** It was there before this launch, and may have died since. */
  isInherited: boolean;
  /** Those that the worker has to enforce, because nothing around it does. */
  commandLimits: CommandLimits;
  /** What is known of why the connection closed. `output` is only for the log. */
  autopsy(): Promise<{ outOfMemory?: boolean; output?: string }>;
  /** Ends the worker and all that it started. */
  destroy(): Promise<void>;
  /** Lets go of it. One that another replica could take over stays. */
  leave(): Promise<void>;
}

/** Folders of this machine, which a worker has as a program's folder and as the code in that. Pods take none. */
export interface Mounts {
  program?: string;
  code?: string;
  isWritable?: boolean;
  /** `program` is made for the worker, and goes with it. */
  isTemporary?: boolean;
}

export interface Launcher {
  readonly mode: SandboxMode;
  readonly defaultMaxWorkers: number;
  /** Its workers are given the public half, and serve only whoever signs with it. */
  readonly key: EngineKey;
  /** A worker can be started before its binding is known. */
  readonly takesSpares: boolean;
  /** Rejects if no sandbox of this profile could be had now. */
  check(profile: SandboxProfile): Promise<void>;
  /** `name` is opaque, and the same on every replica for one binding. */
  launch(profile: SandboxProfile, name: string, mounts: Mounts): Promise<Sandbox>;
  close?(): Promise<void>;
}
