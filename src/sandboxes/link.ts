// The engine's end of the connection to one worker. Whatever goes wrong with the worker becomes one failure here.

import { z } from "zod";
import { deferred } from "../common/deferred.ts";
import type { Log } from "../common/log.ts";
import { type Serial, serial } from "../common/serial.ts";
import { RunFailure } from "../domain/policy.ts";
import { breach } from "../harnesses/harness-output.ts";
import type { Settings } from "../settings/settings.ts";
import type { Channels } from "./channels.ts";
import type { EngineKey } from "./engine-key.ts";
import type { Sandbox } from "./launchers/launcher.ts";
import { CallError, Peer, ProtocolError } from "./peer.ts";
import {
  type Command,
  type Execution,
  type Exit,
  executionSchema,
  exitSchema,
  type HarnessSource,
  type Launch,
  type Lease,
  MAX_WORKER_MESSAGE_BYTES,
  type Placing,
  PROTOCOL_VERSION,
  type Proof,
  STALE_LEASE,
  WORKER_MISMATCH,
} from "./protocol.ts";
import { RemoteTurns } from "./remote-turns.ts";

/** A harness as the catalog lists it, and as a worker has to have it. */
export interface Wanted {
  id: string;
  version: string;
  source: HarnessSource;
}

const PING_MS = 1000;
/** A week. Timers cannot count much further than three. */
const LONGEST_PROGRAM_SECONDS = 604_800;

const challengeSchema = z.string().max(256);
const identitySchema = z.object({ id: z.string(), version: z.string() });

export const notReady = (cause: unknown): RunFailure =>
  new RunFailure("sandbox_not_ready", "No sandbox could be started for the harness", { cause });
const staleLease = (): RunFailure => new RunFailure(STALE_LEASE, "A later turn has taken the sandbox over");
const mismatch = (what: string): RunFailure =>
  new RunFailure(WORKER_MISMATCH, `The sandbox has another version of ${what} than the engine`);

export class WorkerLink {
  readonly turns: RemoteTurns;
  /** Resolves once the connection has closed and the sandbox has been destroyed or left. */
  readonly gone: Promise<void>;
  /** For work on the worker's one folder. */
  readonly oneAtATime: Serial = serial();

  readonly #peer: Peer;
  readonly #failure = deferred<RunFailure>();
  readonly #loads = new Map<string, Promise<void>>();
  #isGreeted = false;
  #isDismissed = false;
  #staysAlive = false;

