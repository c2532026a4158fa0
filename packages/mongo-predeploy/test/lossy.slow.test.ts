import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { Binary, BSON, BSONRegExp, BSONSymbol, Code, Decimal128, Double, Long, MinKey, Timestamp } from "mongodb";
import { expect, test } from "vitest";
import { registerWriter } from "../src/index.ts";
import { counting, describeMongo, folder, index, numbered, useMongo } from "./project.ts";

const forget = {
  kind: "compensate",
  collection: "items",
  filter: { secret: { $exists: true } },
  update: { $unset: { secret: "" } },
};
const purge = { kind: "compensate", collection: "items", filter: forget.filter, delete: true };
const secrets = (length) => numbered(length, (id) => ({ secret: `s${id}`, other: 1 }));

describeMongo("consent to a lossy step", () => {
  const server = useMongo("replica-set");

  test("without a token it prints the plan and the token, and applies not even the harmless steps", async () => {
    const { json, refused, items, contents } = server.project({
      "0001_a": index("a", { a: 1 }),
      "0002_forget": forget,
    });
    await items.insertMany([...secrets(4), { _id: 9 }]);
    const before = await contents();
    const plan = await json("plan");
    expect(await contents()).toEqual(before);
    expect(plan).toMatchObject({
      confirm: expect.stringMatching(/^lose-4-[\da-f]{12}$/),
      steps: [
        { id: "0001_a", documents: 5, lossy: false },
        { id: "0002_forget", documents: 4, lossy: true, losses: [{ field: "secret", documents: 4 }] },
      ],
    });
    const printed = await refused("up --skip-writer-check");
    expect(printed).toContain('takes secret in 4 documents, such as\n        0: "s0"');
    expect(printed).toContain(`--confirm ${plan.confirm}`);
  });

  test("plan shows what a backfill would overwrite, which needs no token", async () => {
    const { json, items } = server.project({
      "0001_count": { ...counting, update: { $set: { done: true, other: 2 } } },
    });
    await items.insertMany([...secrets(1), { _id: 1 }]);
    const losses = [{ field: "other", documents: 1, examples: [{ _id: "0", value: "1" }] }];
    expect(await json("plan")).toMatchObject({ confirm: null, steps: [{ documents: 2, losses }] });
  });

  test("plan shows a plain value that a rename's copy would replace with an object", async () => {
    const { json, items } = server.project();
    await json("new --rename items.name profile.fullName");
    await items.insertMany(numbered(4, (id) => ({ name: "a", profile: ["text", { age: 1 }, null, 7][id] })));
    expect((await json("plan")).steps[0].losses).toMatchObject([
      { field: "profile", documents: 2, examples: [{ value: '"text"' }, { value: "7" }] },
    ]);
  });

  test("a step that matches nothing needs nothing, so a new database migrates by itself", async () => {
    const { json } = server.project({ "0001_forget": forget, "0002_purge": purge });
    expect((await json("plan")).confirm).toBeNull();
    expect((await json("up")).version).toBe(2);
  });

  test("a step that comes to match through an earlier one stops the run", async () => {
    const undo = { kind: "compensate", collection: "items", ...counting.down };
    const { run, json, items } = server.project({ "0001_count": counting, "0002_undo": undo });
    await items.insertMany(numbered(3));
    const { code, stdout } = await run("up --json --skip-writer-check");
    expect(code).toBe(1);
    expect(await items.countDocuments({ done: true })).toBe(3);
    await json(`up --skip-writer-check --confirm ${JSON.parse(stdout).confirm}`);
    expect(await items.countDocuments({ done: true })).toBe(0);
  });

  test("a token is good for one database, one count, and one place in the history", async () => {
    const [here, there] = [server.project({ "0001_count": counting }), server.project({ "0001_count": counting })];
    for (const { items, json } of [here, there]) await items.insertMany(numbered(3)).then(() => json("up"));
    const flags = await here.consent(0);
    expect(await there.refused(`down --target 0 ${flags}`)).toContain("The token was made for another");
    await here.refused(`down --target 0 ${flags.replace("lose-3", "lose-9")}`);
    await here.json(`down --target 0 ${flags}`);
    await here.json(`down --target 0 ${flags}`);
    await here.json("up");
    await here.refused(`down --target 0 ${flags}`);
  });

  test("a token holds while the count grows by less than a tenth", async () => {
    const { json, refused, items, consent } = server.project({ "0001_forget": forget });
    await items.insertMany(secrets(100));
    const flags = await consent();
    await items.insertMany(secrets(110).slice(100));
    expect(await refused(`up ${flags}`)).toContain("now takes from 110 documents, but the token confirmed 100");
    await items.deleteOne({ _id: 109 });
    expect((await json(`up ${flags}`)).steps[0].documents).toBe(109);
  });

  test("a retry carries on with the same token, past the steps that ended", async () => {
    const { run, json, db, items, consent, bytes } = server.project({
      "0001_a": index("a", { a: 1 }),
      "0002_forget": forget,
    });
    await items.insertMany(secrets(10));
    const [before, flags] = [await bytes(), await consent()];
    await db.command({ collMod: "items", validator: { $or: [{ _id: { $lt: 6 } }, forget.filter] } });
    expect((await run(`up --batch-size 2 ${flags}`)).code).toBe(1);
    await db.command({ collMod: "items", validator: {} });
    expect((await json(`up ${flags}`)).steps).toMatchObject([{ id: "0002_forget", documents: 10 }]);
    await json("restore 2");
    expect(await bytes()).toEqual(before);
  });

  test("it refuses where no writer has ever registered, and waits for those that have", async () => {
    const { json, refused, db, items, start } = server.project({ "0001_forget": forget });
    await items.insertMany(secrets(3));
    const line = `up --confirm ${(await json("plan")).confirm}`;
    expect(await refused(line)).toContain("--skip-writer-check");

    const writer = await registerWriter({ db, service: "api", expirySeconds: 3600 });
    expect(await refused(`${line} --writer-wait-seconds 0`)).toContain("Still writing after 0 s: api on");
    const waiting = start(line);
    await expect.poll(() => waiting.output).toContain("Waiting for writers to leave: api");
    expect(await items.countDocuments(forget.filter)).toBe(3);
    await writer.close();
    expect(await waiting.exited).toBe(0);
    expect(await items.countDocuments(forget.filter)).toBe(0);
  });

  test("plan --export saves the exact documents, and never over an earlier export", async () => {
    const { json, refused, db, items, bytes } = server.project({ "0001_forget": forget });
    await items.insertMany([{ _id: 1, secret: new Double(5) }, { _id: 2, secret: new Long(5) }, { _id: 3 }]);
    const { dir } = folder();
    await json(`plan --export ${dir}`);
    const expected = (await bytes()).slice(0, 2).map((text) => Buffer.from(text, "base64"));
    expect(readFileSync(join(dir, "0001_forget", db.databaseName, "items.bson"))).toEqual(Buffer.concat(expected));
    expect(await refused(`plan --export ${dir}`)).toContain("exists already");
  });

  test("plan does not overlook a value in an array of arrays", async () => {
    const { json, items } = server.project({
      "0001_unset": { kind: "unsetFields", collection: "items", fields: ["a.$[].$[].x"] },
    });
    await items.insertOne({ _id: 1, a: [[{ x: 1 }]] });
    await json("up");
    expect((await json("plan --target 0")).steps[0].losses).toMatchObject([
      { documents: 1, examples: [{ value: '[[{ "x": 1 }]]' }] },
    ]);
  });

  test("unsetFields removes the declared paths and nothing else, however ragged the arrays", async () => {
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 6, depthSize: "xlarge" },
        fc.constantFrom(null, 1, "text"),
        { weight: 3, arbitrary: fc.array(tie("value"), { maxLength: 3 }) },
        { weight: 3, arbitrary: fc.record({ a: tie("value"), x: fc.constant(1) }, { requiredKeys: [] }) },
      ),
    }));
    const documents = fc
      .sample(value, { seed: 7, numRuns: 1500 })
      .map((a, _id) => JSON.parse(JSON.stringify({ _id, a })));
    const fields = ["a.$[].x", "a.$[].a.$[].x", "a.$[].$[].x", "a.$[].$[].a.$[].x"];
    const { json, items, consent } = server.project({
      "0001_unset": { kind: "unsetFields", collection: "items", fields },
    });
    await items.insertMany(documents);
    expect((await json("up")).steps).toMatchObject([{ outcome: "noop" }]);
    const { steps } = await json(`down --target 0 ${await consent(0)}`);

    const removals = new Set();
    const remove = (node, [name, ...rest], field) => {
      if (name === "$[]") for (const element of Array.isArray(node) ? node : []) remove(element, rest, field);
      else if (node?.constructor !== Object || !(name in node)) return;
      else if (rest.length > 0) remove(node[name], rest, field);
      else if (delete node[name]) removals.add(field);
    };
    for (const field of fields) for (const document of documents) remove(document, field.split("."), field);
    expect(removals.size).toBe(fields.length);
    expect(steps[0].documents).toBeGreaterThan(100);
    expect(await items.find().sort({ _id: 1 }).toArray()).toEqual(documents);
  });

  test("unsetFields fails on a field inside an array that its path does not declare", async () => {
    const { json, run, items, consent } = server.project({
      "0001_unset": { kind: "unsetFields", collection: "items", fields: ["a.x"] },
    });
    await items.insertOne({ _id: 1, a: [{ x: 1 }] });
    await json("up");
    expect(await run(`down --target 0 ${await consent(0)}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("still matches"),
    });
  });
});

for (const topology of ["replica-set", "standalone"]) {
  describeMongo(`restore on a ${topology}`, () => {
    const server = useMongo(topology);
    const restore = topology === "standalone" ? "restore --skip-writer-check" : "restore";

    test.for([forget, purge])("gives back the same bytes after $kind $update", async (migration) => {
      const { json, db, items, consent, bytes } = server.project({ "0001_lose": migration });
      const ordered = (...entries) => new Map(entries);
      const values = [
        ...[new Double(5), new Double(-0), Number.NaN, new Long(5), Long.MAX_VALUE, Decimal128.fromString("1.10")],
        ...[new BSONRegExp("a.b", "imsux"), new Binary(Buffer.from("guid-bytes-here!"), 3), new Code("x")],
        ...[new BSONSymbol("s"), new MinKey(), new Timestamp({ t: 0, i: 0 }), [[], [null]], "$path", "\ufeffé😀\0"],
        ...[ordered(["b", 1], ["2", 1], ["1", 1]), ordered(["$id", 1], ["$ref", "c"]), { $numberInt: "1" }],
        ...[ordered(["__proto__", 1], ["_bsontype", "x"], ["a.b", 1])],
      ];
      const documents = values.map((secret, id) =>
        ordered(["_id", ordered(["z", id], ["0", 0])], ["secret", secret], ["9", 1]),
      );
      await db.command({ insert: "items", documents });
      for (const distant of [Long.MAX_VALUE, Long.fromNumber(-9e15)]) {
        await items.updateOne({ _id: distant }, [{ $set: { secret: { $toDate: distant } } }], { upsert: true });
      }
      const before = await bytes();
      expect(before).toHaveLength(values.length + 2);

      await json(`up --batch-size 4 ${await consent()}`);
      expect(await items.countDocuments(forget.filter)).toBe(0);
      for (const _run of ["first", "again"]) {
        expect((await json(`${restore} 0001_lose`)).steps).toMatchObject([{ documents: before.length }]);
        expect(await bytes()).toEqual(before);
      }
    });

    test.for([forget, purge])("gives back a document of the greatest size after $kind $update", async (migration) => {
      const { json, db, items, consent } = server.project({ "0001_lose": migration });
      const secret = "x".repeat(16 * 1024 * 1024 - BSON.calculateObjectSize({ _id: 1, secret: "" }));
      await db.command({ insert: "items", documents: [{ _id: 1, secret }] });
      await items.insertOne({ _id: 2, secret: "small" });
      await json(`up ${await consent()}`);
      await json(`${restore} 0001_lose`);
      expect((await items.find().sort({ _id: 1 }).toArray()).map((item) => item.secret === secret)).toEqual([
        true,
        false,
      ]);
      expect(await items.countDocuments(forget.filter)).toBe(2);
    });

    test("leaves and lists documents that changed since, and fails", async () => {
      const { run, json, items, consent } = server.project({ "0001_forget": forget });
      await items.insertMany(secrets(3));
      await json(`up ${await consent()}`);
      await items.updateOne({ _id: 0 }, { $set: { other: new Double(1) } });
      await items.deleteOne({ _id: 1 });
      const { code, stderr } = await run(`${restore} 0001_forget`);
      expect(code).toBe(1);
      expect(stderr).toContain("0 in items: it was changed since");
      expect(stderr).toContain("1 in items: it was deleted since");
      expect(stderr).toContain("2 documents could not be put back");
      expect(await items.distinct("secret")).toEqual(["s2"]);
    });

    test.for([forget, purge])(
      "a second restore leaves what a user took away again after $kind $update",
      async (lose) => {
        const { json, items, consent, bytes } = server.project({ "0001_lose": lose });
        await items.insertMany(secrets(2));
        await json(`up ${await consent()}`);
        await json(`${restore} 0001_lose`);
        await (lose.delete ? items.deleteOne({ _id: 0 }) : items.updateOne({ _id: 0 }, forget.update));
        const before = await bytes();
        expect((await json(`${restore} 0001_lose`)).steps).toMatchObject([{ documents: 2 }]);
        expect(await bytes()).toEqual(before);
      },
    );

    test.for(["at once", "after a retry"])(
      "gives back every field of a down that failed between two, %s",
      async (when) => {
        const { run, json, db, items, consent, bytes } = server.project({
          "0001_unset": { kind: "unsetFields", collection: "items", fields: ["other", "secret"] },
        });
        await items.insertMany(secrets(6));
        await json("up");
        const [before, down] = [await bytes(), `down --target 0 --batch-size 2 ${await consent(0)}`];
        await db.command({ collMod: "items", validator: { $or: [{ _id: { $lt: 3 } }, forget.filter] } });
        expect((await run(down)).code).toBe(1);
        await db.command({ collMod: "items", validator: {} });
        if (when === "after a retry") await json(down);
        await json(`${restore} 0001_unset`);
        expect(await bytes()).toEqual(before);
      },
    );

    test("is refused once the saved documents are deleted", async () => {
      const { json, refused, db, items, consent } = server.project({ "0001_forget": forget });
      await items.insertMany(secrets(2));
      await json(`up ${await consent()}`);
      await db.collection("predeploy_migrations_saved").deleteMany({ migration: "0001_forget" });
      expect(await refused(`${restore} 0001_forget`)).toContain("no longer in predeploy_migrations_saved");
    });

    test("needs to know that no service writes only where it has no transactions", async () => {
      const { json, run, items, consent } = server.project({ "0001_forget": forget });
      await items.insertMany(secrets(2));
      await json(`up ${await consent()}`);
      expect((await run("restore 0001_forget")).code).toBe(topology === "standalone" ? 2 : 0);
    });

    test("fails on documents that a newer unique index turns down, after restoring the rest", async () => {
      const { run, json, items, consent } = server.project({
        "0001_purge": purge,
        "0002_unique": index("one_each", { name: 1 }, { unique: true }),
      });
      await items.insertMany([{ _id: "kept", name: 3 }, ...numbered(8, (name) => ({ name, secret: 1 }))]);
      await json(`up ${await consent()}`);
      expect(await run(`${restore} 0001_purge`)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("1 document could not be put back, such as 3 in items: E11000"),
      });
      expect(await items.countDocuments()).toBe(8);
      await items.deleteOne({ _id: "kept" });
      expect((await json(`${restore} 0001_purge`)).steps).toMatchObject([{ documents: 8 }]);
    });
  });
}
