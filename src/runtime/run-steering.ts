import type { Steered } from "../domain/facts.ts";
import { steeringEvent } from "../domain/user-message.ts";
import type { Run } from "./run.ts";

/** Further messages wait with their senders until the model has read these. */
const MAX_UNHEARD = 20;

/** The messages that a run takes in while it works. See `Steering` for how they reach it. */
export class RunSteering {
  readonly #taken = new Set<string>();
  #isOpen = false;

  constructor(private readonly run: Run) {}

  /** Called by a loop that will read them. */
  open(): void {
    this.#isOpen = true;
  }

  /** Returns false if the run cannot take it now. Taking one twice does nothing. */
  take(fact: Steered): boolean {
    const { run } = this;
    if (this.#taken.has(fact.id) || run.plan.conversation.steered.has(fact.id)) return true;
    if (!this.#isOpen || run.stopped || run.transcript.unheard.length >= MAX_UNHEARD) return false;
    this.#taken.add(fact.id);
    run.record([fact], [steeringEvent(fact)]);
    void run.writer.flush();
    return true;
  }

  /** Puts those that wait before the top-level agent's model. None of that agent's calls may be open. */
  hear(): void {
    const { run } = this;
    if (run.transcript.unheard.length === 0) return;
    run.record([{ kind: "heard" }], [{ type: "steering.read", data: {} }]);
    void run.writer.flush();
  }

  /** Called when the agent has answered. Returns false, and stays open, if a message waits and the turn must go on. */
  close(): boolean {
    this.#isOpen = this.run.transcript.unheard.length > 0;
    return !this.#isOpen;
  }
}
