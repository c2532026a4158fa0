// Everything that needs no database: the files, the lock file and the command line itself.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import { afterAll, describe, expect, test } from "vitest";
import published from "../migration.schema.json" with { type: "json" };
import { Terminal } from "../src/cli/terminal.ts";
import { jsonSchema } from "../src/files/definition.ts";
import { loadMigrations, verify } from "../src/index.ts";
import { counting, folder, index } from "./project.ts";

const byA = index("by_a", { a: 1 });
const checksumOf = (content, others = {}) => {
  const name = typeof content === "string" ? "0001_a.json" : "0001_a";
  return loadMigrations(folder({ [name]: content, ...others }).dir)[0].checksum;
};
const setting = (value) => `{"kind":"backfill","collection":"c","filter":{"a":null},"update":{"$set":{"a":${value}}}}`;

describe("the checksum", () => {
  test("stays what databases have on record", () => {
    const example = fileURLToPath(new URL("../examples/catch-up/migrations", import.meta.url));
    expect(verify(example)).toHaveLength(4);
    expect(checksumOf(counting)).toBe("sha256:e3b8f5f44a915921b5c1beb1912dd5429c812a2b274815f48a57fcace224a7fe");
  });

  const pretty = JSON.stringify(counting, null, 2);
  test.for(
    Object.entries({
      "a byte order mark and CRLF": `\ufeff${pretty.replaceAll("\n", "\r\n")}\r\n`,
      "comments and a trailing comma": `// why\n${pretty.replace(/\n}$/, ", /* end */\n}")}`,
      "a description, a schema and a default": { ...counting, description: "x", $schema: "y", requiresBinding: false },
      "the order of keys and operators": Object.fromEntries(
        Object.entries({ ...counting, update: { $inc: { visits: 1 }, $set: { done: true } } }).reverse(),
      ),
      "another spelling of a number": pretty.replace('"visits": 1', '"visits": { "$numberInt": "1" }'),
    }),
  )("ignores %s", ([, content]) => {
    expect(checksumOf(content)).toBe(checksumOf(counting));
  });

  test("tells apart number types, and key order where the server heeds it", () => {
    const values = [
      "1",
      "1.0",
      '{"$numberLong":"1"}',
      '"1"',
      '{"b":1,"2":1}',
      '{"2":1,"b":1}',
      "9007199254740992",
      "9007199254740993",
    ];
    const others = [index("i", { a: 1, b: 1 }), index("i", { b: 1, a: 1 }), byA, { ...byA, requiresBinding: true }];
    const contents = [...values.map(setting), ...others];
    expect(new Set(contents.map((content) => checksumOf(content))).size).toBe(contents.length);
  });

  test("covers a script's text, but not its line ends", () => {
    const withText = (text) => checksumOf({ kind: "script", module: "a.mjs" }, { "a.mjs": text });
    expect(withText("\ufeffone\r\ntwo")).toBe(withText("one\ntwo"));
    expect(withText("one\nthree")).not.toBe(withText("one\ntwo"));
  });
});

