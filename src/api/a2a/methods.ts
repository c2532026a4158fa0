// The methods of A2A 1.0. A context is a conversation, and a task is a turn, under the id of its first run.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { digest } from "../../common/hash.ts";
import type { Caller } from "../../domain/caller.ts";
import type { RunRecord } from "../../journal/records.ts";
import { targetOf, unlessExpired } from "../../services/runs/client-turns.ts";
import type { Where } from "../../store/store.ts";
import { findRun, type ProtocolParts } from "../protocols.ts";
import { parseRequest } from "../validation.ts";
import { OUTPUT_MODES } from "./card.ts";
import { refuse } from "./errors.ts";
import { answerFrom, id, type Send, sendParams, startFrom } from "./message.ts";
import { STATES, Task } from "./task.ts";

const taskParams = z.object({ id });

const ABSENT = { $exists: false };

/** A pause that a new message has abandoned counts as cancelled. */
const IN_STATE: Record<string, Where<RunRecord>> = {
  TASK_STATE_UNSPECIFIED: {},
  [STATES.running]: { status: ABSENT },
  [STATES.paused]: { status: "paused", superseded: ABSENT },
  [STATES.completed]: { status: "completed" },
  [STATES.failed]: { status: "failed" },
  [STATES.cancelled]: { $or: [{ status: "cancelled" }, { status: "paused", superseded: true }] },
};

const listParams = z.object({
  contextId: id.optional(),
  status: z
    .enum([...Object.keys(IN_STATE), "TASK_STATE_SUBMITTED", "TASK_STATE_REJECTED", "TASK_STATE_AUTH_REQUIRED"])
    .optional(),
  pageSize: z.int().min(1).max(100).default(50),
  pageToken: z
    .string()
    .regex(/^\d{0,7}$/, "Expected a `nextPageToken`")
    .optional(),
  statusTimestampAfter: z.iso.datetime({ offset: true }).optional(),
  includeArtifacts: z.boolean().optional(),
});

/** An agent may answer with much text, and a list may hold many tasks. */
const MAX_LISTED_CHARACTERS = 4_000_000;

/** One request's work. A method that streams gives no result. */
export class Methods {
  constructor(
    private readonly parts: ProtocolParts,
    private readonly caller: Caller,
    private readonly agentId: string,
    private readonly reply: FastifyReply,
    private readonly request: { id?: unknown; method: string; params?: unknown },
  ) {}

  async call(): Promise<object | undefined> {
    const { method } = this.request;
    switch (method) {
      case "SendMessage": {
        const send = this.#params(sendParams);
        const task = await this.#read(await this.#send(send), { waits: !send.configuration?.returnImmediately });
        return { task: task.whole() };
      }
      case "SendStreamingMessage":
        return this.#stream(await this.#send(this.#params(sendParams)), { waitsForInput: false });
      case "GetTask":
        return (await this.#read(await this.#runsOf(this.#params(taskParams).id))).whole();
      case "SubscribeToTask":
        return this.#subscribe(await this.#runsOf(this.#params(taskParams).id));
      case "CancelTask":
        return this.#cancel(this.#params(taskParams).id);
      case "ListTasks":
        return this.#list(this.#params(listParams));
      case "GetExtendedAgentCard":
        return refuse("UNSUPPORTED_OPERATION", "This agent has one card");
      default:
        if (/TaskPushNotificationConfigs?$/.test(method)) noPush();
        return refuse("METHOD_NOT_FOUND", `A2A 1.0 has no method ${method}`);
    }
  }

  #params<Params>(schema: z.ZodType<Params>): Params {
    return parseRequest(schema, this.request.params ?? {}, ["body", "params"]);
  }

