// One command of `execute`, with its network. It can outlive a pause, and is then served by the next run.
import { randomUUID } from "node:crypto";
import type { Attachments } from "../../attachments/attachments.ts";
import { abortable } from "../../common/abortable.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { OpenNetwork, SandboxNetwork } from "../../sandboxes/network/network.ts";
import type { Execution } from "../../sandboxes/protocol.ts";
import type { CommandJob } from "../../tools/shell/runner.ts";
import { Suspended } from "../run.ts";
import { Bridge } from "./bridge.ts";
import { NetworkWire } from "./network-wire.ts";
import { Replay } from "./replay.ts";
import type { Serving } from "./serving.ts";

export interface CommandParts {
  attachments: Attachments;
  network: Pick<SandboxNetwork, "open" | "egress">;
}

export class RunningCommand {
  /** A command is never started again, so one that hangs up on a request just goes on. */
  readonly #bridge = new Bridge<Serving>(() => {});
  readonly #wire: NetworkWire;
  readonly #network: OpenNetwork;
  readonly #ended: Promise<Execution>;
  #remainingMs: number;
  #isOverdue = false;

  constructor(
    parts: CommandParts,
    private readonly link: WorkerLink,
    { scope }: Serving,
    readonly callId: string,
    { command, seconds }: CommandJob,
  ) {
    this.#remainingMs = seconds * 1000;
    const wires = { bridge: this.#bridge, replay: new Replay([]), by: callId };
    this.#wire = new NetworkWire(wires, parts.attachments, scope, false);
    this.#network = parts.network.open(link, randomUUID(), scope.agent, this.#wire);
    this.#ended = this.#network.grant().then((network) => link.execute({ command, network }));
  }

  /** Why requests of its were refused. */
  get refusals(): ReadonlySet<string> {
    return this.#wire.refusals;
  }

  /** Serves it until it has ended. If the run pauses or parks, this rejects with `Suspended` and leaves it waiting. */
  async attend(serving: Serving): Promise<Execution> {
    const began = performance.now();
    const timer = setTimeout(() => {
      this.#isOverdue = true;
      void this.#kill();
    }, this.#remainingMs);
    try {
      const execution = await abortable(this.#bridge.attend(serving, this.#ended), serving.scope.signal);
      this.#disconnect();
      return this.#isOverdue && execution.exitCode === null ? { ...execution, stoppedAt: "seconds" } : execution;
    } catch (error) {
      if (!(error instanceof Suspended)) await this.stop();
      throw error;
    } finally {
      clearTimeout(timer);
      this.#remainingMs -= performance.now() - began;
    }
  }

  /** Resolves once it can write no more. */
  async stop(): Promise<void> {
    await this.#kill();
    this.#disconnect();
  }

  #disconnect(): void {
    this.#bridge.close();
    this.#network.close();
  }

  async #kill(): Promise<void> {
    const { link } = this;
    // A command that has not been sent yet would miss the interrupt.
    await this.#network.grant().catch(() => {});
    const watchdog = link.watchdog(link.settings.HARNESS_ENGINE_SANDBOX_PATIENCE_SECONDS);
    link.notify("interrupt", null);
    await this.#ended.catch(() => {});
    clearTimeout(watchdog);
  }
}
