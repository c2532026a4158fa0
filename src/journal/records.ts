// A run's record: the entry that opened it, which is updated in place to say who holds the run and how it ended.

import { EngineError } from "../common/errors.ts";
import { parseJson } from "../common/exact-json.ts";
import { digest } from "../common/hash.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { StoredTurn } from "../domain/turn.ts";
import { withPatience } from "../store/patience.ts";
import type { Collection, Store, Where } from "../store/store.ts";
import { type Entry, entryRange, JOURNAL_COLLECTION, positionOf, type RunEnd } from "./entry.ts";
import { factsOf } from "./reading.ts";

/** The `holder` of a run that waits for a replica to carry it on. */
export const PARKED = "parked";

export interface RunRecord extends Partial<RunEnd>, Pick<Entry, "retained" | "updated_at" | "override"> {
  _id: string;
  run_id: string;
  /** The id of its turn's first run, unless this is that run. */
  turn_id?: string;
  /** The turn's caller. */
  owner_subject: string;
  /** Who answered the pause that this run follows, if that was someone else. They may read and stop it too. */
  started_by?: string;
  agent_id: string;
  agent_version: number;
  /** Only `overrideOf` reads `override`, which can be large. */
  has_override?: true;
  /** Its request had a `context`, which goes with `turn`. A case that is made of it says so. */
  has_context?: true;
  conversation_id: string;
  epoch: number;
  harness_id: string;
  profile_id?: string;
  client_request_id?: string;
  /** Tells a repeat of the request from another one under the same key. */
  input_digest?: string;
  traceparent?: string;
  /** Its conversation exists for this run only. */
  throwaway?: boolean;
  /** Set on a rehearsal. */
  evaluation_id?: string;
  created_at: Date;

  /** Present until the run is settled. An index for finding live runs: the journal says who really holds the lease. */
  holder?: string;
  cancel_requested?: boolean;
  /** JSON: a `Steered` fact on its way to the holder, who stores it in the journal and then removes these two. */
  steering?: string;
  steering_id?: string;
  /** See `Entry`. Only `turnOf` reads it. */
  turn?: string;

  /** These and `status` are copied from the closing entry when the run is settled. */
  last_sequence?: number;
  last_entry?: number;
  /** It paused, and its interrupt has since been answered or abandoned. A hint for lists: the journal decides. */
  superseded?: boolean;
  /** The run that carried its turn on, by a resume or a `continue`. */
  continued_by?: string;
  /** A digest of a chat completion's messages and answer. A request that begins with those continues this conversation. */
  chat_digest?: string;
}

/** The fields that go when a run's record expires. Those that stay are needed to read the conversation's history. */
const FORGETTABLE: (keyof RunRecord)[] = [
  "owner_subject",
  "started_by",
  "cancelled_by",
  "agent_version",
  "harness_id",
  "profile_id",
  "client_request_id",
  "input_digest",
  "traceparent",
  "turn",
  "override",
  "steering",
  "chat_digest",
  "status",
  "error_code",
  "usage",
];

export interface Progress {
  lastSequence: number;
  ended?: RunEnd;
}

export function canContinue(ended: RunEnd | undefined): boolean {
  return ended?.status === "failed" || ended?.status === "cancelled";
}

export function isPartyTo({ owner_subject, started_by }: Partial<RunRecord>, subject: string): boolean {
  return owner_subject === subject || started_by === subject;
}

export const runNotFound = (): EngineError => new EngineError(404, "Run not found");

export function bindingId(key: string, epoch: number): string {
  return `binding-${digest([key, epoch])}`;
}

export class RunRecords {
  readonly #records: Collection<RunRecord>;
  readonly #entries: Collection<Entry>;

  constructor(
    store: Store,
    private readonly patienceSeconds: number,
  ) {
    this.#records = store.collection(JOURNAL_COLLECTION);
    this.#entries = store.collection(JOURNAL_COLLECTION);
  }

  /** A record is also its run's first entry. This leaves out that entry's content, which can be large. */
  find: Collection<RunRecord>["find"] = (query) =>
    this.#records.find({ without: ["facts", "events", "turn", "override", "outbox", "steering"], ...query });
  count: Collection<RunRecord>["count"] = (where) => this.#records.count(where);

