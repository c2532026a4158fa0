import { readdirSync } from "node:fs";
import { Double, Long } from "mongodb";
import { expect, test } from "vitest";
import { describeMongo, failPoint, index, numbered, useMongo } from "./project.ts";

const byA = index("by_a", { a: 1 });
const dropByA = { ...byA, kind: "dropIndex" };

describeMongo("index migrations", () => {
  const server = useMongo("replica-set");
  const outcomes = (result) => result.steps.map(({ outcome }) => outcome);

  test("up builds, down drops, and each is on record", async () => {
    const { json, db, record, indexNames } = server.project({ "0001_a": byA });
    expect(await json("up --actor release-7")).toMatchObject({ version: 1, pending: [] });
    expect(await indexNames()).toEqual(["by_a"]);
    expect(await record("0001_a")).toMatchObject({
      version: 1,
      checksum: expect.stringMatching(/^sha256:[\da-f]{64}$/),
      status: "applied",
      outcome: "applied",
      appliedAt: expect.any(Date),
      appliedBy: { actor: "release-7" },
    });

    expect(await json("down --target 0")).toMatchObject({ version: 0, pending: ["0001_a"] });
    expect(await indexNames()).toEqual([]);
    const { status, history } = await record("0001_a");
    expect([status, ...history.map(({ action }) => action)]).toEqual(["rolledBack", "up", "down"]);
    expect(history[1]).not.toHaveProperty("outcome");
    const events = await db.collection("predeploy_metadata").find().sort({ at: 1 }).toArray();
    expect(events.map(({ event }) => event)).toEqual(["migration_applied", "migration_rolled_back"]);
  });

  test.for(["by_a", "built_by_hand"])("an equal index named %s is adopted, and kept by down", async (name) => {
    const { json, db, items, record, indexNames } = server.project({ "0001_a": byA });
    await items.createIndex({ a: new Double(1) }, { name });
    expect(outcomes(await json("up"))).toEqual(["adopted"]);
    await json("check");
    expect(outcomes(await json("down --target 0"))).toEqual(["kept"]);
    expect(await indexNames()).toEqual([name]);
    expect(await record("0001_a")).toMatchObject({ status: "rolledBack", outcome: "adopted" });
    expect(await db.collection("predeploy_metadata").countDocuments({ kept: true })).toBe(1);
    expect(outcomes(await json("up"))).toEqual(["adopted"]);
  });

  test.for([
    ["by_a", { b: 1 }, {}],
    ["by_a", { a: 1 }, { unique: true }],
    ["other", { a: 1 }, { expireAfterSeconds: 5 }],
  ])("a conflict with %s %j %j fails and shows both definitions", async ([name, key, options]) => {
    const { run, items, record, indexNames } = server.project({ "0001_a": byA, "0002_b": index("later", { c: 1 }) });
    await items.createIndex(key, { name, ...options });
    const { code, stderr } = await run("up");
    expect(code).toBe(1);
    expect(stderr).toContain('declared: by_a { "a": 1 }');
    expect(stderr).toContain(`found:    ${name} { "${Object.keys(key)}": 1 }`);
    expect(await record("0001_a")).toMatchObject({ status: "failed" });
    await run("down --target 0");
    expect(await indexNames()).toEqual([name]);
  });

  test("keys that look like numbers keep their order", async () => {
    const { json, items } = server.project({
      "0001_a.json": '{"kind":"createIndex","collection":"items","name":"odd","key":{"b":1,"2":1}}',
    });
    await json("up");
    await json("check");
    const [, listed] = await items.listIndexes({ raw: true }).toArray();
    expect(Buffer.from(listed).indexOf("\x10b\0")).toBeLessThan(Buffer.from(listed).indexOf("\x102\0"));
  });

  test("an unfinished build is not ready, and not adopted until it ends", async () => {
    const { json, run, items, record } = server.project({ "0001_a": byA });
    await items.insertMany(numbered(5));
    await json("baseline 0001_a");
    const finish = await failPoint(server.mongo.client, "hangAfterStartingIndexBuild");
    const building = items.createIndex({ a: 1 }, { name: "by_a" });
    await expect.poll(async () => (await run("check")).stdout).toContain("is still being built");

    await json("down --target 0");
    const adopting = json("up");
    await expect.poll(() => record("0001_a")).toMatchObject({ status: "running" });
    await finish();
    await building;
    expect(outcomes(await adopting)).toEqual(["adopted"]);
  });

  test("plan names the duplicates that fail a unique index, and one built by hand after that is adopted", async () => {
    const { json, run, items } = server.project({ "0001_a": index("one_each", { "tags.name": 1 }, { unique: true }) });
    const tags = (...names) => ({ tags: names.map((name) => ({ name })) });
    await items.insertMany([tags("x", "y"), tags("y"), tags("z", "z"), {}, { tags: [{ name: null }] }, {}]);
    expect((await json("plan")).steps[0].duplicates).toEqual({
      keys: 2,
      examples: [
        { key: '{ "tags.name": null }', documents: 3 },
        { key: '{ "tags.name": "y" }', documents: 2 },
      ],
    });
    expect(await run("up")).toMatchObject({ code: 1, stderr: expect.stringContaining("E11000") });

    await items.deleteMany({});
    await items.createIndex({ "tags.name": 1 }, { name: "one_each", unique: true });
    expect(outcomes(await json("up"))).toEqual(["adopted"]);
  });

  test("a unique partial index leaves the old release's documents alone, and binds the new one's", async () => {
    const options = { unique: true, partialFilterExpression: { mutation: { $exists: true } } };
    const { json, items } = server.project({ "0001_a": index("once", { revision: 1, mutation: 1 }, options) });
    await items.insertMany([{ revision: 1 }, { revision: 1 }]);
    expect((await json("plan")).steps[0].duplicates.keys).toBe(0);
    await json("up");
    await items.insertMany([{ revision: 1 }, { revision: 1, mutation: "m" }]);
    await expect(items.insertOne({ revision: 1, mutation: "m" })).rejects.toMatchObject({ code: 11000 });
  });

  test("a TTL index has the server remove only what has expired", async () => {
    const { json, items, consent } = server.project({
      "0001_a": index("expiry", { until: 1 }, { expireAfterSeconds: 0 }),
    });
    const values = [new Date(0), new Date(Date.now() + 86_400_000), "1970-01-01"];
    await items.insertMany([...numbered(3, (id) => ({ until: values[id] })), { _id: 3 }]);
    expect((await json("plan")).steps[0].warnings).toEqual(["The server will delete documents as they expire."]);
    await json(`up ${await consent()}`);
    await items.insertOne({ _id: 4, until: new Date(0) });
    await server.mongo.client.db("admin").command({ setParameter: 1, ttlMonitorSleepSecs: 1 });
    await expect.poll(() => items.distinct("_id"), { timeout: 90_000 }).toEqual([1, 2, 3]);
  });

  test("dropIndex drops, and its down rebuilds only what was there", async () => {
    const { json, items, indexNames } = server.project({
      "0001_a": dropByA,
      "0002_b": { ...index("absent", { b: 1 }), kind: "dropIndex" },
    });
    await items.createIndex({ a: 1 }, { name: "by_a" });
    expect(outcomes(await json("up"))).toEqual(["applied", "noop"]);
    expect(await indexNames()).toEqual([]);
    await json("down --target 0");
    expect(await indexNames()).toEqual(["by_a"]);
  });

  test("dropIndex leaves an index that is not as declared", async () => {
    const { run, items, indexNames } = server.project({ "0001_a": dropByA });
    await items.createIndex({ a: 1 }, { name: "by_a", unique: true });
    expect(await run("up")).toMatchObject({ code: 1, stderr: expect.stringContaining('"unique": true') });
    expect(await indexNames()).toEqual(["by_a"]);
  });

  test("dropIndex finds an index under the name by which it was adopted", async () => {
    const { json, items, indexNames } = server.project({ "0001_a": byA, "0002_drop": dropByA });
    await items.createIndex({ a: 1 });
    await json("up");
    expect(await indexNames()).toEqual([]);
    await json("check");
    await json("down --target 1");
    expect(await indexNames()).toEqual(["a_1"]);
  });

  test("renaming an index by adding the new and dropping the old does not lose it", async () => {
    const { json, indexNames } = server.project({ "0001_a": byA, "0002_b": index("new", { a: 1 }), "0003_c": dropByA });
    await json("up");
    expect(await indexNames()).toEqual(["by_a"]);
    await json("check");
  });

  const variety = [
    [
      { a: new Long(1), b: -1 },
      { unique: true, sparse: false },
    ],
    [{ c: 1 }, { partialFilterExpression: { $and: [{ y: { $eq: 1 } }, { x: { $in: [2, 1] }, z: { $type: "int" } }] } }],
    [{ d: 1 }, { collation: { locale: "fr_CA", strength: 2 } }],
    [{ e: 1, title: "text", body: "text" }, { weights: { title: 3 } }],
    [{ place: "2dsphere" }, {}],
    [{ f: "hashed" }, {}],
    [{ "$**": 1 }, { wildcardProjection: { g: 1 } }],
    [{ h: 1 }, { expireAfterSeconds: 60, hidden: true }],
    [{ flat: "2d" }, { bits: 20, min: -10, max: 10 }],
  ];

  test("init writes files that adopt this database's indexes and rebuild them in another", async () => {
    const source = server.project();
    for (const [key, options] of variety) await source.items.createIndex(key, options);
    const folded = await source.db.createCollection("folded", { collation: { locale: "da", strength: 1 } });
    await folded.createIndexes([{ key: { a: 1 } }, { key: { b: 1 }, collation: { locale: "simple" } }]);
    await source.db.createCollection("view", { viewOn: "items" });

    expect(await source.json("init")).toMatchObject({ written: { length: 12 }, warnings: [] });
    expect((await source.json("init")).written).toEqual([]);
    expect(readdirSync(source.dir)[0]).toBe("0001_folded.json");
    expect(new Set(outcomes(await source.json("up")))).toEqual(new Set(["adopted"]));

    const copy = server.project();
    await copy.json(`up --dir ${source.dir}`);
    expect(await copy.items.indexes()).toEqual(await source.items.indexes());
  });

  test("the gate agrees with the server on indexes that are written another way, and sees real drift", async () => {
    const { json, items, run } = server.project({
      "0001_a": index("a", { a: 1, b: -1 }, { unique: true }),
      "0002_c": index("c", { c: 1 }, { partialFilterExpression: { z: { $type: 16 }, x: { $in: [1, 2] }, y: 1 } }),
      "0003_d": index("d", { d: 1 }, { collation: { locale: "fr_CA", strength: 2 } }),
      "0004_e": index("e", { e: 1, body: "text", title: "text" }, { weights: { title: 3 } }),
      "0005_f": index("f", { place: "2dsphere" }),
    });
    for (const [key, options] of variety.slice(0, 5)) await items.createIndex(key, options);
    await json("baseline 1 2 3 4 5");
    await json("check");

    await items.dropIndex("d_1");
    await items.createIndex({ d: 1 }, { name: "d", collation: { locale: "fr_CA" } });
    await items.dropIndex("place_2dsphere");
    expect((await run("check")).code).toBe(1);
    expect((await json("status")).warnings).toEqual([
      expect.stringMatching(/^0003_d: the index d on items is d .*"strength": 3.*, not d .*"strength": 2/),
      "0005_f: the index f on items is missing.",
    ]);
  });
});