describe("bad files", () => {
  const one = (content) => ({ [typeof content === "string" ? "0001_a.json" : "0001_a"]: content });
  const updating = (update) => one({ ...counting, update });

  test.for([
    [{ "0001_a": byA, "0003_c": byA }, "0003_c.json: expected version 2"],
    [{ "0001_a": byA, "0001_b": byA }, "0001_b.json: version 1 is taken by 0001_a"],
    [{ "0001-a": byA }, "0001-a.json: a migration's name looks like"],
    [{ "0001_a": byA, "0002_b.json.txt": "{}" }, "0002_b.json.txt: a migration's name looks like"],
    [{}, "holds no migrations"],
    [one(""), "0001_a.json:1: not valid JSON"],
    [one('{\n"kind": “createIndex”}'), "0001_a.json:2: not valid JSON: invalid symbol at “createIndex”"],
    [one('{"name": 1,\n"name": 2}'), '0001_a.json:2: the key "name" appears twice'],
    [one("[]"), "0001_a.json: must hold one JSON object"],
    [one("[".repeat(100_000)), "nested more than 100 levels"],
    [one(" ".repeat(5_000_000)), "larger than 4 MB"],
    [{ "0001_a.json": Buffer.from("\ufeff{}", "utf16le") }, "not valid for encoding utf-8"],
    [one({ ...byA, kind: "createindex" }), "0001_a.json: kind:"],
    [one({ ...byA, colection: "x" }), '0001_a.json: Unrecognized key: "colection"'],
    [one({ ...byA, name: undefined }), "0001_a.json: name: is missing"],
    [one({ ...byA, options: { uniqe: true } }), '0001_a.json: options: Unrecognized key: "uniqe"'],
    [one({ ...byA, options: { unique: "true" } }), "0001_a.json: options.unique:"],
    [one({ ...byA, key: { a: "asc" } }), "0001_a.json: key.a: expected 1, -1"],
    [one({ ...byA, kind: "dropIndex", name: "*" }), "0001_a.json: name:"],
    [one({ ...byA, collection: "items " }), "0001_a.json: collection:"],
    [one({ ...byA, supersedes: ["0001_a"] }), 'supersedes: "0001_a" is not an earlier migration'],
    [one({ ...counting, filter: {} }), "filter: is empty"],
    [one({ ...counting, irreversible: "why" }), 'has both "down" and "irreversible"'],
    [updating({ $sett: { a: 1 } }), 'update: unknown update operator "$sett"'],
    [updating({ done: true }), 'update: unknown update operator "done"'],
    [updating({ $unset: { a: 1 } }), "update: $unset removes data"],
    [updating({ $rename: { a: "b" } }), "update: $rename removes data"],
    [updating({ $push: { a: { $each: [], $slice: 1 } } }), "update: $slice removes data"],
    [updating([{ $project: { a: 1 } }]), "update: $project removes data"],
    [updating([{ $set: { a: { $cond: [true, "$$REMOVE", 1] } } }]), "update: $$REMOVE removes data"],
    [one(setting('{"$date":"2026-10-14T09:30:00"}')), "is not a date with a time zone"],
    [one(setting('{"$date":"2026-02-30"}')), "is not a date with a time zone"],
    [one(setting('{"$numberInt":"1,5"}')), "0001_a.json:1: Input: '1,5'"],
    [one(setting('{"$oid":"xyz"}')), "0001_a.json:1:"],
    [one(setting("99999999999999999999")), "0001_a.json:1:"],
    [one({ kind: "unsetFields", collection: "c", fields: ["a.$[]"] }), "fields.0: expected a path"],
    [one({ kind: "compensate", collection: "c", filter: { a: 1 } }), 'needs either "update" or "delete"'],
    [one({ kind: "script", module: "gone.mjs" }), "0001_a.json: module: there is no file"],
  ])("%#: exit 2, naming the file and the cause", async ([files, message]) => {
    const { code, stderr } = await folder(files).run("lock");
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });

  test("what editors and file managers leave in the folder is passed over", () => {
    const { dir } = folder({ "0001_a": byA, "0001_a.json~": "", "._0001_a.json": "", "README.md": "" });
    expect(loadMigrations(dir)).toHaveLength(1);
  });
});

test("the lock file only grows", async () => {
  const { run, write, dir } = folder({ "0001_a": byA });
  expect((await run("verify")).stderr).toContain('run "lock"');
  await run("lock");
  write({ "0002_b": counting });
  expect(await run("verify")).toMatchObject({ code: 2, stderr: expect.stringContaining("0002_b.json: is not in") });
  expect((await run("lock")).stdout).toBe("Locked 0002_b.\n");
  expect(await run("verify")).toMatchObject({ code: 0, stdout: "Verified 2 migrations.\n" });

  const locked = readFileSync(join(dir, "migrations.lock.json"), "utf8");
  write({ "0001_a": index("by_a", { a: -1 }) });
  for (const command of ["verify", "lock"]) expect((await run(command)).stderr).toContain("edited after it was locked");
  expect(readFileSync(join(dir, "migrations.lock.json"), "utf8")).toBe(locked);

  const inserted = folder({ "0001_a": byA, "0002_new": byA, "0003_b": counting, "migrations.lock.json": locked });
  expect((await inserted.run("lock")).stderr).toContain("entry 2 of migrations.lock.json is 0002_b");
});

