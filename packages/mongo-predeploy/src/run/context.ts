import type { ExpectedBinding } from "../state/binding.ts";
import type { Hello } from "../state/cluster.ts";
import type { Lease } from "../state/lease.ts";
import type { Actor, DatabaseOptions, Store } from "../state/store.ts";

export interface FolderOptions extends DatabaseOptions {
  /** The folder of migration files. */
  dir: string;
}

export interface Progress {
  id: string;
  phase: string;
  /** Missing where the server does not tell. */
  done?: number;
  total?: number;
}

export interface RunOptions extends FolderOptions {
  /** Who or what is running, for the history. */
  actor?: string;
  /** How long a dead runner keeps the others waiting. The default is 120. */
  leaseSeconds?: number;
  /** How long to wait for another runner. The default is 3600. */
  leaseWaitSeconds?: number;
  /** The most documents in a batch. By default batches start at 500 and adapt. */
  batchSize?: number;
  /** The token that `plan` gave for a run with a lossy step. */
  confirm?: string;
  /** How long a lossy step waits for the writers to leave. The default is 300. */
  writerWaitSeconds?: number;
  skipWriterCheck?: boolean;
  binding?: ExpectedBinding;
  /** Stops the run after the current batch, and gives the lease back. */
  signal?: AbortSignal;
  log?: (message: string) => void;
  onProgress?: (progress: Progress) => void;
}

/** What the steps of one run share. */
export interface Run extends Omit<RunOptions, keyof FolderOptions> {
  store: Store;
  server: Hello;
  lease: Lease;
  by: Actor;
  signal: AbortSignal;
  log: (message: string) => void;
  onProgress: (progress: Progress) => void;
}

/** Stops waiting for work that cannot itself be stopped. */
export function untilAborted<Result>(signal: AbortSignal, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
    if (signal.aborted) abort();
  });
}
