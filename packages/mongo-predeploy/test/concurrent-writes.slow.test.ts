// A service writes between a step's read of a document and its write.
import { Double, Long, MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { counting, describeMongo, expectEachVisitedOnce, failPoint, numbered, useMongo } from "./project.ts";

const script = (text) => ({ "0001_script": { kind: "script", module: "script.mjs" }, "script.mjs": text });

const theming = script(`
  const setting = (theme) => ({ settings }) => ({ $set: { settings: { ...settings, theme } }, $inc: { visits: 1 } });
  export const up = ({ walk }) => walk({ collection: "items", filter: { "settings.theme": null }, update: setting("dark") });
  export const down = ({ walk }) => walk({ collection: "items", filter: { "settings.theme": "dark" }, update: setting(null) });`);

const forget = { kind: "compensate", collection: "items", filter: { secret: { $exists: true } } };
const lossySteps = [
  { ...forget, update: { $unset: { secret: "" } } },
  { ...forget, delete: true },
];

for (const topology of ["replica-set", "standalone"]) {
  describeMongo(`a service that writes meanwhile on a ${topology}`, () => {
    const server = useMongo(topology);

    /** Increments `settings.hits` all through the command, and returns how often. */
    async function hitsDuring({ json, items }, line, documents) {
      let [hits, running] = [0, true];
      const hit = async () => {
        while (running) await items.updateOne({ _id: (hits++ * 7) % documents }, { $inc: { "settings.hits": 1 } });
      };
      await Promise.all([json(line).finally(() => (running = false)), hit(), hit()]);
      return hits;
    }

    /** Holds the command's first write to `items`, which comes after its read, while the service makes one. */
    async function withWriteBetween({ run, env, db, items }, line, write, exitCode = 0) {
      const service = new MongoClient(env.MONGODB_URI);
      onTestFinished(() => service.close());
      const admin = service.db("admin");
      const hold = { failCommands: ["update", "delete"], namespace: items.namespace, blockConnection: true };
      const data = { ...hold, blockTimeMS: 1000, appName: "mongo-predeploy" };
      const { count } = await admin.command({ configureFailPoint: "failCommand", mode: "off" });
      const release = await failPoint(server.mongo.client, "failCommand", data);
      const result = run(line);
      await admin.command({ waitForFailPoint: "failCommand", timesEntered: count + 1, maxTimeMS: 20_000 });
      await write(service.db(db.databaseName).collection("items"));
      await release();
      const { code, stderr } = await result;
      expect(code, stderr).toBe(exitCode);
      return stderr;
    }

    test("loses no write to a script's up or down, nor to a sweep", async () => {
      const project = server.project({
        ...theming,
        "0002_count": {
          ...counting,
          update: { $set: { done: true } },
          down: { filter: { done: true }, update: { $unset: { done: "" } } },
        },
      });
      const { items, consent } = project;
      await items.insertMany(numbered(200, () => ({ settings: { hits: 0 } })));
      let hits = await hitsDuring(project, "up", 200);
      await expectEachVisitedOnce(items, 200);
      await items.updateMany({}, { $unset: { done: "" } });
      hits += await hitsDuring(project, "sweep", 200);
      await withWriteBetween(project, `down --target 0 ${await consent(0)}`, async (service) => {
        hits += (await service.updateMany({ _id: { $lt: 3 } }, { $inc: { "settings.hits": 1 } })).modifiedCount;
      });
      expect(await items.countDocuments({ visits: 2, done: null, "settings.theme": null })).toBe(200);
      const sum = await items.aggregate([{ $group: { _id: 0, hits: { $sum: "$settings.hits" } } }]).next();
      expect(sum.hits).toBe(hits);
    });

    test("has even a slight change noticed, in a large document too", async () => {
      const project = server.project(theming);
      const { db, items } = project;
      await db.createCollection("items", { collation: { locale: "en", strength: 1 } });
      const changes = [
        ["a", "Á"],
        [1.2, 1.3],
        [5, new Long(5)],
        [
          { a: 1, b: 1 },
          { b: 1, a: 1 },
        ],
      ];
      const padding = (id) => "x".repeat(id === 3 ? 9_000_000 : 0);
      await items.insertMany(changes.map(([value], _id) => ({ _id, settings: { value, padding: padding(_id) } })));
      const values = async () => {
        const options = { raw: true, projection: { "settings.value": 1 } };
        return (await items.find({}, options).toArray()).map((bytes) => Buffer.from(bytes).toString("hex"));
      };
      let written;
      await withWriteBetween(project, "up", async (service) => {
        await service.bulkWrite(
          changes.map(([, value], _id) => ({
            updateOne: { filter: { _id }, update: { $set: { "settings.value": value } } },
          })),
        );
        written = await values();
      });
      expect(await values()).toEqual(written);
      await expectEachVisitedOnce(items, changes.length);
    });

    test.for(lossySteps)("has its write saved, and so restored, by $kind $update", async (step) => {
      const project = server.project({ "0001_lose": step });
      const { json, items, consent } = project;
      await items.insertMany(numbered(2, () => ({ secret: "old" })));
      await withWriteBetween(project, `up ${await consent()}`, async (service) => {
        await service.updateOne({ _id: 0 }, { $set: { secret: "new", hits: 1 } });
        await service.replaceOne({ _id: 1 }, { kept: true });
      });
      expect(await items.countDocuments(forget.filter)).toBe(0);
      expect((await json("restore 1 --skip-writer-check")).steps).toMatchObject([{ documents: 1 }]);
      expect(await items.find().sort({ _id: 1 }).toArray()).toEqual([
        { _id: 0, secret: "new", hits: 1 },
        { _id: 1, kept: true },
      ]);
    });

    test("does not have its write overwritten by a restore", async () => {
      const project = server.project({ "0001_lose": lossySteps[0] });
      const { json, items, consent } = project;
      await items.insertMany(numbered(2, () => ({ secret: "old" })));
      await json(`up ${await consent()}`);
      const printed = await withWriteBetween(
        project,
        "restore 1 --skip-writer-check",
        (service) => service.updateOne({ _id: 0 }, { $set: { hits: 1 } }),
        1,
      );
      expect(printed).toContain("Not restored: 0 in items: it was changed since");
      expect(await items.find().toArray()).toEqual([
        { _id: 0, hits: 1 },
        { _id: 1, secret: "old" },
      ]);
    });

    test("keeps the stored types of what a script hands back unchanged", async () => {
      const { json, items } = server.project(theming);
      const settings = { hits: new Long(5), ratio: new Double(2), list: [{ size: new Long(1) }] };
      await items.insertOne({ _id: 1, settings });
      await json("up");
      expect((await items.findOne({}, { promoteValues: false })).settings).toEqual({ ...settings, theme: "dark" });
    });

    if (topology !== "standalone") return;
    test("fails the step, naming a document that changes each time that it is read", async () => {
      const { run, items } = server.project(
        script(`export const up = ({ db, walk }) => walk({ collection: "items", filter: { copy: null }, async update({ _id, hits }) {
          if (_id === 1) await db.collection("items").updateOne({ _id }, { $inc: { hits: 1 } });
          return { $set: { copy: hits } };
        } });`),
      );
      await items.insertMany(numbered(2, () => ({ hits: 0 })));
      const { code, stderr } = await run("up");
      expect([code, stderr]).toEqual([1, expect.stringContaining("the document 1 in items was changed by another")]);
      expect(await items.find().toArray()).toEqual([
        { _id: 0, hits: 0, copy: 0 },
        { _id: 1, hits: 201 },
      ]);
    });
  });
}
