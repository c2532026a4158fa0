// What one run of one agent gives the processes that work for it: the record, and a way through the broker.

import { randomUUID } from "node:crypto";
import type { ToolCall, ToolResult } from "../../domain/messages.ts";
import { type Policy, RunFailure } from "../../domain/policy.ts";
import type { Scope } from "../../domain/scope.ts";
import type { DirectCall, ProcessRecord } from "../../domain/thread.ts";
import type { ToolOutline } from "../../domain/tool.ts";
import { closingResult, type OpenCall, resultFact } from "../../domain/transcript.ts";
import { Broker, type BrokerParts, completedEvent } from "../broker.ts";
import type { Equipment } from "../equipment.ts";
import { requireBounded } from "../limits.ts";
import type { Run } from "../run.ts";
import { Output } from "./output.ts";
import { callIdsOf, type ExchangeRecord } from "./record.ts";

/** The record is in memory while its turn lasts. */
const MAX_RECORD_CHARACTERS = 64_000_000;
const MAX_RECORDS = 20_000;

const NO_RESULT: ToolResult = { text: "The program gave its model no result for this call." };

export interface ServingParts extends BrokerParts {
  equipment: Equipment;
  /** Those of the agent's policies that only observe, and so suit a model call that the engine did not make. */
  instruments: readonly Policy[];
}

export class Serving {
  readonly run: Run;
  readonly scope: Scope;
  readonly equipment: Equipment;
  readonly instruments: readonly Policy[];
  readonly output: Output;
  /** By the id of its first call. A request and its retry share one. */
  readonly #settling = new Map<string, Promise<void>>();

  constructor(private readonly parts: ServingParts) {
    ({ run: this.run, scope: this.scope, equipment: this.equipment, instruments: this.instruments } = parts);
    this.output = new Output(parts.run, parts.scope);
  }

  /** In characters. */
  get recordSize(): number {
    return this.#record?.size ?? 0;
  }

  /**
   * What `by` has asked for in this turn. A call that a crash or a cancel kept from starting is as good as never made,
   * and so is one that was cut off and only reads.
   */
  records(by: string | undefined): ExchangeRecord[] {
    const wasDropped = (record: ExchangeRecord): boolean =>
      callIdsOf(record).some((id) => {
        const outcome = this.call(id).result?.outcome;
        return outcome === "abandoned" || (outcome === "unknown" && record.wire === "call" && record.readOnly);
      });
    return this.allRecords().filter((record) => record.by === by && !wasDropped(record));
  }

  /** In the order of their ids, which count from 0. */
  allRecords(): ExchangeRecord[] {
    return [...(this.#record?.requests.values() ?? [])] as ExchangeRecord[];
  }

  /** As it stands now, with all that has been added to it. */
  latest<Kept extends ExchangeRecord>({ id }: Kept): Kept {
    return this.#record?.requests.get(id) as Kept;
  }

  keep<Kept extends ExchangeRecord>(fields: Omit<Kept, "id">): Kept {
    const id = this.#record?.requests.size ?? 0;
    if (id >= MAX_RECORDS || this.recordSize > MAX_RECORD_CHARACTERS) {
      const limits = `${MAX_RECORDS} requests, or ${MAX_RECORD_CHARACTERS} characters of their answers`;
      throw new RunFailure("run_limit_exceeded", `The turn reached its limit of ${limits}`);
    }
    const kept = { ...fields, id } as Kept;
    this.amend(kept, kept);
    return kept;
  }

  amend<Kept extends ExchangeRecord>({ id }: Kept, fields: Partial<Kept>): void {
    this.run.record([{ kind: "recorded", id, fields, ...this.#where }]);
  }

  call(id: string): DirectCall {
    return this.#record?.calls.get(id) as DirectCall;
  }

  /** Records calls that no message holds, and gives the ids that they have in the conversation. */
  open(calls: readonly (Omit<ToolCall, "id"> & { id?: string })[], within?: Scope["namespace"]): string[] {
    const named = calls.map((call) => ({ ...call, id: call.id ?? `call_${randomUUID().slice(0, 13)}` }));
    const unique = this.run.transcript.withUniqueIds(named);
    requireBounded(unique);
    // What was printed before a call stands before it in the history.
    this.output.record();
    this.run.record(unique.map((call) => ({ kind: "called", call, ...this.#where, ...(within && { within }) })));
    return unique.map(({ id }) => id);
  }

  /** Records the result of a call that the broker has not run. */
  close(open: OpenCall, result: ToolResult): void {
    this.run.record([resultFact(open, result)], [completedEvent(open, result)]);
  }

  /** As the turn ends. A program need not tell its model how a call went, as with one that carries a typed answer. */
  closeRemaining(): void {
    for (const open of this.run.transcript.openCalls(this.scope.namespace)) {
      this.close(open, open.started ? NO_RESULT : closingResult(open));
    }
  }

  /**
   * Takes calls through the limits and the gates to their results, from wherever they stand. `tools` is for calls that
   * are not to the agent's own tools.
   */
  settle(ids: readonly string[], isNew: boolean, tools?: readonly ToolOutline[]): Promise<void> {
    const [first] = ids;
    if (first === undefined) return Promise.resolve();
    const settling = this.#settling.get(first) ?? this.#settle(ids, isNew, tools);
    this.#settling.set(first, settling);
    return settling;
  }

  async #settle(ids: readonly string[], isNew: boolean, given: readonly ToolOutline[] | undefined): Promise<void> {
    const tools = given && new Map(given.map((tool) => [tool.name, tool]));
    const broker = new Broker({ ...this.parts, direct: { ids: new Set(ids), tools } });
    await (isNew ? broker.begin() : broker.carryOn(this.run.plan.begins === "resume"));
    await broker.finished();
  }

  get #record(): ProcessRecord | undefined {
    return this.run.transcript.thread(this.scope.namespace).record;
  }

  get #where(): { namespace?: Scope["namespace"] } {
    return this.scope.parent ? { namespace: this.scope.namespace } : {};
  }
}
