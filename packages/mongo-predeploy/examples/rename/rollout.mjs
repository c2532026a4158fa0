// Renames users.name to fullName over three releases, under traffic, with a rollback after each release and
// `kill -9` in each step. It fails on the first wrong answer. Give it an empty database.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { plan } from "mongo-predeploy";
import { MongoClient } from "mongodb";
import { Traffic } from "./traffic.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const client = new MongoClient(process.env.MONGODB_URI);
const db = client.db(process.env.MONGODB_DATABASE);
assert.deepEqual(await db.listCollections().toArray(), [], "The example needs an empty database.");

const scratch = mkdtempSync(join(tmpdir(), "rename-example-"));
const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(scratch, { recursive: true });
});

// Release N has the first N + 1 migrations.
const files = readdirSync(here("migrations")).filter((name) => /^\d/.test(name));
const folders = files.sort().map((_, release) => {
  const folder = join(scratch, String(release));
  mkdirSync(folder);
  for (const file of files.slice(0, release + 1)) copyFileSync(here(`migrations/${file}`), join(folder, file));
  return folder;
});

const seeded = Array.from({ length: 1000 }, (_, _id) => ({ _id, name: `Name ${_id}`, writes: 0 }));
await db.collection("users").insertMany(seeded);
const traffic = new Traffic(new Map(seeded.map(({ _id, ...user }) => [_id, user])));
let serving;
let kills = 0;

const isWalking = (action) => () =>
  db.collection("predeploy_migrations").findOne({ "work.action": action, "work.checkpoint": { $ne: null } });
const isRestoring = () => db.collection("predeploy_migrations_saved").findOne({ restored: true });

await migrate(0, ["up"]);
await deploy(0);

await migrate(1, ["up"], isWalking("up"));
await deploy(1);
await migrate(1, ["sweep"], isWalking("sweep"));
await deploy(0);
await deploy(1);

await migrate(2, ["up"], isWalking("up"));
await deploy(2);
await migrate(2, ["sweep"], isWalking("sweep"));
await deploy(1);
await deploy(2);

await migrate(3, ["up", "--confirm", await token()], isWalking("up"));
await deploy(3);
await deploy(2);
const { child, line } = await startPod(1);
assert.match(line, /has removed what releases before 3 use/);
await child.exited;
console.log("Release 1 cannot start any more.");
await migrate(3, ["down", "--target", "3"], isRestoring, isWalking("down"));
await deploy(1);

await deploy(2);
await migrate(3, ["up", "--confirm", await token()]);
await deploy(3);

await traffic.stop();
const wanted = [...traffic.expected].map(([_id, { name, writes }]) => ({ _id, fullName: name, writes }));
assert.deepEqual(
  await db.collection("users").find().sort({ _id: 1 }).toArray(),
  wanted.sort((left, right) => left._id - right._id),
);
await stopPod(serving);
await client.close();
console.log(`Renamed, with ${kills} kills. None of ${traffic.requests} requests failed, and no write was lost.`);

/** A rolling update: for a while the old and the new release both serve. */
async function deploy(release) {
  const [old, pod] = [serving, await startPod(release)];
  assert.match(pod.line, /^http:/);
  serving = pod;
  traffic.add(pod.line);
  if (!old) traffic.start();
  await traffic.pass(150);
  if (old) await stopPod(old);
  await traffic.pass(50);
  console.log(`Release ${release} serves.`);
}

/** The pod's first line is its address, or why it is not ready. */
async function startPod(release) {
  const child = start(here("service.mjs"), [release, folders[release]]);
  const [line] = await once(createInterface(child.stdout), "line");
  return { child, line };
}

async function stopPod({ child, line }) {
  await traffic.remove(line);
  child.kill("SIGTERM");
  await child.exited;
}

/** Runs the command, kills it as soon as each of the conditions holds, and then runs it to the end. */
async function migrate(release, args, ...killWhen) {
  const command = [...args, "--dir", folders[release]];
  for (const isTime of killWhen) {
    const runner = start(here("../../dist/bin.js"), [...command, "--batch-size", "10", "--lease-seconds", "1"]);
    while (!(await isTime())) assert.equal(runner.exitCode, null, "The step ended before it could be killed.");
    runner.kill("SIGKILL");
    await runner.exited;
    kills++;
    console.log(`Killed ${args[0]} part-way.`);
  }
  assert.equal(await start(here("../../dist/bin.js"), command).exited, 0);
}

async function token() {
  return (await plan({ db, dir: folders[3] })).confirm;
}

function start(program, args) {
  const child = spawn(process.execPath, [program, ...args], { stdio: ["ignore", "pipe", "inherit"] });
  children.add(child);
  return Object.assign(child, { exited: once(child, "exit").then(([code]) => code) });
}
