// The CPU of searching memories on SQLite, next to only reading them all.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MEMORIES_COLLECTION, shelfOf } from "../dist/memory/memory.js";
import { createSearch } from "../dist/memory/search.js";
import { SqliteStore } from "../dist/store/sqlite/sqlite-store.js";
import { cpuPerCall } from "./lib/cpu.mjs";

let seed = 1;
/** As in real text, a few words are common and most are rare. */
function word() {
  seed = (seed * 48_271) % 2_147_483_647;
  return `w${Math.floor(30_000 ** (seed / 2_147_483_647)).toString(36)}x`;
}
const words = (length) => Array.from({ length }, word).join(" ");

const directory = mkdtempSync(join(tmpdir(), "memory-"));
const store = new SqliteStore(directory);
const memories = store.collection(MEMORIES_COLLECTION);
const search = createSearch(memories);
const rows = [];
for (const length of [100, 10_000]) {
  const shelf = shelfOf("user", `agent-${length}`, "subject");
  const common = { ...shelf, kind: "semantic", updated_at: new Date(1) };
  const insert = (_, at) =>
    memories.insert({ ...common, _id: `${length}-${at}`, memory_key: word(), content: words(15) });
  await Promise.all(Array.from({ length }, insert));
  const searchOnce = () => search({ shelves: [shelf], kinds: ["semantic"], query: words(3), limit: 10 });
  rows.push({
    memories: length,
    "first search ms": await cpuPerCall(1, searchOnce, 0),
    "later search ms": await cpuPerCall(100, searchOnce),
    "reading all ms": await cpuPerCall(5, () => memories.find({ where: { namespace_key: shelf.namespace_key } })),
  });
}
console.table(rows);
await store.close();
rmSync(directory, { recursive: true });
