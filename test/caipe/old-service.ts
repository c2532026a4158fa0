// Writes conversations and files as CAIPE's Dynamic Agents service does, through LangGraph's checkpointer and GridFS.
import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { ExtData, encode } from "@msgpack/msgpack";
import { type Db, GridFSBucket } from "mongodb";

const USUAL = ["checkpoints_conversation", "checkpoint_writes_conversation"];
const pack = (value) => Buffer.from(encode(value));
const dataclass = (name, fields) => new ExtData(2, pack(["langgraph.types", name, fields]));

function message(type, name, fields) {
  const dumped = { type, id: randomUUID(), additional_kwargs: {}, name: null, ...fields };
  return new ExtData(5, pack([`langchain_core.messages.${type}`, name, dumped, "model_validate_json"]));
}

export const human = (content) => message("human", "HumanMessage", { content });
export const ai = (content, tool_calls = [], fields = {}) =>
  message("ai", "AIMessage", { content, tool_calls, ...fields });
export const result = (tool_call_id, text) =>
  message("tool", "ToolMessage", { tool_call_id, content: [{ type: "text", text }], status: "success" });
export const overwrite = (messages) => dataclass("Overwrite", { value: messages });
export const snapshot = (messages) => new ExtData(7, pack(messages));

let clock = 0;

/** A UUID of version 6: the time in steps of 100 ns since 1582, and then a count where LangGraph has random digits. */
function checkpointId() {
  const time = (BigInt(Date.now() + 12_219_292_800_000) * 10_000n).toString(16);
  return `${time.slice(0, 8)}-${time.slice(8, 12)}-6${time.slice(12)}-8000-${String(++clock).padStart(12, "0")}`;
}

export function oldThread(
  db: Db,
  thread_id: string,
  { collection = "", namespace = "", user = "alice@example.com" } = {},
) {
  const [checkpoints, writes] = (collection ? [collection, `${collection}_writes`] : USUAL).map((name) =>
    db.collection(name),
  );
  const place = { thread_id, checkpoint_ns: namespace, type: "msgpack" };
  let latest = null;

  const write = (channel, value, task_id: string = randomUUID(), idx = 0) =>
    writes.insertOne({
      ...place,
      checkpoint_id: latest,
      task_id,
      task_path: "~__pregel_pull",
      idx,
      channel,
      value: pack(value),
    });

  async function checkpoint(channel_values = {}) {
    const parent_checkpoint_id = latest;
    latest = checkpointId();
    const stored = { checkpoint: pack({ v: 4, channel_values }), metadata: { user_id: ["msgpack", pack(user)] } };
    await checkpoints.insertOne({ ...place, checkpoint_id: latest, parent_checkpoint_id, ...stored });
  }

  return {
    checkpoint,
    write,
    /** A step for each message, or `Overwrite` of them all. */
    async say(...values) {
      if (!latest) await checkpoint();
      for (const value of values) {
        await write("messages", value.type === 5 ? [value] : value);
        await checkpoint();
      }
    },
    /** Stops for a decision on `calls`. Gives the thread of a subagent that the stopped task would have run. */
    async ask(calls, allowed_decisions = ["approve", "edit", "reject"]) {
      const task = randomUUID();
      const value = {
        action_requests: calls.map(({ name, args }) => ({ name, args })),
        review_configs: calls.map(({ name }) => ({ action_name: name, allowed_decisions })),
      };
      await write("__interrupt__", [dataclass("Interrupt", { value, id: task })], task, -3);
      return oldThread(db, thread_id, { collection, namespace: `tools:${task}` });
    },
    /** What that service would show as pending. */
    offered: () => writes.countDocuments({ thread_id, checkpoint_id: latest, channel: "__interrupt__" }),
    stored: async () =>
      (await checkpoints.countDocuments({ thread_id })) + (await writes.countDocuments({ thread_id })),
  };
}

export async function putOldFile(db: Db, namespace: string[], key: string, content: unknown, expireAt?: Date) {
  const bucket = new GridFSBucket(db, { bucketName: "agent_files" });
  for (const { _id } of await bucket.find({ "metadata.namespace": namespace, "metadata.key": key }).toArray())
    await bucket.delete(_id);
  const upload = bucket.openUploadStream(key, { metadata: { namespace, key, ...(expireAt && { expireAt }) } });
  await pipeline(Readable.from([Buffer.from(JSON.stringify({ content, encoding: "utf-8" }))]), upload);
}
