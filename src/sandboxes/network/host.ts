// What a sandbox's network needs from the turn that the sandbox works for.
import type { Hold } from "../../common/byte-budget.ts";
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";

/** Names are in lower case. */
export type HeaderList = [name: string, value: string][];

/** A request as the sandbox made it, before any credential is added. */
export interface SandboxRequest {
  method: string;
  /** Its path is as it was written, dot segments included. */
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
  /** Its body may be emptied once it is stored, so that a wait for approval takes no memory. */
  request: SandboxRequest;
  isWrite: boolean;
  /** The room in memory for the request's body, and then for the answer's. */
  hold: Hold;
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

export interface NetworkRules {
  /** If it has been edited during the turn, it has only the hosts that both versions list. */
  agent: Agent;
  /** Someone other than the caller has written to the workspace. */
  isShared: boolean;
}

export interface NetworkHost {
  readonly caller: Caller;
  /** As they are now. Rejects if the turn has ended. */
  rules(): Promise<NetworkRules>;
  /**
   * Records the request, holds it for approval if need be, sends it at most once, and shows it in the timeline.
   * A rejection or an unknown outcome comes back as an answer that says so. Rejects if the turn has ended.
   */
  exchange(exchange: NetworkExchange): Promise<SandboxAnswer>;
  /** Tells the run of a request that was not let through. `why` names the host and the field to change. */
  refused(request: Pick<SandboxRequest, "method" | "url">, why: string): void;
}

export const headerOf = ({ headers }: { headers: HeaderList }, wanted: string): string | undefined =>
  headers.find(([name]) => name === wanted)?.[1];

/** `new URL` would resolve dot segments and escape characters, and so change what is sent. */
export function splitUrl(url: string): { origin: string; path: string } {
  const at = url.indexOf("/", "https://".length);
  return { origin: url.slice(0, at), path: url.slice(at) };
}

/** From the engine, not from the host. OpenAI's and Anthropic's clients, and those made like them, heed the header. */
export function ownAnswer(status: number, text: string): SandboxAnswer {
  const headers = { "content-type": "text/plain; charset=utf-8", "x-should-retry": "false" };
  return { status, headers: Object.entries(headers), body: Buffer.from(`${text}\n`) };
}
