// `verify --since` and `new --rename`, which work on files alone.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadMigrations } from "../src/index.ts";
import { counting, folder, index } from "./project.ts";

const retiring = { kind: "compensate", collection: "items", filter: { a: 1 }, delete: true };
const timeSeries = (settings) => ({
  kind: "collection",
  collection: "a",
  options: { timeseries: { timeField: "at", ...settings } },
});

/** A repository whose commit has one migration, in a folder below its root. */
async function branch(added) {
  const root = folder();
  mkdirSync(join(root.dir, "db,1"));
  const write = (files) =>
    root.write(Object.fromEntries(Object.entries(files).map(([id, file]) => [`db,1/${id}`, file])));
  const run = (line) => root.run(`${line} --dir ${join(root.dir, "db,1")}`);
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
      cwd: root.dir,
      stdio: "pipe",
    });
  write({ "0001_a": index("a", { a: 1 }, { expireAfterSeconds: 100 }) });
  await run("lock");
  git("init");
  git("add", ".");
  git("commit", "--no-gpg-sign", "--message", "First");
  write(added);
  rmSync(join(root.dir, "db,1/migrations.lock.json"));
  await run("lock");
  return run;
}

test("verify --since names each new step that is lossy, irreversible or unsafe", async () => {
  const modifying = (options) => ({ kind: "modifyIndex", collection: "items", name: "a", options });
  const run = await branch({
    "0002_fine": counting,
    "0003_longer": modifying({ expireAfterSeconds: 200 }),
    "0004_shorter": modifying({ expireAfterSeconds: 150 }),
    "0005_unique": index("b", { b: 1 }, { unique: true }),
    "0006_downtime": retiring,
    "0007_contract": { ...retiring, unusedSince: 1 },
    "0008_rules": { kind: "collection", collection: "items", validator: { a: 1 } },
    "0009_drop": { ...index("b", { b: 1 }), kind: "dropIndex" },
  });
  const { code, stdout } = await run("verify --since HEAD --json");
  expect([code, ...JSON.parse(stdout).findings.map(({ id, risk }) => `${id} ${risk}`)]).toEqual([
    0,
    ...["0004_shorter lossy", "0005_unique unsafe"],
    ...["0006_downtime lossy", "0006_downtime unsafe", "0006_downtime irreversible"],
    ...["0007_contract lossy", "0008_rules unsafe", "0009_drop unsafe"],
  ]);
});

test("verify --since follows an index through its migrations, and takes empty options for none", async () => {
  const expiring = { kind: "modifyIndex", collection: "items", name: "a", options: { expireAfterSeconds: 500 } };
  const run = await branch({
    "0002_drop": { ...index("a", { a: 1 }, { expireAfterSeconds: 100 }), kind: "dropIndex", unusedSince: 1 },
    "0003_again": index("a", { a: 1 }, { unique: true }),
    "0004_expire": expiring,
    "0005_longer": { ...expiring, options: { expireAfterSeconds: 600 } },
    "0006_rules": { kind: "collection", collection: "users", options: {}, validator: { a: 1 } },
    "0007_fresh": { kind: "collection", collection: "log", options: { capped: true, size: 4096 }, validator: { a: 1 } },
  });
  const { findings } = JSON.parse((await run("verify --since HEAD --json")).stdout);
  expect(findings.map(({ id, risk }) => `${id} ${risk}`)).toEqual([
    "0003_again unsafe",
    "0004_expire lossy",
    "0004_expire irreversible",
    "0006_rules unsafe",
  ]);
});

test("verify --since fails on a contract step that comes too early, and writes annotations", async () => {
  const run = await branch({
    "0002_fill": { ...counting, down: undefined, irreversible: "100%\n::error::no" },
    "0003_early": { ...index("a", { a: 1 }), kind: "dropIndex", unusedSince: 2 },
  });
  const { code, stdout } = await run("verify --since HEAD --format github");
  expect([code, ...stdout.trim().split("\n")]).toEqual([
    1,
    "::warning file=db%2C1/0002_fill.json,line=1,title=This migration is irreversible::A down cannot pass it: 100%25%0A::error::no",
    expect.stringMatching(/^::error file=db%2C1\/0003_early.json,.*Move it to a later release/),
    "Reviewed 2 new migrations: 2 findings.",
  ]);
});

test("verify --since refuses an unknown commit, and an edit that was locked anew", async () => {
  const run = await branch({ "0001_a": index("a", { b: 1 }) });
  expect(await run("verify --since mian")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('cannot find "mian"'),
  });
  expect(await run("verify --since HEAD")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("edited since HEAD"),
  });
});

test("new --rename adds one step for each release, whatever comes between", async () => {
  const { dir, run, write } = folder();
  const rename = () => run("new --rename users.profile.name profile.fullName");
  expect((await rename()).stdout).toContain("writes both profile.name and profile.fullName");
  expect(await rename()).toMatchObject({ code: 2, stderr: expect.stringContaining("belongs in a later release") });
  write({ "0002_other": index("a", { a: 1 }) });
  await run("lock");
  await rename();
  await run("lock");
  await rename();
  expect(await rename()).toMatchObject({ code: 2, stderr: expect.stringContaining("ends that rename already") });
  expect(loadMigrations(dir).map(({ definition }) => definition)).toMatchObject([
    { kind: "backfill" },
    { kind: "createIndex" },
    { kind: "backfill", keepOnDown: true },
    { kind: "compensate", unusedSince: 3, copiedTo: { "profile.name": "profile.fullName" } },
  ]);
  expect(readdirSync(join(dir, "later"))).toEqual([]);
});

test.for([
  "users fullName",
  "users.name name",
  "users.name name.first",
  "users._id id",
  "users.a.$[].b c",
  "users.a b c",
])("new --rename %s is refused, and writes nothing", async (operands) => {
  const { dir, run } = folder();
  expect([(await run(`new --rename ${operands}`)).code, readdirSync(dir)]).toEqual([2, []]);
});

test.for([
  [{ ...retiring, unusedSince: 1 }, "unusedSince: 1 is not below this file's own version, 1"],
  [{ ...retiring, unusedSince: "0" }, "unusedSince: Invalid input"],
  [{ ...retiring, unusedSince: 0, copiedTo: { a: "b" } }, 'an "$unset" of exactly those fields'],
  [{ ...index("a", { a: 1 }), unusedSince: 0 }, '"unusedSince"'],
  [{ kind: "collection", collection: "a", options: { capped: true } }, '"capped" needs a "size"'],
  [{ kind: "collection", collection: "a", options: { capped: true, size: 4096, max: 0 } }, "options.max: Too small"],
  [timeSeries({ timeField: "a.at" }), "timeField: expected the name of a top-level field"],
  [timeSeries({ metaField: "at" }), '"metaField" has to differ from "timeField"'],
  [timeSeries({ bucketMaxSpanSeconds: 5 }), "have to be equal"],
  [timeSeries({ granularity: "hours", bucketMaxSpanSeconds: 5, bucketRoundingSeconds: 5 }), "takes the place of"],
  [{ kind: "modifyIndex", collection: "a", name: "a", options: {} }, 'needs "expireAfterSeconds" or "hidden"'],
])("%j is refused", async ([file, cause]) => {
  expect(await folder({ "0001_a": file }).run("lock")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(cause),
  });
});
