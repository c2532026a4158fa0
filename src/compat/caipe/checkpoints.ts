// The two collections in which Dynamic Agents kept conversations, through LangGraph's MongoDB checkpointer.
import { z } from "zod";
import { DECISIONS } from "../../domain/agent.ts";
import type { Collection, Store } from "../../store/store.ts";
import { foldMessages, type OldMessage } from "./messages.ts";
import { Presence } from "./presence.ts";
import { deserialize, fieldsOf } from "./python-values.ts";

const PAGE = 100;
const INTERRUPT = "__interrupt__";
const RESUME = "__resume__";
/** A task with a write on this channel counts as finished, with nothing to follow it. */
const NO_WRITES = "__no_writes__";

interface Placed {
  _id: string;
  thread_id: string;
  /** Empty for the top-level agent. */
  checkpoint_ns: string;
  /** Sorts by time. */
  checkpoint_id: string;
  type: string;
}

interface Checkpoint extends Placed {
  parent_checkpoint_id: string | null;
  checkpoint: Uint8Array;
  metadata?: { user_id?: [type: string, bytes: Uint8Array] };
}

/** What one task did after a checkpoint. */
interface Write extends Placed {
  task_id: string;
  task_path?: string;
  idx: number;
  channel: string;
  value: Uint8Array;
}

const questionSchema = z.object({
  value: z.object({
    action_requests: z.array(z.object({ name: z.string(), args: z.record(z.string(), z.unknown()) })),
    review_configs: z.array(z.object({ action_name: z.string(), allowed_decisions: z.array(z.string()) })),
  }),
});

export interface Question {
  /** Of the checkpoint at which it was asked. */
  id: string;
  calls: { name: string; args: object; allowed: (typeof DECISIONS)[number][] }[];
}

/** One agent's part of a conversation, as its last checkpoint has it. */
export interface Thread {
  messages: OldMessage[];
  /** What this agent waits for a person to decide. */
  question?: Question;
  /** Subagents that stopped for a question. */
  delegates: Thread[];
}

function readQuestion({ checkpoint_id: id, type, value: bytes }: Write): Question | undefined {
  const [interrupt] = [deserialize({ type, bytes })].flat();
  const asked = questionSchema.safeParse(fieldsOf(interrupt)).data?.value;
  const calls = asked?.action_requests.map((call) => {
    const offered = asked.review_configs.find(({ action_name }) => action_name === call.name)?.allowed_decisions;
    return { ...call, allowed: DECISIONS.filter((decision) => offered?.includes(decision) ?? true) };
  });
  return calls && { id, calls };
}

function inOrder(writes: Write[]): Write[] {
  const place = ({ checkpoint_id, task_path = "", task_id }: Write): string =>
    `${checkpoint_id} ${task_path} ${task_id}`;
  return writes.sort((one, other) =>
    place(one) === place(other) ? one.idx - other.idx : place(one) < place(other) ? -1 : 1,
  );
}

/** From 15 October 1582, where the time in a UUID begins, to 1970. */
const UUID_EPOCH_MILLISECONDS = 12_219_292_800_000;

/** When a checkpoint was written, in Unix milliseconds. Its id is a UUID of version 6, which begins with that time. */
export function timeOf(checkpointId: string): number | undefined {
  const [, ...parts] = /^([\da-f]{8})-([\da-f]{4})-6([\da-f]{3})-/.exec(checkpointId) ?? [];
  return parts.length > 0 ? Number(BigInt(`0x${parts.join("")}`) / 10_000n) - UUID_EPOCH_MILLISECONDS : undefined;
}

export class Checkpoints {
  readonly #checkpoints: Collection<Checkpoint>;
  readonly #writes: Collection<Write>;
  readonly #presence: Presence;

  constructor(
    store: Store,
    readonly name: string,
    writesName: string,
  ) {
    this.#checkpoints = store.collection(name);
    this.#writes = store.collection(writesName);
    this.#presence = new Presence(store.collection(name), "checkpoint_id");
  }

