// Loaded into a replica with --import, to show that the checker notices: a journal entry now replaces one of the same
// number where it should have lost to it.
import { MongoStore } from "../../dist/store/mongodb/mongo-store.js";

const open = MongoStore.prototype.collection;
MongoStore.prototype.collection = function (name) {
  const collection = open.call(this, name);
  if (name !== "harness_journal") return collection;
  // Entries that open a run still compete, so turns are admitted as before and only the fence is gone.
  const insert = (entry) => (entry.run_id ? collection.insert(entry) : collection.put(entry).then(() => true));
  return { ...collection, insert };
};
