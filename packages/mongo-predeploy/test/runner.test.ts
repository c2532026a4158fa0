import { execFile } from "node:child_process";
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { MongoClient } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { applyIndexMigrations, assertNoStartupIndexes, createSchemaGate, registerWriter } from "../src/index.ts";
import { counting, describeMongo, failPoint, folder, index, numbered, useMongo } from "./project.ts";

const first = { "0001_a": index("a", { a: 1 }) };
const both = { ...first, "0002_b": index("b", { b: 1 }) };
const ids = (result) => result.steps.map(({ id }) => id);

describeMongo("the runner and the service's side", () => {
  const server = useMongo("replica-set");

  test("the example: up, the new release saves, down to 3, and up again", async () => {
    const example = fileURLToPath(new URL("../examples/catch-up", import.meta.url));
    const { json, env, indexNames, bytes } = server.project();
    const service = async (action) =>
      (await promisify(execFile)(process.execPath, [join(example, "service.mjs"), action], { env })).stdout;
    const dir = `--dir ${join(example, "migrations")}`;

    await service("seed");
    const old = await bytes("studies");
    expect((await json(`up ${dir}`)).steps.map(({ outcome }) => outcome)).toEqual([
      "applied",
      "applied",
      "applied",
      "noop",
    ]);
    await service("save");
    const saved = await bytes("studies");
    expect(await service("read")).toContain("cannot read 1000 studies");

    const { confirm } = await json(`plan --target 3 ${dir}`);
    expect(await json(`down --target 3 --confirm ${confirm} --skip-writer-check ${dir}`)).toMatchObject({ version: 3 });
    expect(await bytes("studies")).toEqual(old);
    expect(await indexNames("studies")).toEqual(["by_workload_bucket", "by_bulk_update"]);
    expect(await indexNames("projects")).toEqual(["by_upload_status"]);

    expect(ids(await json(`up ${dir}`))).toEqual(["0004_tally_reservation_fields"]);
    await service("save");
    expect(await bytes("studies")).toEqual(saved);
  });

  test("goes up in order and down newest first", async () => {
    const { json } = server.project(both);
    expect(ids(await json("up"))).toEqual(["0001_a", "0002_b"]);
    expect(ids(await json("down --target 0"))).toEqual(["0002_b", "0001_a"]);
  });

  test("with nothing pending it takes no lease and writes nothing", async () => {
    const { json, run, contents } = server.project(both);
    await json("up");
    const before = await contents();
    expect(await run("up")).toEqual({ code: 0, stdout: "Nothing to do. The database is at version 2.\n", stderr: "" });
    await json("status");
    expect(await contents()).toEqual(before);
  });

  test("an older release leaves a database that is ahead alone, and cannot take it down", async () => {
    const { json, refused, indexNames } = server.project({
      ...both,
      "0003_drop": { ...first["0001_a"], kind: "dropIndex" },
    });
    await json("up");
    const older = `--dir ${folder(first).dir}`;
    expect(await json(`up ${older}`)).toEqual({ version: 3, pending: [], steps: [] });
    await json(`check ${older}`);
    expect((await json(`status ${older}`)).migrations.map(({ known }) => known)).toEqual([true, false, false]);
    expect(await refused(`down --target 0 ${older}`)).toContain("0003_drop is applied but is not in this folder");
    expect(await indexNames()).toEqual(["b"]);
  });

  test("refuses an applied file that was edited or renamed, but not one that was only described anew", async () => {
    const { json, refused, write, dir } = server.project(first);
    await json("up");
    write({ "0001_a": { ...first["0001_a"], description: "Better words." } });
    await json("up");
    write({ ...both, "0001_a": index("a", { a: -1 }) });
    expect(await refused("up")).toContain("0001_a.json: was edited after it was applied");
    expect((await json("status")).warnings).toContainEqual(expect.stringContaining("was edited"));
    write(first);
    renameSync(join(dir, "0001_a.json"), join(dir, "0001_z.json"));
    expect(await refused("up")).toContain("0001_z.json: this database ran 0001_a as version 1");
  });

  test("up and down hold the files to the lock file", async () => {
    const { json, refused, write, dir } = server.project(both);
    await json("lock");
    await json("up");
    rmSync(join(dir, "0002_b.json"));
    expect(await refused("up")).toContain("lists 0002_b, but its file is gone");
    write({ ...both, "0003_c": index("c", { c: 1 }) });
    expect(await refused("down --target 0")).toContain("0003_c.json: is not in migrations.lock.json");
  });

  test.for([
    [{ ...counting, filter: { done: { $exsts: false } } }, "unknown operator: $exsts"],
    [{ ...counting, update: [{ $set: { done: { $tolower: "$a" } } }] }, "$tolower"],
    [{ ...counting, update: { $set: { "list.$[e].done": 1 } } }, "No array filter found"],
    [{ ...counting, down: { filter: { $nand: [] }, update: counting.down.update } }, "$nand"],
    [index("b", { b: 1 }, { partialFilterExpression: { b: { $exist: true } } }), "unknown operator: $exist"],
    [index("b", { b: 1 }, { collation: { locale: "english" } }), "english"],
    [{ kind: "script", module: "broken.mjs" }, "broken.mjs: cannot be loaded"],
    [{ kind: "script", module: "empty.mjs" }, "empty.mjs: exports no function named up"],
  ])("a later file that cannot run stops the earlier ones too: %j", async ([second, cause]) => {
    const { refused } = server.project({
      ...first,
      "0002_b": second,
      "broken.mjs": "export up(",
      "empty.mjs": "export {};",
    });
    expect(await refused("up")).toContain(cause);
  });

  test("down refuses to cross an irreversible migration, even an adopted one, or to go above the version", async () => {
    const { down: _down, ...forward } = counting;
    const { json, refused } = server.project({
      "0001_count": { ...forward, irreversible: "the old values are unknown" },
      "0002_b": index("b", { b: 1 }),
    });
    await json("baseline 0001_count");
    await json("up");
    expect(await refused("down --target 0")).toContain("0001_count is irreversible: the old values are unknown");
    expect(await refused("down --target 3")).toContain("The target 3 is above the database's version, 2");
    expect(ids(await json("down --target 1"))).toEqual(["0002_b"]);
  });

  test("baseline records without running, and a gap below it does not count towards the version", async () => {
    const { json, refused, items } = server.project({ ...first, "0002_count": counting });
    await items.insertMany(numbered(3));
    expect(await refused("baseline 0002_count 0009_none")).toContain('no migration named "0009_none"');
    expect(await json("baseline 0002_count")).toMatchObject({ version: 0, pending: ["0001_a"] });
    expect(await json("up")).toMatchObject({ version: 2, steps: [{ id: "0001_a" }] });
    await json("sweep");
    expect(await items.countDocuments({ done: true })).toBe(0);
    expect(await refused("restore 0002_count")).toContain("has saved no documents");
  });

  test("a superseded migration stays where it is applied, and is skipped elsewhere", async () => {
    const replacement = { "0002_b": { ...both["0002_b"], supersedes: ["0001_a"] } };
    const [staging, production] = [server.project(first), server.project({ ...first, ...replacement })];
    await staging.json("up");
    staging.write(replacement);
    for (const { json } of [staging, production]) expect((await json("up")).version).toBe(2);
    expect([await staging.indexNames(), await production.indexNames()]).toEqual([["a", "b"], ["b"]]);
    expect(await production.json("down --target 0")).toMatchObject({ pending: ["0001_a", "0002_b"] });
  });

  test("a prefix names the collections and the variables", async () => {
    const { run, db, indexNames } = server.project(both);
    expect(
      (
        await run("--prefix syrf", {
          SYRF_MIGRATION_MODE: "up",
          SYRF_MIGRATION_ACTOR: "argocd",
          SYRF_MIGRATION_TARGET: "",
        })
      ).code,
    ).toBe(0);
    const names = (await db.listCollections().toArray()).map(({ name }) => name).sort();
    expect(names).toEqual(["items", "syrf_metadata", "syrf_migrations", "syrf_migrations_lock"]);
    expect(await db.collection("syrf_migrations").distinct("appliedBy.actor")).toEqual(["argocd"]);
    await run("", { PREDEPLOY_MIGRATION_PREFIX: "syrf", SYRF_MIGRATION_MODE: "down", SYRF_MIGRATION_TARGET: "0" });
    expect(await indexNames()).toEqual([]);
  });

  test("the gate is unhealthy, then healthy by itself, then at worst degraded", async () => {
    const { json, db, dir, items } = server.project(first);
    const client = new MongoClient(server.mongo.uri, { appName: "gate" });
    onTestFinished(() => client.close());
    const gate = createSchemaGate({ db: client.db(db.databaseName), dir, recheckSeconds: 0 });
    expect(await gate.check()).toEqual({ status: "unhealthy", problems: ["0001_a is not applied."] });
    await json("up");
    expect(await gate.check()).toEqual({ status: "healthy", problems: [] });

    const mend = await failPoint(server.mongo.client, "failCommand", {
      failCommands: ["find"],
      errorCode: 13,
      appName: "gate",
    });
    await expect
      .poll(gate.check)
      .toEqual({ status: "degraded", problems: [expect.stringContaining("could not be read")] });
    await mend();
    await expect.poll(gate.check).toMatchObject({ status: "healthy" });
    await items.dropIndex("a");
    await expect
      .poll(gate.check)
      .toEqual({ status: "degraded", problems: ["0001_a: the index a on items is missing."] });
  });

  test("check exits 1 until the schema is there, and can wait for it", async () => {
    const { run, json, start } = server.project(first);
    expect(await run("check")).toMatchObject({ code: 1, stdout: expect.stringContaining("0001_a is not applied") });
    const waiting = start("check --wait 100");
    await expect.poll(() => waiting.output).toContain("0001_a is not applied");
    await json("up");
    expect(await waiting.exited).toBe(0);
  });

  test("start-up applies index migrations, and never goes past one of another kind", async () => {
    const { db, dir, items, indexNames } = server.project({
      ...first,
      "0002_count": counting,
      "0003_b": both["0002_b"],
    });
    await items.insertMany(numbered(3));
    expect(await applyIndexMigrations({ db, dir })).toMatchObject({ version: 1, pending: ["0002_count", "0003_b"] });
    expect(await indexNames()).toEqual(["a"]);
    expect(await items.countDocuments({ done: true })).toBe(0);
  });

  test("the start-up check fails on a new index in a governed collection only", async () => {
    const { db, dir, items } = server.project(first);
    const options = { db, dir, allow: ["items.legacy_1"] };
    await assertNoStartupIndexes(options, () =>
      Promise.all([items.createIndex("legacy"), db.collection("small").createIndex("x")]),
    );
    await expect(assertNoStartupIndexes(options, () => items.createIndex("x"))).rejects.toThrow('items.x_1 { "x": 1 }');
  });

  test("announce holds an entry until it is stopped", async () => {
    const { json, start } = server.project(first);
    const sidecar = start("announce --service billing");
    await expect.poll(async () => (await json("status")).writers).toMatchObject([{ service: "billing" }]);
    sidecar.child.kill("SIGTERM");
    expect(await sidecar.exited).toBe(0);
    expect((await json("status")).writers).toEqual([]);
  });

  test("an entry is renewed while its writer lives, and expires when it cannot renew", async () => {
    const { json, db } = server.project(first);
    const client = new MongoClient(server.mongo.uri, { appName: "writer" });
    const entry = await registerWriter({ db: client.db(db.databaseName), service: "api", expirySeconds: 0.6 });
    onTestFinished(() => entry.close().then(() => client.close()));
    const expiries = new Set();
    await expect.poll(async () => expiries.add((await json("status")).writers[0]?.expiresAt).size).toBeGreaterThan(2);
    await failPoint(server.mongo.client, "failCommand", { failCommands: ["update"], errorCode: 13, appName: "writer" });
    await expect.poll(async () => (await json("status")).writers).toEqual([]);
  });
});
