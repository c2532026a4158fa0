// Runs a process to its end across the runs of a turn: it goes on with one that waited, or else starts one.
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { Exit } from "../../sandboxes/protocol.ts";
import { HostedProcess, type ProcessParts, type ProcessPlan } from "./process.ts";
import type { Serving } from "./serving.ts";

/** Names the process that the turn last started. Another replica may have started one since this replica's paused. */
const STARTED_NOTE = "program.process";

interface Started {
  turnId: string;
  id: string;
  by?: string;
}

export class Processes {
  /** A worker runs one process at a time. */
  readonly #latest = new WeakMap<WorkerLink, HostedProcess>();

  constructor(private readonly parts: ProcessParts) {}

  /** The process of `by` that has waited in this worker through the turn's pause. */
  waiting(link: WorkerLink, serving: Serving, by: string | undefined): HostedProcess | undefined {
    const process = this.running(link, serving);
    return process?.plan.by === by && serving.run.plan.begins === "resume" ? process : undefined;
  }

  /** The process that the conversation last started, if it still runs in this worker. */
  running(link: WorkerLink, { scope }: Serving): HostedProcess | undefined {
    const process = this.#latest.get(link);
    const started = scope.notes.get(STARTED_NOTE) as Started | undefined;
    return process && started?.id === process.id && !process.isStopped ? process : undefined;
  }

  start(link: WorkerLink, serving: Serving, plan: ProcessPlan): HostedProcess {
    const { scope, run } = serving;
    run.checkpoint();
    const process = new HostedProcess(this.parts, link, serving, plan);
    this.#latest.set(link, process);
    scope.notes.set(STARTED_NOTE, { turnId: scope.turnId, id: process.id, by: plan.by } satisfies Started);
    return process;
  }

  /** `prepare` readies the worker for each start. It is told whether the turn has started such a process before. */
  async run(
    link: WorkerLink,
    serving: Serving,
    by: string | undefined,
    prepare: (isAgain: boolean) => Promise<Omit<ProcessPlan, "by">>,
  ): Promise<{ exit: Exit; process: HostedProcess }> {
    const { scope } = serving;
    for (let process = this.waiting(link, serving, by); ; process = undefined) {
      if (!process) {
        this.stop(link);
        const before = scope.notes.get(STARTED_NOTE) as Started | undefined;
        const plan = await prepare(before?.turnId === scope.turnId && before.by === by);
        process = this.start(link, serving, { ...plan, by });
      }
      const exit = await process.attend(serving);
      if (exit) return { exit, process };
    }
  }

  /** Stops whatever an earlier turn left waiting in this worker. */
  stop(link: WorkerLink): void {
    this.#latest.get(link)?.stop();
  }
}
