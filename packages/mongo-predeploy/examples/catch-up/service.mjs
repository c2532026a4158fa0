// Stands in for the two releases of a service, on made-up data. Usage: node service.mjs seed | save | read
import { MongoClient } from "mongodb";

const client = new MongoClient(process.env.MONGODB_URI);
const db = client.db(process.env.MONGODB_DATABASE);
const studies = db.collection("studies");

const actions = {
  /** What the old release left: studies with no tallies, one or two. */
  async seed() {
    const tallies = [
      { stage: "screening", sessions: 2 },
      { stage: "extraction", sessions: 1 },
    ];
    const made = Array.from({ length: 3000 }, (_, index) => ({
      _id: index,
      projectId: index % 20,
      workloadBucket: index % 7,
      ...(index % 3 > 0 && { extraction: { tallies: tallies.slice(0, index % 3) } }),
    }));
    await studies.insertMany(made);
    await db.collection("projects").insertOne({ _id: 0, uploads: [{ status: "done" }, { status: "running" }] });
  },

  /** The new release adds four fields to each tally of a study that it saves. */
  async save() {
    const fields = ["reservations", "dirtyReservations", "allocated", "engaged"];
    const $set = Object.fromEntries(fields.map((field) => [`extraction.tallies.$[].${field}`, 0]));
    await studies.updateMany({ projectId: { $lt: 10 }, "extraction.tallies": { $exists: true } }, { $set });
  },

  /** The old release fails on a tally with a field that it does not know. */
  async read() {
    const isStrange = (tally) => Object.keys(tally).some((field) => field !== "stage" && field !== "sessions");
    const unreadable = (await studies.find().toArray()).filter((study) => study.extraction?.tallies.some(isStrange));
    console.log(`The old release cannot read ${unreadable.length} studies.`);
  },
};

await actions[process.argv[2]]();
await client.close();
