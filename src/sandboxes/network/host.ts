// What a sandbox's network needs from the turn that the sandbox works for.
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";

export type HeaderList = [name: string, value: string][];

/** A request as the sandbox made it, before any credential is added. */
export interface SandboxRequest {
  method: string;
  url: string;
  headers: HeaderList;
  body: Buffer;
}

/** An answer as the sandbox gets it, with secrets redacted. */
export interface SandboxAnswer {
  status: number;
  headers: HeaderList;
  /** A small body is best given whole. */
  body: Buffer | AsyncIterable<Buffer>;
}

/** It is certain that nothing of the request left the engine. Any other failure of a write leaves its outcome unknown. */
export class NotSent extends Error {}

export interface NetworkExchange {
  request: SandboxRequest;
  isWrite: boolean;
  /** Asked just before a write would be sent, with the agent's rules as they then are. */
  needsApproval(): Promise<boolean>;
  /** Aborts if the sandbox hangs up. */
  signal: AbortSignal;
  /**
   * Checks the host again, adds credentials and sends. It is given the request that was stored and approved, which in
   * a replay may differ from `request` in its timestamps. It is not called if the answer is in the record.
   */
  send(request: SandboxRequest, signal: AbortSignal): Promise<SandboxAnswer>;
}

export interface NetworkHost {
  readonly caller: Caller;
  /** The agent as the turn began on it and, if it has been edited since, as it is now. Only what both list is open. */
  agents(): Promise<Agent[]>;
  /**
   * Records the request, holds it for approval if need be, sends it at most once, and shows it in the timeline.
   * A rejection or an unknown outcome comes back as an answer that says so. Rejects if the turn has ended.
   */
  exchange(exchange: NetworkExchange): Promise<SandboxAnswer>;
  /** Tells the run of a request that was not let through. `why` names the host and the field to change. */
  refused(request: Pick<SandboxRequest, "method" | "url">, why: string): void;
}
