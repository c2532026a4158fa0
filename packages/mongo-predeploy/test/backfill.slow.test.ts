import { Binary, Decimal128, Double, Long, MaxKey, MinKey, ObjectId, Timestamp, UUID } from "mongodb";
import { expect, test } from "vitest";
import { counting, describeMongo, expectEachVisitedOnce, index, numbered, useMongo } from "./project.ts";

for (const topology of ["replica-set", "standalone"]) {
  describeMongo(`backfills on a ${topology}`, () => {
    const server = useMongo(topology);

    test.for([1, 3, 500])("reach _ids of every type once, in batches of %i", async (size) => {
      const ids = [
        ...[new MinKey(), null, Number.NaN, -Infinity, -1, new Double(0), 1.5, Long.fromString("9007199254740993")],
        ...[Long.fromString("9007199254740994"), Decimal128.fromString("1E+30"), "", "$notAPath", "é", {}, { a: 1 }],
        ...[new Map([["b", 1]]).set("2", 1), new Map([["b", 1]]).set("2", 2), new Binary(Buffer.from("x")), new UUID()],
        ...[
          new ObjectId(),
          new ObjectId(),
          false,
          true,
          new Date(-5),
          new Date(5),
          new Timestamp({ t: 1, i: 1 }),
          new MaxKey(),
        ],
      ];
      const { json, db, items } = server.project({ "0001_count": counting });
      await db.command({ insert: "items", documents: ids.map((_id) => ({ _id })) });
      expect((await json(`up --batch-size ${size}`)).steps[0].documents).toBe(ids.length);
      await expectEachVisitedOnce(items, ids.length);
    });

    test.for([{ collation: { locale: "en", strength: 2 } }, { clusteredIndex: { key: { _id: 1 }, unique: true } }])(
      "walk a collection made with %j",
      async (options) => {
        const { json, db, items } = server.project({ "0001_count": counting });
        await db.createCollection("items", options);
        await items.insertMany(["a", "B", "c", "D", "e", "F", "g"].map((_id) => ({ _id })));
        await json("up --batch-size 2");
        await expectEachVisitedOnce(items, 7);
      },
    );

    test("look at each document a bounded number of times", async () => {
      const { json, db, items } = server.project({ "0001_count": counting });
      await items.insertMany(numbered(2000));
      await db.setProfilingLevel("all");
      await json("up --batch-size 100");
      const examined = { _id: null, keys: { $sum: "$keysExamined" }, documents: { $sum: "$docsExamined" } };
      const stages = [{ $match: { ns: items.namespace } }, { $group: examined }];
      const { keys, documents } = await db.collection("system.profile").aggregate(stages).next();
      expect(documents).toBeGreaterThanOrEqual(2000);
      expect(Math.max(keys, documents)).toBeLessThan(2000 * 4);
    });

    test("fail at the first batch, changing nothing, when documents would still match", async () => {
      const endless = { ...counting, update: { $inc: { visits: 1 } } };
      const { run, json, write, items } = server.project({ "0001_count": endless });
      await items.insertMany(numbered(20));
      const { code, stderr } = await run("up");
      expect([code, stderr]).toEqual([1, expect.stringContaining("the document 0 in items still matches")]);
      expect(await items.countDocuments({ visits: { $exists: true } })).toBe(0);

      write({ "0001_count": counting });
      await json("up");
      await expectEachVisitedOnce(items, 20);
    });

    test("fail on a later document that still matches, without changing it twice on a retry", async () => {
      const update = [{ $set: { done: "$source", visits: { $add: [{ $ifNull: ["$visits", 0] }, 1] } } }];
      const { run, items } = server.project({ "0001_count": { ...counting, update } });
      await items.insertMany(numbered(10, (id) => (id === 7 ? {} : { source: true })));
      for (const _attempt of [1, 2]) {
        expect((await run("up --batch-size 5")).stderr).toContain("the document 7 in items still matches");
      }
      expect(await items.countDocuments({ visits: { $gt: 1 } })).toBe(0);
    });

    test("carry on from the checkpoint after a failure, and may then be superseded but not edited", async () => {
      const { run, json, refused, write, items, record } = server.project({ "0001_count": counting });
      await items.insertMany(numbered(10, (id) => (id === 7 ? { visits: "many" } : {})));
      expect(await run("up --batch-size 5")).toMatchObject({ code: 1, stderr: expect.stringContaining("$inc") });
      expect(await record("0001_count")).toMatchObject({ status: "failed", work: { changed: 5 } });

      const mended = { ...counting, update: { $set: { done: true, visits: 1 } } };
      write({ "0001_count": mended });
      expect(await refused("up")).toContain("0001_count.json: was edited after part of it ran");

      write({ "0001_count": counting, "0002_mended": { ...mended, supersedes: ["0001_count"] } });
      expect(await json("up")).toMatchObject({ version: 2, steps: [{ action: "supersede" }, { action: "up" }] });
      expect(await record("0001_count")).toMatchObject({ status: "superseded", supersededBy: "0002_mended" });
      await expectEachVisitedOnce(items, 10);
      await json("check");
    });

    test("write the types that the file spells, and take array filters", async () => {
      const { json, items } = server.project({
        "0001_types.json": `{ "kind": "backfill", "collection": "items", "filter": { "int": { "$exists": false } },
          "update": { "$set": { "int": 1, "double": 1.0, "long": 9007199254740993, "list.$[odd].seen": true,
            "date": { "$date": "2026-10-14 09:30:00+01:00" } } }, "arrayFilters": [{ "odd.n": 1 }] }`,
      });
      await items.insertOne({ _id: 1, list: [{ n: 1 }, { n: 2 }] });
      await json("up");
      const types = { int: { $type: "int" }, double: { $type: "double" }, long: Long.fromString("9007199254740993") };
      expect(await items.findOne(types)).toMatchObject({
        date: new Date("2026-10-14T08:30:00Z"),
        list: [{ n: 1, seen: true }, { n: 2 }],
      });
    });

    test("a script walks with an update for each document, and a retry skips the walks that ended", async () => {
      const { run, json, items, db, consent, bytes } = server.project({
        "0001_script": { kind: "script", module: "0001_script.mjs" },
        "0001_script.mjs": `
          export async function up({ db, walk }) {
            const update = ({ name }) => ({ $set: { slug: name.toLowerCase() }, $inc: { visits: 1 } });
            await walk({ collection: "items", filter: { slug: { $exists: false } }, update });
            if (!(await db.collection("switch").findOne())) throw new Error("not yet");
            await walk({ collection: "items", filter: { done: null }, update: { $set: { done: true } } });
          }
          export async function down({ walk }) {
            await walk({ collection: "items", filter: { done: true }, update: { $unset: { done: 1 } } });
            await walk({ collection: "items", filter: { visits: 1 }, update: () => ({ $unset: { slug: 1, visits: 1 } }) });
          }`,
      });
      await items.insertMany(numbered(7, (id) => ({ name: `Item${id}` })));
      const original = await bytes();
      expect(await run("up --batch-size 3")).toMatchObject({ code: 1, stderr: expect.stringContaining("not yet") });
      await db.collection("switch").insertOne({});
      expect((await json("up")).steps[0].documents).toBe(14);
      expect(await items.findOne({ _id: 6 })).toEqual({ _id: 6, name: "Item6", slug: "item6", visits: 1, done: true });

      const migrated = await bytes();
      expect((await run("down --target 0 --skip-writer-check")).code).toBe(2);
      await json(`down --target 0 ${await consent(0)}`);
      expect(await bytes()).toEqual(original);
      await json("restore 0001_script --skip-writer-check");
      expect(await bytes()).toEqual(migrated);
    });

    test("a script's up may not remove data through the walker", async () => {
      const { run, items } = server.project({
        "0001_script": { kind: "script", module: "up.mjs" },
        "up.mjs": `export const up = ({ walk }) => { walk({ collection: "items", filter: { a: 1 }, update: () => ({ $unset: { a: 1 } }) }) };`,
      });
      await items.insertOne({ a: 1 });
      expect(await run("up")).toMatchObject({ code: 1, stderr: expect.stringContaining("$unset removes data") });
      expect(await items.countDocuments({ a: 1 })).toBe(1);
    });

    test("sweep catches what the old release wrote behind the backfill, once", async () => {
      const { json, items } = server.project({ "0001_count": counting, "0002_index": index("by_a", { a: 1 }) });
      await items.insertMany(numbered(5));
      await json("up");
      await items.insertOne({ _id: -1 });
      expect((await json("sweep")).steps).toMatchObject([{ id: "0001_count", documents: 1 }]);
      await expectEachVisitedOnce(items, 6);
      expect(await json("sweep")).toMatchObject({ version: 2, steps: [] });
    });

    test("sweep does not put back what a later lossy step took", async () => {
      const { json, write, items, consent } = server.project({ "0001_count": counting });
      await items.insertMany(numbered(5));
      await json("up");
      write({ "0002_undo": { kind: "compensate", collection: "items", ...counting.down } });
      await json(`up ${await consent()}`);
      expect((await json("sweep")).steps).toEqual([]);
      expect(await items.countDocuments({ done: true })).toBe(0);
    });
  });
}
