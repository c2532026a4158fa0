// Measures mongo-predeploy with its default settings against a bare `updateMany` and against migrate-mongo.
// Usage: node bench/migrations.mjs [--documents 500000] [--rounds 3] [--only backfill|noop]
//   [--server replica-set|standalone]
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { ObjectId } from "mongodb";
import { startMongo } from "../test/support/mongod-servers.mjs";
import { cached } from "../test/support/programs.mjs";
import { cpuOf } from "./lib/processes.mjs";
import { table } from "./lib/publish.mjs";
import { median, quantile } from "./lib/statistics.mjs";

const { values: options } = parseArgs({
  options: {
    documents: { type: "string", default: "500000" },
    rounds: { type: "string", default: "3" },
    only: { type: "string" },
    server: { type: "string" },
  },
});
const documents = Number(options.documents);
const rounds = Number(options.rounds);
const peerVersion = "14.0.7";
const writesPerSecond = 200;

const execute = promisify(execFile);
const bin = fileURLToPath(new URL("../packages/mongo-predeploy/dist/bin.js", import.meta.url));
const filter = { status: { $ne: "active" } };
const update = { $set: { status: "active" } };

/** Loaded into the measured process, to report its peak memory as it ends. */
const memoryProbe = `data:text/javascript,let peak = 0;
  const sample = () => (peak = Math.max(peak, process.memoryUsage.rss()));
  setInterval(sample, 20).unref();
  process.on("exit", () => console.error("peak", sample()));`;

