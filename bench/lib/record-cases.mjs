// What users do with what turns have left behind, at a small size and a large one.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

/** @type {(user: object) => import("./feature-user.mjs").Case[]} */
export function recordCases({ send, post, says, start, follow, withTools, withHistory }) {
  const read = async (path) => JSON.parse(await send("GET", path)).data;

  /** `work` gets a conversation of so many turns, and its path. */
  const onHistory = (name, work) => ({
    name: `${name}: earlier turns`,
    sizes: [10, 1000],
    async prepare(turns) {
      const conversation = await withHistory(turns);
      const path = `/api/chat/conversations/${conversation.conversation_id}`;
      const latest = (await read(`${path}/history`)).turns.at(-1);
      return () => work({ conversation, path, latest });
    },
  });

  const toolTurns = new Map();
  /** `work` gets a turn of so many tool calls. */
  const onToolTurn = (name, work) => ({
    name: `${name}: tool calls`,
    sizes: [3, 150],
    async prepare(toolCalls) {
      if (!toolTurns.has(toolCalls)) {
        const target = { ...(await withTools(1)), conversation_id: randomUUID() };
        const check = says(20, { toolCalls });
        const runId = await start(target);
        check(await follow(runId));
        toolTurns.set(toolCalls, { ...target, runId, toolCalls });
      }
      return () => work(toolTurns.get(toolCalls));
    },
  });

  return [
    onHistory("The latest page of history", async ({ path }) => {
      assert((await read(`${path}/history`)).turns.length >= 10);
    }),
    {
      ...onHistory("Search for a phrase that is not there", async () => {
        assert.deepEqual((await read("/api/chat/search?q=never+said")).items, []);
      }),
      // A search reads all of the caller's conversations, so the small one cannot be timed alone.
      sizes: [1000],
    },
    onHistory("Fork", async ({ path }) => {
      assert(JSON.parse(await post(`${path}/fork`, {})).data.conversation._id);
    }),
    onHistory("Regenerate the last answer", async ({ conversation, latest }) => {
      says(20)(await follow(await start({ ...conversation, message: undefined, regenerate: latest.id })));
    }),
    onToolTurn("A run's timeline", async ({ runId, toolCalls }) => {
      const timeline = await send("GET", `/api/harness-engine/runs/${runId}/timeline`);
      assert(timeline.split("_lookup").length > toolCalls);
    }),
    onToolTurn("A case from a turn", async ({ runId }) => {
      assert((await post("/api/cases/from-run", { run_id: runId, name: randomUUID() })).includes("_lookup"));
    }),
    onToolTurn("A turn's audit rows", async ({ conversation_id, toolCalls }) => {
      const { items } = await read(`/api/v1/audit?conversation_id=${conversation_id}&action=tool&limit=500`);
      assert.equal(items.length, toolCalls);
    }),
  ];
}