  constructor(
    readonly sandbox: Sandbox,
    readonly settings: Settings,
    readonly log: Log,
  ) {
    this.turns = new RemoteTurns(this);
    const handlers = { ...this.turns.handlers, superseded: () => this.leave() };
    this.#peer = new Peer(sandbox.stream, handlers, MAX_WORKER_MESSAGE_BYTES);
    this.gone = this.#peer.closed
      .then((reason) => this.#bury(reason))
      .catch((error: unknown) => log.warn({ err: error }, "A sandbox was not released"));
  }

  get channels(): Channels {
    return this.#peer.channels;
  }

  get isLost(): boolean {
    return this.#peer.isClosed;
  }

  async greet(lease: Lease, key: EngineKey): Promise<void> {
    const authenticate = async (): Promise<void> => {
      const challenge = challengeSchema.parse(await this.call("hello", { protocol: PROTOCOL_VERSION }));
      const signature = key.sign({ ...lease, challenge, address: this.sandbox.stream.remoteAddress });
      await this.call("authenticate", { ...lease, signature } satisfies Proof);
    };
    await this.#whileStarting(authenticate());
    this.#isGreeted = true;
  }

  describe(module: string): Promise<unknown> {
    return this.#whileStarting(this.call("describe", { module }));
  }

  load({ id, version, source }: Wanted): Promise<void> {
    const verified = async (): Promise<void> => {
      const found = identitySchema.safeParse(await this.call("load", source)).data;
      if (found?.id !== id || found.version !== version) throw mismatch(`the harness '${id}'`);
    };
    const loading = this.#loads.get(id) ?? this.#whileStarting(verified());
    this.#loads.set(id, loading);
    return loading;
  }

  /** Rejects with a `CallError` if the worker refuses, and with a `RunFailure` if it is lost. */
  call(method: string, params?: unknown): Promise<unknown> {
    return this.#peer.call(method, params).catch(async (error: unknown) => {
      throw error instanceof CallError ? error : await this.#failure.promise;
    });
  }

  /** A call whose answer has to fit `schema` and come in time. `extraSeconds` is how long its work may take. */
  async ask<Answer>(method: string, params: unknown, schema: z.ZodType<Answer>, extraSeconds = 0): Promise<Answer> {
    const watchdog = this.watchdog(this.settings.HARNESS_ENGINE_SANDBOX_PATIENCE_SECONDS + extraSeconds);
    const { data, error } = schema.safeParse(await this.call(method, params).finally(() => clearTimeout(watchdog)));
    if (!error) return data;
    this.#peer.close(new ProtocolError("An answer does not fit the protocol", { cause: error }));
    throw await this.#failure.promise;
  }

  async place(placing: Placing): Promise<void> {
    await this.ask("place", placing, z.unknown());
  }

  writeFile(path: string, content: Buffer | string): Promise<void> {
    return this.place({ path, base64: Buffer.from(content).toString("base64") });
  }

  execute(command: Omit<Command, "limits">): Promise<Execution> {
    return this.#supervised("execute", command, executionSchema);
  }

  /** Resolves when the program has exited. The run's own time limit is what ends one that never does. */
  launch(launch: Omit<Launch, "limits">): Promise<Exit> {
    return this.#supervised("launch", launch, exitSchema);
  }

  /** The worker enforces a process's limits, so one that stops answering meanwhile is given up as hung. */
  async #supervised<Answer>(method: string, params: object, schema: z.ZodType<Answer>): Promise<Answer> {
    const pinging = setInterval(() => this.ask("ping", null, z.unknown()).catch(() => {}), PING_MS);
    const limited = { ...params, limits: this.sandbox.commandLimits };
    return this.ask(method, limited, schema, LONGEST_PROGRAM_SECONDS).finally(() => clearInterval(pinging));
  }

  notify(method: string, params: unknown): void {
    this.#peer.notify(method, params);
  }

  /** Gives the worker up as hung, unless the timer is cleared or refreshed first, or `isExcused` by then. */
  watchdog(seconds: number, isExcused = (): boolean => false): NodeJS.Timeout {
    const timer = setTimeout(() => {
      if (isExcused()) timer.refresh();
      else this.#peer.close(new RunFailure("sandbox_unresponsive", `The sandbox was silent for ${seconds} seconds`));
    }, seconds * 1000);
    return timer;
  }

  /** Destroys the sandbox. The worker is asked first, so that a replica which has just taken it over keeps it. */
  async retire(): Promise<void> {
    this.#isDismissed = true;
    await this.ask("retire", null, z.unknown()).catch(() => {});
    this.#peer.close(new Error("The sandbox was released"));
    await this.gone;
  }

  /** Disconnects, and leaves the sandbox to whichever replica serves the binding next. */
  leave(): Promise<void> {
    this.#isDismissed = true;
    this.#staysAlive = true;
    this.#peer.close(staleLease());
    return this.gone;
  }

  /** A worker that fails here is of no use. */
  async #whileStarting<Result>(work: Promise<Result>): Promise<Result> {
    const late = (): void => this.#peer.close(notReady(new Error("The worker did not answer")));
    const timer = setTimeout(late, this.settings.HARNESS_ENGINE_SANDBOX_START_SECONDS * 1000);
    try {
      return await work;
    } catch (error) {
      const code = error instanceof CallError ? error.code : undefined;
      if (code === STALE_LEASE) void this.leave();
      else if (code === WORKER_MISMATCH) this.#peer.close(mismatch("the protocol"));
      else this.#peer.close(error instanceof RunFailure ? error : notReady(error));
      await this.gone;
      throw await this.#failure.promise;
    } finally {
      clearTimeout(timer);
    }
  }

  async #bury(reason: Error): Promise<void> {
    const { outOfMemory, output } = await this.sandbox.autopsy();
    const failure = this.#explain(reason, outOfMemory);
    this.#failure.resolve(failure);
    if (!this.#isDismissed) this.log.warn({ err: failure, output }, "A worker was lost");
    await (this.#staysAlive ? this.sandbox.leave() : this.sandbox.destroy());
  }

  #explain(cause: Error, outOfMemory: boolean | undefined): RunFailure {
    if (cause instanceof RunFailure) return cause;
    if (cause instanceof ProtocolError) return breach("sent the engine a message that makes no sense", cause);
    if (outOfMemory) return new RunFailure("sandbox_limit", "The sandbox ran out of memory", { cause });
    if (!this.#isGreeted) return notReady(cause);
    return new RunFailure("sandbox_evicted", "The sandbox ended while the harness was working", { cause });
  }
}
