// Loaded into an engine with --import. HALT_AT maps a conversation's key to a point: 2n - 1 is before its nth write,
// and 2n after it. From that point the store never answers for it, and the process kills itself once all are there.
import { MongoStore } from "../../../dist/store/mongodb/mongo-store.js";
import { SqliteStore } from "../../../dist/store/sqlite/sqlite-store.js";

const points = JSON.parse(process.env.HALT_AT);
const keys = Object.keys(points);
const passed = new Map();
const halted = new Set();

async function pass(key) {
  const point = (passed.get(key) ?? 0) + 1;
  passed.set(key, point);
  if (point === points[key]) {
    halted.add(key);
    console.log(`halted ${key}`);
  }
  if (halted.size === keys.length) process.kill(process.pid, "SIGKILL");
  if (halted.has(key)) await new Promise(() => {});
}

/** One at a time for each conversation, so that a point lies between two writes. */
const turns = new Map();

function halting(write) {
  return (first, ...rest) => {
    const key = keys.find((candidate) => JSON.stringify(first._id ?? "").includes(candidate));
    if (!key) return write(first, ...rest);
    const result = Promise.resolve(turns.get(key)).then(async () => {
      await pass(key);
      const answer = await write(first, ...rest);
      await pass(key);
      return answer;
    });
    turns.set(key, result);
    return result;
  };
}

for (const { prototype } of [MongoStore, SqliteStore]) {
  const open = prototype.collection;
  prototype.collection = function (name) {
    const collection = { ...open.call(this, name) };
    for (const method of ["insert", "put", "update", "delete"]) collection[method] = halting(collection[method]);
    return collection;
  };
}