  /** Retries through an outage. So a compare-and-set that won may be reported as lost, but never the reverse. */
  update(where: Where<RunRecord>, changes: Partial<RunRecord>): Promise<number> {
    return withPatience(this.patienceSeconds, () => this.#records.update(where, changes));
  }

  /** The turn of a run that is live, or that may be continued. */
  async turnOf(recordId: string): Promise<StoredTurn> {
    const [record] = await this.#records.find({ where: { _id: recordId }, fields: ["turn"] });
    return parseJson(record?.turn ?? "{}") as StoredTurn;
  }

  /** Undefined once its conversation has been cleared. */
  async overrideOf(recordId: string): Promise<JsonObject | undefined> {
    const [record] = await this.#records.find({ where: { _id: recordId }, fields: ["override"] });
    return record?.override ? (parseJson(record.override) as JsonObject) : undefined;
  }

  /** The first run's record may have expired while the turn waited. Its entry still says where the turn begins. */
  async firstOfTurn(record: RunRecord): Promise<RunRecord> {
    const [first = record] = record.turn_id ? await this.find({ where: { run_id: record.turn_id } }) : [];
    return first;
  }

  /** Undefined once its record has expired, or its conversation has been deleted. */
  async get(runId: string): Promise<RunRecord | undefined> {
    const [record] = await this.find({ where: { run_id: runId }, limit: 1 });
    return record?.owner_subject === undefined ? undefined : record;
  }

  /** Answers 404 for another user's run too, so as not to reveal that it exists. */
  async require(runId: string, subject: string): Promise<RunRecord> {
    const record = await this.get(runId);
    if (!record || !isPartyTo(record, subject)) throw runNotFound();
    return record;
  }

  /** A record learns its outcome a moment after the closing entry is stored. Until then, this reads the journal. */
  async progress(record: RunRecord): Promise<Progress> {
    const { status, error_code, usage, cancelled_by, has_output, last_sequence: lastSequence = 0 } = record;
    if (status) return { lastSequence, ended: { status, error_code, usage, cancelled_by, has_output } };
    const last = await this.lastEntry(record._id);
    return { lastSequence: last?.last ?? 0, ended: last?.ended };
  }

  /** The typed answer of a run that has one. Undefined once its conversation has been cleared. */
  async outputOf(recordId: string): Promise<unknown> {
    const { key, number } = positionOf(recordId);
    const where = { _id: entryRange(key, number), ended: { $exists: true } };
    const [closing] = await this.#entries.find({ where, sort: { _id: 1 }, limit: 1, fields: ["facts"] });
    return factsOf(closing ?? {}).find((fact) => fact.kind === "answered")?.output;
  }

  /** The entry that closed a run, or its latest. */
  async lastEntry(recordId: string): Promise<Entry | undefined> {
    const { key, number } = positionOf(recordId);
    const _id = entryRange(key, number);
    const query = { limit: 1, fields: ["last", "ended"] } as const;
    // The latest entry is read first. If no closing entry exists after that, the latest one belongs to this run.
    const [latest] = await this.#entries.find({ ...query, where: { _id }, sort: { _id: -1 } });
    const [closing] = await this.#entries.find({
      ...query,
      where: { _id, ended: { $exists: true } },
      sort: { _id: 1 },
    });
    return closing ?? latest;
  }

  /** Notes that a run no longer waits for anything, and which run carried its turn on if one did. */
  async link(recordId: string, continuedBy?: string): Promise<void> {
    await this.update(
      { _id: recordId },
      {
        superseded: true,
        waits_for: undefined,
        answer_by: undefined,
        ...(continuedBy && { continued_by: continuedBy }),
      },
    );
  }

  /** Removes these runs' owner and details, so that no request finds them. */
  async forget(where: Where<RunRecord>): Promise<void> {
    const changes = Object.fromEntries(FORGETTABLE.map((field) => [field, undefined]));
    await this.update({ ...where, run_id: { $exists: true } }, changes);
  }

  async settle(recordId: string, ended: RunEnd, lastSequence: number, lastEntry: number): Promise<void> {
    await this.update(
      { _id: recordId },
      {
        ...ended,
        last_sequence: lastSequence,
        last_entry: lastEntry,
        updated_at: new Date(),
        retained: "events",
        holder: undefined,
        steering: undefined,
        steering_id: undefined,
        ...(!canContinue(ended) && { turn: undefined }),
      },
    );
  }
}