  /** The id of a conversation's latest checkpoint, its subagents' included. */
  async latest(thread_id: string): Promise<string | undefined> {
    if (!(await this.#presence.check())) return undefined;
    const query = { where: { thread_id }, sort: { checkpoint_id: -1 }, limit: 1, fields: ["checkpoint_id"] } as const;
    return (await this.#checkpoints.find(query))[0]?.checkpoint_id;
  }

  async has(thread_id: string, checkpoint_id: string): Promise<boolean> {
    return (await this.#checkpoints.count({ thread_id, checkpoint_id })) > 0;
  }

  /** The email of the user who began a conversation. */
  async author(thread_id: string): Promise<string | undefined> {
    const where = { thread_id, checkpoint_ns: "" };
    const [first] = await this.#checkpoints.find({ where, sort: { checkpoint_id: 1 }, limit: 1, fields: ["metadata"] });
    const [type, bytes] = first?.metadata?.user_id ?? [];
    return type === "msgpack" && bytes ? String(deserialize({ type, bytes })).toLowerCase() : undefined;
  }

  async read(thread_id: string, checkpoint_ns = ""): Promise<Thread | undefined> {
    const { ids, snapshot } = await this.#lineage(thread_id, checkpoint_ns);
    if (ids.length === 0) return undefined;
    const where = {
      thread_id,
      checkpoint_ns,
      checkpoint_id: { $in: ids },
      channel: { $in: ["messages", INTERRUPT, RESUME] },
    };
    const writes = inOrder(await this.#writes.find({ where }));
    const said = writes.filter(({ channel }) => channel === "messages");
    const messages = foldMessages([snapshot, ...said.map(({ type, value }) => deserialize({ type, bytes: value }))]);
    const thread: Thread = { messages, delegates: [] };

    const pending = writes.filter(({ checkpoint_id }) => checkpoint_id === ids[0]);
    const isAnswered = pending.some(({ channel }) => channel === RESUME);
    for (const write of pending.filter(({ channel }) => channel === INTERRUPT)) {
      // A subagent's question is repeated at each level above it, but only its own level knows if it is still open.
      const delegate = await this.read(thread_id, `${checkpoint_ns && `${checkpoint_ns}|`}tools:${write.task_id}`);
      if (delegate) thread.delegates.push(delegate);
      else if (!isAnswered) thread.question ??= readQuestion(write);
    }
    return thread;
  }

  /** Dynamic Agents then neither offers the question nor acts on an answer to it. The question itself stays. */
  async withdrawQuestions(thread_id: string): Promise<void> {
    await this.#writes.update({ thread_id, channel: INTERRUPT }, { channel: NO_WRITES });
  }

  async erase(thread_id: string): Promise<{ checkpoints: number; writes: number }> {
    if (!(await this.#presence.check())) return { checkpoints: 0, writes: 0 };
    // In this order, so that after a failure the checkpoints still lead to what is left.
    const writes = await this.#writes.delete({ thread_id });
    return { writes, checkpoints: await this.#checkpoints.delete({ thread_id }) };
  }

  /** The latest checkpoint and its ancestors, back to one that holds all the messages before it, if any does. */
  async #lineage(thread_id: string, checkpoint_ns: string): Promise<{ ids: string[]; snapshot?: unknown }> {
    const ids: string[] = [];
    let wanted: string | null | undefined;
    // Early releases stored all messages in every checkpoint, so the first page is that one alone.
    for (let limit = 1; wanted !== null; limit = PAGE) {
      const where = { thread_id, checkpoint_ns, ...(wanted && { checkpoint_id: { $lte: wanted } }) };
      const page = await this.#checkpoints.find({ where, sort: { checkpoint_id: -1 }, limit, without: ["metadata"] });
      if (!page[0] || (wanted && page[0].checkpoint_id !== wanted)) break;
      for (const { checkpoint_id, parent_checkpoint_id, type, checkpoint } of page) {
        if (wanted !== undefined && checkpoint_id !== wanted) continue;
        ids.push(checkpoint_id);
        const { channel_values } = deserialize({ type, bytes: checkpoint }) as {
          channel_values: { messages?: unknown };
        };
        if (channel_values.messages) return { ids, snapshot: channel_values.messages };
        wanted = parent_checkpoint_id ?? null;
      }
    }
    return { ids };
  }
}