const scratch = mkdtempSync(join(tmpdir(), "bench-migrations-"));
const servers = { "replica-set": "A replica set of one member", standalone: "A standalone server" };
let mongo;
try {
  console.log(`## Migrations\n\nMajority writes, Node ${process.version}, ${cpus().length} × ${cpus()[0].model}.`);
  for (const [index, topology] of (options.server ? [options.server] : Object.keys(servers)).entries()) {
    if (options.only === "noop" && index > 0) break;
    mongo = await startMongo(topology, { cacheGigabytes: 1 });
    try {
      const { version } = await mongo.client.db().admin().serverInfo();
      console.log(`\n### ${servers[topology]}, MongoDB ${version}`);
      if (options.only !== "noop") await benchmarkBackfill(topology);
      if (options.only !== "backfill" && index === 0) await benchmarkNothingToDo();
    } finally {
      await mongo.stop();
    }
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}

async function benchmarkBackfill(topology) {
  const dir = writeFolder(topology, {
    "0001_status.json": { kind: "backfill", collection: "items", filter, update },
  });

  /** @type {(db: import("mongodb").Db) => Promise<object>} */
  const bare = (db) => db.collection("items").updateMany(filter, update, { writeConcern: { w: "majority" } });
  /** @type {(db: import("mongodb").Db) => Promise<object>} */
  const ours = async (db) => {
    const { stdout, stderr } = await node(["--import", memoryProbe, bin, "up", "--json", "--dir", dir], db);
    return { stepMs: JSON.parse(stdout).steps[0].durationMs, bytes: Number(/peak (\d+)/.exec(stderr)[1]) };
  };

  const idle = () => sleep(3000);
  const runs = { bare: [], ours: [], tenth: [], idleWriter: [], bareWriter: [], oursWriter: [] };
  for (let round = 0; round < rounds; round++) {
    runs.bare.push(await onFreshData(documents, bare));
    runs.ours.push(await onFreshData(documents, ours));
    runs.tenth.push(await onFreshData(documents / 10, ours));
    for (const [name, work] of Object.entries({ idleWriter: idle, bareWriter: bare, oursWriter: ours })) {
      runs[name].push(await onFreshData(documents, (db) => whileWriting(db, work), work !== idle));
    }
  }
  const labels = { bare: "One bare `updateMany`", ours: "`mongo-predeploy up`" };
  const typical = (name, figure) => median(runs[name].map((run) => run[figure]));
  const peak = (name) => `${Math.round(Math.max(...runs[name].map(({ bytes }) => bytes)) / 1e6)} MB`;
  const all = (name) => runs[name].map(({ ms }) => (ms / 1000).toFixed(1)).join(", ");

  printTable(
    `Backfill of ${documents.toLocaleString("en-US")} documents of 500 bytes; the command's start-up is included`,
    [
      ["", "Median", "Rounds (s)", "Against `updateMany`", "Server's CPU"],
      ...Object.entries(labels).map(([name, label]) => [
        label,
        seconds(typical(name, "ms")),
        all(name),
        ratio(typical(name, "ms"), typical("bare", "ms")),
        seconds(typical(name, "serverMs")),
      ]),
    ],
  );
  printTable("Scaling, by the duration that the step records", [
    ["Documents", "Median", "Against the smaller", "Peak memory"],
    ...[
      ["tenth", documents / 10],
      ["ours", documents],
    ].map(([name, size]) => [
      size.toLocaleString("en-US"),
      seconds(typical(name, "stepMs")),
      ratio(typical(name, "stepMs"), typical("tenth", "stepMs")),
      peak(name),
    ]),
  ]);

  printTable(
    `A service that updates ${writesPerSecond} documents a second in the same collection, as medians of the rounds`,
    [
      ["During", "Took", "p50", "p99", "Slowest", "p99 in another collection", "p99 against `updateMany`"],
      ...Object.entries({ idle: "Nothing", ...labels }).map(([name, label]) => [
        label,
        seconds(typical(`${name}Writer`, "ms")),
        ...["p50", "p99", "slowest", "elsewhere"].map((figure) => `${typical(`${name}Writer`, figure).toFixed(1)} ms`),
        ratio(typical(`${name}Writer`, "p99"), typical("bareWriter", "p99")),
      ]),
    ],
  );
}

/** Times the work on newly made documents, and checks that it changed all of them. */
async function onFreshData(size, work, changesAll = true) {
  const db = mongo.freshDatabase();
  const thousands = { $documents: [{ thousand: { $range: [0, size, 1000] } }] };
  const numbers = { $range: ["$thousand", { $min: [size, { $add: ["$thousand", 1000] }] }] };
  const fields = { _id: { $toObjectId: { $concat: ["0".repeat(14), { $toString: { $add: ["$number", 1e9] } }] } } };
  await db
    .aggregate([
      ...[thousands, { $unwind: "$thousand" }, { $project: { number: numbers } }, { $unwind: "$number" }],
      ...[{ $set: { ...fields, text: "x".repeat(455) } }, { $out: "items" }],
    ])
    .toArray();
  await db.admin().command({ fsync: 1 }); // So that no run pays for writing out the data that it was given.

  const serverCpu = () => cpuOf([mongo.members[0].process.pid]);
  const [cpuBefore, startedAt] = [serverCpu(), performance.now()];
  const result = await work(db);
  const [ms, serverMs] = [performance.now() - startedAt, serverCpu() - cpuBefore];
  const changed = await db.collection("items").countDocuments(update.$set);
  if (changesAll && changed !== size) throw new Error(`${changed} of ${size} documents were changed.`);
  await db.dropDatabase();
  return { ...result, ms, serverMs };
}

/**
 * Writes on a timer, without waiting for the last write, so that a stall counts against every write that it delays.
 * Writes to another collection meet no batch, so they show how much of the delay is only a busy server's.
 */
async function whileWriting(db, work) {
  const [writes, elsewhere] = [[], []];
  await db.createCollection("others");
  const timer = setInterval(() => {
    const number = (writes.length * 104_729) % documents;
    const _id = new ObjectId(String(number + 1e9).padStart(24, "0"));
    const startedAt = performance.now();
    const write = async (name) => {
      await db.collection(name).updateOne({ _id }, { $inc: { views: 1 } }, { upsert: true });
      return performance.now() - startedAt;
    };
    if (writes.length % 2 === 0) elsewhere.push(write("others"));
    writes.push(write("items"));
  }, 1000 / writesPerSecond);
  await work(db).finally(() => clearInterval(timer));
  const latencies = await Promise.all(writes);
  const views = [{ $match: { views: { $gt: 0 } } }, { $group: { _id: null, kept: { $sum: "$views" } } }];
  const { kept } = await db.collection("items").aggregate(views).next();
  if (kept !== writes.length) throw new Error(`${kept} of the service's ${writes.length} writes were kept.`);
  return {
    p50: median(latencies),
    p99: quantile(latencies, 0.99),
    slowest: quantile(latencies, 1),
    elsewhere: quantile(await Promise.all(elsewhere), 0.99),
  };
}

async function benchmarkNothingToDo() {
  const db = mongo.freshDatabase();
  const fields = Array.from({ length: 20 }, (_, index) => [String(index + 1).padStart(4, "0"), `field${index}`]);
  const files = (each) => Object.fromEntries(fields.map(([version, field]) => each(version, field)));
  const dir = writeFolder(
    "ours",
    files((version, name) => [
      `${version}_${name}.json`,
      { kind: "createIndex", collection: "ours", name, key: { [name]: 1 } },
    ]),
  );
  const migrationsDir = writeFolder(
    "peer",
    files((version, name) => [
      `${version}-${name}.js`,
      `exports.up = (db) => db.collection("peer").createIndex({ ${name}: 1 });`,
    ]),
  );
  const settings = {
    mongodb: { url: mongo.uri, databaseName: db.databaseName },
    migrationsDir,
    changelogCollectionName: "changelog",
    moduleSystem: "commonjs",
  };
  const config = join(
    writeFolder("config", { "config.cjs": `module.exports = ${JSON.stringify(settings)};` }),
    "config.cjs",
  );
  await node([bin, "lock", "--dir", dir], db);

  const contenders = [
    { name: `migrate-mongo ${peerVersion}`, args: [installPeer(), "up", "--file", config], times: [] },
    { name: "mongo-predeploy", args: [bin, "up", "--dir", dir], times: [] },
  ];
  for (const { args } of contenders) await node(args, db);
  for (let round = 0; round < rounds * 7; round++) {
    for (const { args, times } of contenders) {
      const startedAt = performance.now();
      await node(args, db);
      times.push(performance.now() - startedAt);
    }
  }
  printTable(`\`up\` with ${fields.length} migrations and nothing to do, ${rounds * 7} runs each in turn`, [
    ["", "Median", "Fastest", "Against migrate-mongo"],
    ...contenders.map(({ name, times }) => [
      name,
      `${Math.round(median(times))} ms`,
      `${Math.round(Math.min(...times))} ms`,
      ratio(median(times), median(contenders[0].times)),
    ]),
  ]);
}

/** The peer is no dependency of ours, so it is installed once into a cache, with the same driver. */
function installPeer() {
  const folder = cached(`migrate-mongo-${peerVersion}`, (prefix) => {
    const driver = createRequire(import.meta.url)("mongodb/package.json");
    const packages = [`migrate-mongo@${peerVersion}`, `mongodb@${driver.version}`];
    execFileSync("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--no-audit", ...packages]);
    return true;
  });
  return join(folder, "node_modules", "migrate-mongo", "bin", "migrate-mongo.js");
}

function node(args, db) {
  return execute(process.execPath, args, { env: { MONGODB_URI: mongo.uri, MONGODB_DATABASE: db.databaseName } });
}

function writeFolder(name, files) {
  const dir = join(scratch, name);
  mkdirSync(dir);
  for (const [file, content] of Object.entries(files)) {
    writeFileSync(join(dir, file), typeof content === "string" ? content : JSON.stringify(content));
  }
  return dir;
}

function printTable(title, rows) {
  console.log(`\n${title}:\n\n${table(rows)}`);
}

function seconds(milliseconds) {
  return `${(milliseconds / 1000).toFixed(2)} s`;
}

function ratio(value, base) {
  return `${(value / base).toFixed(2)}×`;
}