  async #runsOf(taskId: string): Promise<RunRecord[]> {
    const { turns } = this.parts;
    const first = await findRun(turns, this.caller, this.agentId, taskId);
    return first && !first.turn_id ? turns.runsOf(first) : refuse("TASK_NOT_FOUND", "Task not found");
  }

  /** The task's runs, up to the one that this message began. The same `messageId` again begins none. */
  async #send({ message, configuration }: Send): Promise<RunRecord[]> {
    const { runs, turns } = this.parts;
    const { caller, agentId } = this;
    if (configuration?.taskPushNotificationConfig) noPush();
    const accepted = configuration?.acceptedOutputModes ?? [];
    if (
      accepted.length > 0 &&
      !accepted.some((mode) => OUTPUT_MODES.includes(mode) || /^(text(\/\*)?|\*\/\*)$/.test(mode))
    ) {
      refuse("CONTENT_TYPE_NOT_SUPPORTED", `An agent answers in ${OUTPUT_MODES.join(" or ")}`);
    }
    const key = digest([caller.subject, agentId, message.messageId]).slice(0, 32);
    const clientRequestId = `a2a-${key}`;
    if (!message.taskId) {
      const request = { caller, agentId, conversationId: message.contextId || key, turn: {}, clientRequestId };
      return [(await runs.admit({ ...request, command: startFrom(message.parts), onConflict: "queue" })).record];
    }

    const earlier = await this.#runsOf(message.taskId);
    const latest = earlier.at(-1) as RunRecord;
    if (message.contextId && message.contextId !== latest.conversation_id) {
      refuse("INVALID_PARAMS", "The task belongs to another context");
    }
    const repeated = await turns.begunBy(caller, targetOf(latest), clientRequestId);
    if (repeated && earlier.some(({ _id }) => _id === repeated._id)) return earlier;
    const pause = (await turns.isWaiting(latest)) && (await turns.pauseOf(latest));
    if (!pause)
      refuse("UNSUPPORTED_OPERATION", "The task does not wait for input. Send the message without a `taskId`.");
    return [
      ...earlier,
      await turns.answer(caller, latest, answerFrom(message.parts, pause.asked), {}, clientRequestId),
    ];
  }

  /** The task as these runs have left it. With `waits`, once the last has ended. */
  async #read(records: readonly RunRecord[], { waits = false, after = 0 } = {}): Promise<Task> {
    const { turns } = this.parts;
    const last = records.at(-1) as RunRecord;
    const task = new Task(last);
    for (const record of records) {
      task.beginRun(record);
      await turns.read(record, task.add, { soFar: !waits, after }).catch((error) => {
        unlessExpired(error);
        task.set(record.status ?? "failed", Number(record.updated_at));
      });
    }
    if (task.state === "paused" && last.superseded && !last.continued_by)
      task.set("cancelled", Number(last.updated_at));
    return task;
  }

  async #subscribe(records: readonly RunRecord[]): Promise<undefined> {
    const { runs, turns } = this.parts;
    const latest = records.at(-1) as RunRecord;
    if ((await runs.progress(latest)).ended && !(await turns.isWaiting(latest))) {
      refuse("UNSUPPORTED_OPERATION", "The task has ended. Read it with GetTask.");
    }
    return this.#stream(records, { waitsForInput: true });
  }

  /** Streams from the start of the last run. A subscriber stays through pauses, wherever those are answered. */
  async #stream(records: readonly RunRecord[], { waitsForInput }: { waitsForInput: boolean }): Promise<undefined> {
    const { runs, turns } = this.parts;
    let record = records.at(-1) as RunRecord;
    const isPaused = waitsForInput && (await turns.isWaiting(record));
    const before = isPaused ? records : records.slice(0, -1);
    const task = before.length > 0 ? await this.#read(before) : new Task(record);
    if (!isPaused) task.beginRun(record);
    const { reply } = this;
    const write = (frames: string): void => void reply.raw.write(frames);
    await reply.server.streams.send(reply.header("x-harness-run-id", record.run_id), task.add, async (reader) => {
      write(task.beginStream(this.request.id ?? null));
      if (!isPaused) await runs.follow(record, 0, reader);
      while (waitsForInput && task.state === "paused") {
        await turns.settled(record, reader.signal);
        if (reader.signal.aborted) return;
        const { _id: pausedId } = record;
        const next = (await turns.runsOf(record)).find(({ _id }) => _id > pausedId);
        if (!next) return write(task.set("cancelled", Date.now()));
        record = next;
        write(task.beginRun(record));
        await runs.follow(record, 0, reader);
      }
    });
    return undefined;
  }

  async #cancel(taskId: string): Promise<object> {
    const latest = (await this.#runsOf(taskId)).at(-1) as RunRecord;
    if (!(await this.parts.turns.cancel(this.caller, latest))) refuse("TASK_NOT_CANCELABLE", "The task has ended");
    return (await this.#read(await this.#runsOf(taskId))).whole();
  }

  async #list(asked: z.output<typeof listParams>): Promise<object> {
    const { turns } = this.parts;
    const { contextId, status = "TASK_STATE_UNSPECIFIED", pageSize, statusTimestampAfter, includeArtifacts } = asked;
    const inState = IN_STATE[status];
    if (!inState) return { tasks: [], nextPageToken: "", pageSize, totalSize: 0 };
    const filter = {
      ...inState,
      ...(contextId && { conversation_id: contextId }),
      ...(statusTimestampAfter && { updated_at: { $gte: new Date(statusTimestampAfter) } }),
    };
    const skip = Number(asked.pageToken ?? 0);
    const { latest, total } = await turns.list(this.caller, this.agentId, filter, { skip, limit: pageSize });
    const tasks: object[] = [];
    let characters = 0;
    for (const record of latest) {
      if (characters > MAX_LISTED_CHARACTERS) break;
      // A run's last two events say how it ended.
      const task = includeArtifacts
        ? await this.#read(await turns.runsOf(record))
        : await this.#read([record], { after: Math.max((record.last_sequence ?? 0) - 2, 0) });
      const whole = task.whole(includeArtifacts ?? false);
      characters += JSON.stringify(whole).length;
      tasks.push(whole);
    }
    const next = skip + tasks.length;
    return { tasks, nextPageToken: next < total ? String(next) : "", pageSize, totalSize: total };
  }
}

function noPush(): never {
  refuse("PUSH_NOTIFICATION_NOT_SUPPORTED", "Push notifications are not sent. Use SubscribeToTask.");
}