test("new starts the next file, which is refused until it is filled in", async () => {
  const { run, dir } = folder({ "0001_a": byA });
  await run("new Café orders by date --kind backfill");
  await run("new slugs --kind script");
  expect(readdirSync(dir).slice(1)).toEqual(["0002_Cafe_orders_by_date.json", "0003_slugs.json", "0003_slugs.mjs"]);
  expect((await run("lock")).stderr).toContain("0002_Cafe_orders_by_date.json: collection: expected");
  expect((await run("new x --kind index")).code).toBe(2);
});

test("the published JSON Schema is current, and catches mistakes in an editor", () => {
  expect(published).toEqual(jsonSchema());
  const isValid = new Ajv({ strict: false }).compile(published);
  expect([byA, counting].map((content) => isValid(JSON.parse(JSON.stringify(content))))).toEqual([true, true]);
  const mistakes = [{ ...byA, options: { uniqe: true } }, { ...counting, update: { $sett: {} } }, { kind: "backfill" }];
  expect(mistakes.map((content) => isValid(content))).toEqual([false, false, false]);
});

describe("the command line", async () => {
  // Stands where the database would be, to show that a refusal comes before any connection.
  let connections = 0;
  const listener = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  afterAll(() => void listener.close());
  const host = `127.0.0.1:${listener.address().port}`;
  const env = { MONGODB_URI: `mongodb://${host}`, MONGODB_DATABASE: "none" };

  test.for([
    ["", env, "Usage: mongo-predeploy COMMAND"],
    ["migrate", env, '"migrate" is not a command'],
    ["up --forse", env, "Unknown option '--forse'"],
    ["up --target 3", env, "--target goes only with down or plan"],
    ["up 3", env, "Usage: mongo-predeploy up [flags]"],
    ["restore", env, "Usage: mongo-predeploy restore ID"],
    ["down", env, "down needs --target or PREDEPLOY_MIGRATION_TARGET"],
    ["down", { ...env, PREDEPLOY_MIGRATION_TARGET: "2.0e+07" }, "PREDEPLOY_MIGRATION_TARGET must be a whole number"],
    ["up", { ...env, PREDEPLOY_MIGRATION_SKIP_WRITER_CHECK: "no!" }, "must be true or false"],
    ["up --batch-size 0", env, "--batch-size must be a whole number from 1"],
    ["up --prefix a.b", env, 'The prefix "a.b"'],
    ["up --dir nowhere", env, "nowhere: cannot be read as the folder of migrations"],
    ["up", {}, "MONGODB_URI is not set"],
    ["up", { MONGODB_URI: env.MONGODB_URI }, "MONGODB_DATABASE is not set"],
  ])("%s is refused: %#", async ([line, variables, message]) => {
    const { code, stderr } = await folder({ "0001_a": byA }).run(line, variables);
    expect([code, stderr, connections]).toEqual([2, expect.stringContaining(message), 0]);
  });

  test.for([
    "mongo://me:hunter2@HOST",
    "mongodb://me:x@hunter2@HOST",
    "mongodb://me:1/hunter2@HOST",
    "mongodb://me:1?hunter2@HOST",
    "mongodb://me:hunter2#x@HOST",
    "mongodb://me:hunter2 %zz@HOST",
    "mongodb://me:hunter2@HOST:port",
    "mongodb://me:hunter2@",
  ])("%s is refused without printing the password", async (uri) => {
    // The folder is empty, so a string that wrongly passed would still lead nowhere.
    const { code, stdout, stderr } = await folder().run("up --json", {
      ...env,
      MONGODB_URI: uri.replace("HOST", host),
    });
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^MONGODB_URI.* is not valid/)]);
    expect(stdout + stderr).not.toContain("hunter2");
  });

  test("a connection string given as an argument is not echoed", async () => {
    expect((await folder().run(`mongodb://me:hunter2@${host}`)).stderr).toContain(`"mongodb://***@${host}" is not`);
  });

  test("progress is a bar on a terminal, and a line now and then in a log", () => {
    const shown = (isTTY) => {
      const writes = [];
      const terminal = new Terminal({ isTTY, write: (text) => writes.push(text) });
      for (let second = 0; second <= 10; second++) {
        terminal.progress({ id: "0001_a", phase: "items", done: second * 100, total: 4000 }, second * 1000);
      }
      return writes;
    };
    expect(shown(false)).toEqual(["0001_a: items, 25% of 4,000, 30.0 s left\n"]);
    expect(shown(true).at(-1)).toBe("\r\x1b[K[#####               ] 25% of 4,000, 30.0 s left  items");
  });
});
