// Steps with `unusedSince`, which remove something while newer releases serve.
import { Long } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { createSchemaGate, registerWriter } from "../src/index.ts";
import { describeMongo, folder, index, numbered, useMongo } from "./project.ts";

const earlier = { "0001_a": index("a", { a: 1 }), "0002_b": index("b", { b: 1 }) };
const retiring = {
  kind: "compensate",
  collection: "items",
  unusedSince: 2,
  filter: { old: { $exists: true } },
  update: { $unset: { old: "" } },
};
const renaming = { ...retiring, copiedTo: { old: "copy" } };
const filling = { kind: "backfill", collection: "items", filter: { c: null }, update: { $set: { c: 1 } } };

async function serve({ db }, service, schemaVersion) {
  const entry = await registerWriter({ db, service, schemaVersion, expirySeconds: 3600 });
  onTestFinished(() => entry.close());
  return entry;
}

const confirmed = async ({ json }) => `up --confirm ${(await json("plan")).confirm}`;

for (const topology of ["replica-set", "standalone"]) {
  describeMongo(`a contract step on a ${topology}`, () => {
    const server = useMongo(topology);

    async function prepared(step, documents) {
      const project = server.project(earlier);
      await project.items.insertMany(documents);
      await project.json("up");
      project.write({ "0003_retire": step });
      return project;
    }

    test("loses no write of a service that serves through it and its down", async () => {
      const project = await prepared(
        retiring,
        numbered(60, (id) => ({ old: new Long(id), hits: 0 })),
      );
      const { items, json } = project;
      await serve(project, "api", 2);
      let [hits, running] = [0, true];
      const hitting = (async () => {
        while (running) await items.updateOne({ _id: (hits++ * 7) % 60 }, { $inc: { hits: 1 } });
      })();
      try {
        await json(await confirmed(project));
        expect(await items.countDocuments(retiring.filter)).toBe(0);
        await json("down --target 1");
      } finally {
        running = false;
        await hitting;
      }
      expect(await items.countDocuments({ old: { $type: "long" }, $expr: { $eq: ["$old", "$_id"] } })).toBe(60);
      expect((await items.aggregate([{ $group: { _id: 0, hits: { $sum: "$hits" } } }]).next()).hits).toBe(hits);
    });

    test("has its down undo only its own change, in arrays too, and name what it cannot place", async () => {
      const lines = (...ids) => ids.map((id) => ({ id, old: id }));
      const project = await prepared(
        {
          ...retiring,
          filter: { "lines.old": { $exists: true } },
          update: { $unset: { "lines.$[].old": "", note: "" } },
        },
        [
          ...numbered(4, () => ({ lines: lines(1, 2), note: "old" })),
          { _id: 4, lines: [{ old: 1 }, { old: 2, x: 1 }] },
        ],
      );
      const { items, json, run, db } = project;
      await serve(project, "api", 2);
      await json(await confirmed(project));
      await items.updateOne({ _id: 0 }, { $push: { lines: { id: 3 } } });
      await items.updateOne({ _id: 1 }, { $set: { lines: [{ id: 2, size: 5 }] } });
      await items.updateOne({ _id: 2 }, { $set: { note: "new" } });
      await items.deleteOne({ _id: 3 });
      await items.updateOne({ _id: 4 }, { $pop: { lines: -1 } });

      expect(await run("down --target 2")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("4 in items: the array lines was changed since"),
      });
      expect(await items.find().sort({ _id: 1 }).toArray()).toEqual([
        { _id: 0, lines: [...lines(1, 2), { id: 3 }], note: "old" },
        { _id: 1, lines: [{ id: 2, size: 5, old: 2 }], note: "old" },
        { _id: 2, lines: lines(1, 2), note: "new" },
        { _id: 4, lines: [{ x: 1 }] },
      ]);
      await expect(serve(project, "api", 1)).rejects.toThrow("0003_retire has removed");
      await db.collection("predeploy_migrations_saved").updateMany({}, { $set: { restored: true } });
      await json("down --target 2");
      await serve(project, "api", 1);
    });

    test("has its down put an array's elements back once, after a crash between two writes", async () => {
      const project = await prepared(
        { ...retiring, filter: { tags: "old" }, update: { $pull: { tags: "old" } } },
        numbered(2, () => ({ tags: ["a", "old"] })),
      );
      const { items, json } = project;
      await serve(project, "api", 2);
      await json(await confirmed(project));
      // As a standalone server has them if a runner dies after saving one, or before marking one as back.
      await items.updateOne({ _id: 0 }, { $set: { tags: ["a", "old"], hits: 1 } });
      await items.updateOne({ _id: 1 }, { $set: { tags: ["a", "old", "new"] } });
      await json("down --target 2");
      expect((await items.find().sort({ _id: 1 }).toArray()).map(({ tags }) => tags)).toEqual([
        ["a", "old"],
        ["a", "old", "new"],
      ]);
    });

    test("of a rename refuses while a copy is missing or stale, and its down takes the newest value", async () => {
      const documents = [{ old: "a", copy: "a", last: 1 }, { old: "b", copy: "stale" }, { old: null }];
      const project = await prepared(
        renaming,
        numbered(3, (id) => documents[id]),
      );
      const { items, json, refused, bytes } = project;
      await serve(project, "api", 2);
      expect(await refused(await confirmed(project))).toContain(
        "copy is not a copy of old in 2 documents of items, such as 1",
      );
      await items.updateMany({}, [{ $set: { copy: "$old" } }]);
      const [untouched] = await bytes();
      await json(await confirmed(project));

      await items.updateOne({ _id: 1 }, { $set: { copy: "newer" } });
      await items.insertOne({ _id: 3, copy: "created" });
      expect(await refused("restore 3")).toContain("down --target 2");
      const newest = await serve(project, "newest", 3);
      expect(await refused("down --target 2 --writer-wait-seconds 0")).toContain("newest on");
      await newest.close();
      await json("down --target 2");
      expect((await items.find().sort({ _id: 1 }).toArray()).map(({ old }) => old)).toEqual([
        "a",
        "newer",
        null,
        "created",
      ]);
      expect((await bytes())[0]).toBe(untouched);
    });

    if (topology === "standalone") return;

    test("waits for older releases by name, and refuses a writer that has no version", async () => {
      const project = await prepared(retiring, [{ old: 1 }]);
      const { refused, start, json, items } = project;
      const line = await confirmed(project);
      expect(await refused("up")).toContain("needs to be confirmed");
      expect(await refused(line)).toContain("No service has ever entered");
      await serve(project, "api", 2);
      const unversioned = await serve(project, "cron", undefined);
      expect(await refused(line)).toContain("No schema version is announced by cron on");
      await unversioned.close();

      const old = await serve(project, "billing", 1);
      expect((await json("plan")).steps[0].warnings).toEqual([expect.stringContaining("In the way: billing on")]);
      const waiting = start(line);
      await expect
        .poll(() => waiting.output)
        .toMatch(/to leave: billing on \S+ \(schema version 1\)\. 0003_retire needs/);
      expect(await items.countDocuments(retiring.filter)).toBe(1);
      await old.close();
      expect(await waiting.exited).toBe(0);
    });

    test.for([
      { ...retiring, update: undefined, delete: true },
      { ...index("a", { a: 1 }), kind: "dropIndex", unusedSince: 2 },
    ])("$kind keeps an older release from starting until its down", async (step) => {
      const project = await prepared(step, [{ _id: 1, old: 1 }]);
      const { db, json, contents, run } = project;
      const before = await contents("predeploy_migrations_saved");
      const first = folder({ "0001_a": earlier["0001_a"] });
      const gateOf = ({ dir }) => createSchemaGate({ db, dir }).check();
      await serve(project, "api", 2);
      await json(await confirmed(project));

      expect(await gateOf(first)).toEqual({
        status: "unhealthy",
        problems: [expect.stringContaining("down --target 2")],
      });
      expect((await gateOf(folder(earlier))).status).toBe("healthy");
      expect((await run(`announce --dir ${first.dir}`)).code).toBe(2);
      expect((await json("status")).writers).toMatchObject([{ service: "api", schemaVersion: 2 }]);
      await json("down --target 2");
      expect((await gateOf(first)).status).toBe("healthy");
      expect((await contents("predeploy_migrations_saved"))[0].slice(2)).toEqual(before[0].slice(2));
      expect((await project.indexNames()).sort()).toEqual(["a", "b"]);
    });

    test("shuts no release out if it fails before it has removed anything", async () => {
      const project = await prepared({ ...index("a", { other: 1 }), kind: "dropIndex", unusedSince: 2 }, [{}]);
      await serve(project, "api", 2);
      expect((await project.run("up")).code).toBe(1);
      await serve(project, "api", 1);
    });

    test("is reported to an older release that was out of the list while it ran, and by status", async () => {
      const project = await prepared(retiring, [{ old: 1 }]);
      const { db, json } = project;
      const errors = [];
      const onError = ({ message }) => errors.push(message);
      const paused = await registerWriter({ db, service: "paused", schemaVersion: 1, expirySeconds: 0.6, onError });
      onTestFinished(() => paused.close());
      await json(`${await confirmed(project)} --skip-writer-check`);
      await db.collection("predeploy_metadata").updateOne({ service: "paused" }, { $set: { expiresAt: new Date(0) } });

      await expect.poll(() => errors[0]).toContain("0003_retire has removed what releases before 2 use");
      await expect
        .poll(async () => (await json("status")).warnings)
        .toEqual([expect.stringMatching(/^paused on \S+ is still writing\. .*0003_retire has removed/)]);
    });

    test("keeps no backfill from being swept if it only drops an index", async () => {
      const dropping = { ...index("a", { a: 1 }), kind: "dropIndex", unusedSince: 2 };
      const { json } = server.project({ "0001_a": earlier["0001_a"], "0002_fill": filling, "0003_drop": dropping });
      await json("up");
      expect((await json("sweep")).steps).toMatchObject([{ id: "0002_fill" }]);
    });

    test("lets a new database migrate by itself, and a later backfill be swept", async () => {
      const { json } = server.project({ ...earlier, "0003_fill": filling, "0004_retire": renaming });
      expect((await json("up")).version).toBe(4);
      expect((await json("sweep")).steps).toMatchObject([{ id: "0003_fill" }]);
    });

    test("copies what only a collation takes for equal, and the recipe goes down to the start", async () => {
      const { db, items, json, consent } = server.project();
      await db.createCollection("items", { collation: { locale: "en", strength: 1 } });
      await items.insertMany([
        { _id: 0, name: "Bob", fullName: "bob" },
        { _id: 1, name: ["a", { b: null }] },
        { _id: 2 },
      ]);
      for (let release = 1; release <= 3; release++) {
        await json("new --rename items.name fullName");
        await json("lock");
        await json(`up ${await consent()}`);
      }
      expect(await items.distinct("name")).toEqual([]);
      await items.insertOne({ _id: 3, fullName: "New" });
      await json(`down --target 0 ${await consent(0)}`);
      expect(await items.find().toArray()).toEqual([
        { _id: 0, name: "Bob" },
        { _id: 1, name: ["a", { b: null }] },
        { _id: 2 },
        { _id: 3, name: "New" },
      ]);
    });
  });
}
