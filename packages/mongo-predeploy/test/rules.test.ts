// The kinds `collection` and `modifyIndex`, and TTLs.
import { Long } from "mongodb";
import { expect, test } from "vitest";
import { createSchemaGate, registerWriter } from "../src/index.ts";
import { counting, describeMongo, expectEachVisitedOnce, folder, index, numbered, useMongo } from "./project.ts";

const collection = (name, rest) => ({ kind: "collection", collection: name, ...rest });
const modifying = (options, name = "expiry") => ({ kind: "modifyIndex", collection: "items", name, options });
const optionsOf = async (db, name) => (await db.listCollections({ name }).next())?.options;
const days = (number) => number * 86_400;
const aged = (...ages) => ages.map((age, _id) => ({ _id, at: new Date(Date.now() - days(age) * 1000) }));
const named = { $jsonSchema: { required: ["name"] } };

describeMongo("a collection's rules", () => {
  const server = useMongo("replica-set");

  const kinds = {
    "0001_log": collection("log", { options: { capped: true, size: 4096, max: 10 } }),
    "0002_readings": collection("readings", {
      options: { timeseries: { timeField: "at", metaField: "sensor", granularity: "hours" }, expireAfterSeconds: 60 },
    }),
    "0003_items": collection("items", {
      options: { clusteredIndex: { key: { _id: 1 }, unique: true }, collation: { locale: "en", strength: 1 } },
      validator: { visits: { $not: { $gt: 1 } } },
      validationAction: "warn",
    }),
  };

  test("are created, written by init, adopted, and dropped only where that loses nothing", async () => {
    const { db, json, items, write, consent } = server.project(kinds);
    await json("up");
    const source = server.project();
    const inSource = { MONGODB_DATABASE: db.databaseName };
    expect((await source.json("init", inSource)).warnings).toEqual([]);
    await source.json("up");
    for (const name of ["log", "readings", "items"])
      expect(await optionsOf(source.db, name)).toEqual(await optionsOf(db, name));
    const { steps } = await source.json("up --prefix second", inSource);
    expect(new Set(steps.map(({ outcome }) => outcome))).toEqual(new Set(["adopted"]));
    expect((await json("status")).warnings).toEqual([]);

    await items.insertMany(numbered(30));
    write({ "0004_count": counting });
    await json("up --batch-size 7");
    await expectEachVisitedOnce(items, 30);
    await json(`down --target 1 ${await consent(1)}`);
    expect(await optionsOf(db, "readings")).toBeUndefined();
    expect(await items.countDocuments()).toBe(30);
    expect((await optionsOf(db, "items")).validator ?? {}).toEqual({});

    const writer = await registerWriter({ db, service: "api" });
    await json("down --target 0");
    await writer.close();
    expect(await optionsOf(db, "log")).toMatchObject({ capped: true });
    await json("up");
  });

  test("plan samples what would fail a validator, status sees drift, and down puts the old one back", async () => {
    const { db, json, run, items } = server.project({ "0001_named": collection("items", { validator: named }) });
    const before = { validator: { size: { $ne: new Long(5) } }, validationLevel: "strict", validationAction: "error" };
    await db.createCollection("items", before);
    await items.insertMany(numbered(6, (id) => (id < 2 ? { name: "a" } : { size: id * 2 })));
    expect((await json("plan")).steps[0].invalid).toMatchObject({ documents: 4, examples: { length: 3 } });
    expect((await run("plan")).stdout).toContain(
      '4 documents would fail the validator, such as\n        2: { "size": 4 }',
    );
    await json("up");
    await expect(items.insertOne({})).rejects.toMatchObject({ code: 121 });

    await db.command({ collMod: "items", validator: {} });
    expect((await json("status")).warnings).toEqual([
      expect.stringMatching(/^0001_named: in items, validator is {}, not/),
    ]);
    await json("down --target 0");
    expect((await db.listCollections({ name: "items" }, { promoteLongs: false }).next()).options).toEqual(before);
  });

  test("what a newer release changed is no drift for an older one", async () => {
    const older = {
      "0001_named": collection("items", { validator: named }),
      "0002_expiry": index("expiry", { at: 1 }, { expireAfterSeconds: 100 }),
    };
    const { db, json } = server.project({
      ...older,
      "0003_lenient": collection("items", { validator: {} }),
      "0004_hide": modifying({ hidden: true, expireAfterSeconds: 50 }),
    });
    await json("up");
    const { dir } = folder(older);
    expect((await json(`status --dir ${dir}`)).warnings).toEqual([]);
    expect((await createSchemaGate({ db, dir }).check()).status).toBe("healthy");
    await json("check");
    await db.command({ collMod: "items", index: { name: "expiry", hidden: false } });
    expect((await json("status")).warnings).toEqual([
      expect.stringMatching(/^0004_hide: the index expiry on items has/),
    ]);
  });

  test.for([
    [collection("items", { options: { capped: true, size: 4096 } }), "capped is not set, not true"],
    [
      collection("items", { options: { collation: { locale: "da" } } }),
      "Options are set only when a collection is created",
    ],
    [collection("other", { options: { collation: { locale: "da" } } }), "other exists by then"],
    [collection("fresh", { options: { collation: { locale: "xx" } } }), "the server does not accept it"],
    [collection("items", { validator: { $jsonSchema: { requierd: [] } } }), "requierd"],
    [collection("items", { validator: { $where: "true" } }), "$where is not allowed"],
    [collection("fresh", { validator: { $text: { $search: "a" } } }), "$text"],
    [collection("view", { validator: named }), "it is a view"],
    [modifying({ unique: true }, "pair"), '"unique" cannot be changed in place'],
    [modifying({ expireAfterSeconds: 5 }, "pair"), "the server cannot give pair a TTL"],
    [modifying({ expireAfterSeconds: 5 }, "all"), "the server cannot give all a TTL"],
    [modifying({ hidden: true }, "piar"), 'items has no index named "piar"'],
  ])("refuses before any step: %j", async ([step, cause]) => {
    const { db, items, refused } = server.project({
      "0001_a": { ...index("a", { a: 1 }), collection: "other" },
      "0002_bad": step,
    });
    await items.createIndexes([
      { key: { a: 1, b: 1 }, name: "pair" },
      { key: { "a.$**": 1 }, name: "all" },
    ]);
    if (step.collection !== "view") return expect(await refused("up")).toContain(cause);
    await db.createCollection("view", { viewOn: "items" });
    expect(await server.project({ "0001_bad": step }).run("up", { MONGODB_DATABASE: db.databaseName })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  });

  test("refuses before any step to change a TTL on a time series", async () => {
    const { refused } = server.project({
      "0001_series": collection("items", { options: { timeseries: { timeField: "at", metaField: "sensor" } } }),
      "0002_expiry": index("expiry", { at: 1 }, { expireAfterSeconds: 100, partialFilterExpression: { sensor: 1 } }),
      "0003_longer": modifying({ expireAfterSeconds: 200 }),
    });
    expect(await refused("up")).toContain("items is a time series");
  });

  test("a shorter TTL needs a token and saves what it deletes, beside a writer", async () => {
    const { db, items, json, refused, bytes, write } = server.project({
      "0001_a": modifying({ expireAfterSeconds: days(10) }),
    });
    await items.createIndex(
      { at: 1 },
      { name: "expiry", expireAfterSeconds: days(30), partialFilterExpression: { _id: { $lt: 3 } } },
    );
    await items.insertMany(aged(1, 15, 20, 20));
    const before = await bytes();
    const writer = await registerWriter({ db, service: "api" });
    const { steps, confirm } = await json("plan");
    expect(steps).toMatchObject([{ lossy: true, documents: 2 }]);
    expect(await refused("up")).toContain("needs to be confirmed");
    await json(`up --confirm ${confirm}`);
    await writer.close();
    expect(await items.distinct("_id")).toEqual([0, 3]);
    expect((await items.indexes())[1].expireAfterSeconds).toBe(days(10));

    expect(await refused("restore 1")).toContain("would delete those documents again");
    write({ "0002_longer": modifying({ expireAfterSeconds: days(40) }) });
    expect((await json("plan")).steps).toMatchObject([{ lossy: false }]);
    await json("up");
    await json("restore 1");
    expect(await bytes()).toEqual(before);
    expect((await json("plan --target 1")).steps).toMatchObject([{ lossy: true, documents: 2 }]);
  });

  test("so does a new TTL index, whether an up builds it or a down", async () => {
    const ttl = index("expiry", { at: 1 }, { expireAfterSeconds: days(10) });
    const { items, json, refused, write, consent } = server.project({ "0001_a": ttl });
    await items.insertMany(aged(1, 15));
    expect(await refused("up")).toContain("(up, LOSSY)");
    await json(`up ${await consent()}`);
    write({ "0002_drop": { ...ttl, kind: "dropIndex" } });
    await json("up");
    await json("restore 1");
    expect(await items.countDocuments()).toBe(2);
    expect(await refused("down --target 1")).toContain("(down, LOSSY)");
  });

  test("a TTL stops for a token if a backfill of the same run makes documents expire", async () => {
    const { items, run, indexNames } = server.project({
      "0001_fill": {
        kind: "backfill",
        collection: "items",
        filter: { at: null },
        update: [{ $set: { at: { $toDate: "2001-01-01" } } }],
      },
      "0002_expiry": index("expiry", { at: 1 }, { expireAfterSeconds: 0 }),
    });
    await items.insertOne({});
    expect(await run("up")).toMatchObject({ code: 1, stderr: expect.stringContaining("--confirm lose-1-") });
    expect(await indexNames()).toEqual([]);
  });

  test("down unhides an adopted index, and rebuilds one to take its TTL off", async () => {
    const { items, json } = server.project({
      "0001_a": index("expiry", { at: 1 }, { sparse: true }),
      "0002_hide": modifying({ hidden: true }),
      "0003_ttl": modifying({ expireAfterSeconds: 60 }),
    });
    await items.createIndex({ at: 1 }, { sparse: true });
    const before = await items.indexes();
    await json("up");
    expect((await items.indexes())[1]).toMatchObject({ name: "at_1", hidden: true, expireAfterSeconds: 60 });
    await json("check");
    await json("down --target 1");
    expect(await items.indexes()).toEqual(before);
  });

  test("plan of a dropIndex shows its use", async () => {
    const { items, run } = server.project({ "0001_a": { ...index("a", { a: 1 }), kind: "dropIndex" } });
    await items.createIndex({ a: 1 }, { name: "a" });
    for (const a of [1, 2]) await items.findOne({ a });
    expect((await run("plan")).stdout).toContain(`used 2 times on ${server.mongo.members[0].host} since`);
  });
});
