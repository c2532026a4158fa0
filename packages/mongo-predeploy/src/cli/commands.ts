import { once } from "node:events";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Db } from "mongodb";
import { messageOf, Refusal } from "../errors.ts";
import { readUsedFolder } from "../files/folder.ts";
import { hasLockFile, verifyLockFile } from "../files/lock-file.ts";
import { count } from "../format.ts";
import type { RunOptions } from "../run/context.ts";
import type { RunResult } from "../run/runner.ts";
import { conflictsOf, pendingOf, versionOf } from "../state/records.ts";
import { openStore, readRecords } from "../state/store.ts";
import type { Arguments } from "./arguments.ts";
import { bindingReport, type Report, reviewReport, runReport, statusReport } from "./reports.ts";
import type { Terminal } from "./terminal.ts";

export interface Invocation {
  args: Arguments;
  dir: string;
  terminal: Terminal;
  signal: AbortSignal;
  /** Connects on first use, so that commands on files alone need no database. */
  database(): Db;
}

export interface Command {
  help: string;
  /** Ends in `...` if there may be several. */
  operand?: string;
  /** Whether it has something to give back when it is stopped. Any other command is simply abandoned. */
  windsDown?: true;
  run(invocation: Invocation): Promise<Report>;
}

// Nearly every deploy runs `up` with nothing to do, so the runner and its schema library load only when needed.
const library = (): Promise<typeof import("../index.ts")> => import("../index.ts");

export const commands: Record<string, Command> = {
  up: {
    help: "Apply what is pending",
    windsDown: true,
    async run(invocation) {
      const options = optionsOf(invocation);
      const settled = await Promise.race([ifUpToDate(options), sleep(1000, undefined, { ref: false })]);
      return runReport(settled ?? (await (await library()).up(options)));
    },
  },
  down: {
    help: "Undo every migration above --target",
    windsDown: true,
    async run(invocation) {
      const target = invocation.args.wholeNumber("target", 0) ?? invocation.args.missing("target");
      return runReport(await (await library()).down({ ...optionsOf(invocation), target }));
    },
  },
  plan: {
    help: "Show what up would do, or down with --target",
    async run(invocation) {
      const { args } = invocation;
      const { plan, formatPlan } = await library();
      const choices = { target: args.wholeNumber("target", 0), exportDir: args.text("export") };
      const value = await plan({ ...optionsOf(invocation), ...choices });
      return { value, text: formatPlan(value) };
    },
  },
  status: {
    help: "Show the state, the binding, drift and the lease",
    run: async (invocation) => statusReport(await (await library()).status(optionsOf(invocation))),
  },
  check: { help: "Exit 0 if the schema is ready for this release, else 1", run: check },
  announce: { help: "Hold an entry in the writers' list until stopped", windsDown: true, run: announce },
  sweep: {
    help: "Run each backfill once more, after the rollout",
    windsDown: true,
    run: async (invocation) => runReport(await (await library()).sweep(optionsOf(invocation))),
  },
  restore: {
    help: "Put back what a lossy step took",
    windsDown: true,
    operand: "ID",
    async run(invocation) {
      const [id = ""] = invocation.args.operands;
      return runReport(await (await library()).restore({ ...optionsOf(invocation), id }));
    },
  },
  bind: {
    help: "Bind the database to an environment and a cluster",
    run: async (invocation) => bindingReport(await (await library()).bind(optionsOf(invocation))),
  },
  rebind: {
    help: "Replace the binding that has --replace-epoch",
    async run(invocation) {
      const replaceEpoch = invocation.args.text("replace-epoch") ?? invocation.args.missing("replace-epoch");
      return bindingReport(await (await library()).rebind({ ...optionsOf(invocation), replaceEpoch }));
    },
  },
  init: {
    help: "Write migrations for the database's indexes and collections",
    async run(invocation) {
      const value = await (await library()).init(optionsOf(invocation));
      const lines = [...value.written, ...value.warnings, `Wrote ${count(value.written.length, "migration")}.`];
      return { value, text: lines.join("\n") };
    },
  },
  baseline: {
    help: "Record migrations as applied without running them",
    windsDown: true,
    operand: "ID...",
    async run(invocation) {
      return runReport(await (await library()).baseline({ ...optionsOf(invocation), ids: invocation.args.operands }));
    },
  },
  new: {
    help: "Start the next migration file",
    operand: "NAME...",
    async run({ args, dir }) {
      const source = args.text("rename");
      if (source !== undefined) {
        const [target = "", ...more] = args.operands;
        if (more.length > 0 || args.text("kind")) throw new Refusal("Usage: new --rename COLLECTION.FIELD NEW_FIELD");
        const value = (await library()).newRename(dir, source, target);
        return { value, text: [...value.written, "", value.instructions].join("\n") };
      }
      const written = (await library()).newMigration(dir, args.operands.join(" "), args.text("kind"));
      return { value: { written }, text: written.join("\n") };
    },
  },
  lock: {
    help: "Add new files to migrations.lock.json",
    async run({ dir }) {
      const locked = (await library()).lock(dir);
      return { value: { locked }, text: locked.map((id) => `Locked ${id}.`).join("\n") || "Nothing new to lock." };
    },
  },
  verify: {
    help: "Check the files against the lock file, with no database",
    async run({ args, dir }) {
      const [since, format = "text"] = [args.text("since"), args.text("format")];
      if (format !== "text" && format !== "github")
        throw new Refusal(`--format must be text or github, not "${format}".`);
      if (since !== undefined) return reviewReport(await (await library()).review(dir, since), format);
      if (format === "github") args.missing("since");
      const migrations = (await library()).verify(dir).map(({ version, id, checksum }) => ({ version, id, checksum }));
      return { value: { migrations }, text: `Verified ${count(migrations.length, "migration")}.` };
    },
  },
};

function optionsOf({ args, dir, terminal, signal, database }: Invocation): RunOptions {
  return {
    dir,
    prefix: args.prefix,
    actor: args.text("actor"),
    confirm: args.text("confirm"),
    leaseSeconds: args.wholeNumber("lease-seconds", 1),
    leaseWaitSeconds: args.wholeNumber("lease-wait-seconds", 0),
    batchSize: args.wholeNumber("batch-size", 1, 100_000),
    writerWaitSeconds: args.wholeNumber("writer-wait-seconds", 0),
    skipWriterCheck: args.isOn("skip-writer-check"),
    binding: {
      environment: args.text("binding-expected-environment"),
      database: args.text("binding-expected-database"),
      cluster: args.text("binding-expected-cluster"),
      runtimeEnvironment: args.text("runtime-environment"),
      environments: args.list("environments"),
    },
    signal,
    log: (message) => terminal.log(message),
    onProgress: (progress) => terminal.progress(progress),
    db: database(),
  };
}

/** Files that match their records passed the schema when they were applied. Any doubt is left to the runner. */
async function ifUpToDate(options: RunOptions): Promise<RunResult | undefined> {
  try {
    const files = readUsedFolder(options.dir);
    if (hasLockFile(options.dir)) verifyLockFile(options.dir, files);
    const records = await readRecords(openStore(options));
    const isUpToDate = pendingOf(files, records).length === 0 && conflictsOf(files, records).length === 0;
    return isUpToDate ? { version: versionOf(records), pending: [], steps: [] } : undefined;
  } catch {
    return undefined;
  }
}

async function check(invocation: Invocation): Promise<Report> {
  const { args, terminal, signal } = invocation;
  const deadline = Date.now() + (args.wholeNumber("wait", 0) ?? 0) * 1000;
  const gate = (await library()).createSchemaGate(optionsOf(invocation));
  for (let told = ""; ; await sleep(500, undefined, { signal })) {
    const value = await gate.check();
    if (value.status === "healthy") return { value, text: "The schema is ready." };
    const text = ["The schema is not ready:", ...value.problems].join("\n  ");
    if (Date.now() >= deadline) return { value, text, exitCode: 1 };
    if (text !== told) terminal.log(text);
    told = text;
  }
}

async function announce(invocation: Invocation): Promise<Report> {
  const { args, dir, terminal, signal } = invocation;
  const service = args.text("service") ?? args.text("actor") ?? "service";
  const onError = (error: unknown): void =>
    terminal.log(error instanceof Refusal ? error.message : `The entry was not renewed: ${messageOf(error)}`);
  // The sidecar's image may have no migrations. Then it announces no version, unless it is told one.
  const hasFolder = args.text("dir") !== undefined || existsSync(dir);
  const release = { dir: hasFolder ? dir : undefined, schemaVersion: args.wholeNumber("schema-version", 0) };
  const entry = await (await library()).registerWriter({ ...optionsOf(invocation), ...release, service, onError });
  terminal.log(`${service} is in the writers' list.`);
  // The entry's own timer lets a process end, and here there is nothing else to keep it alive.
  const keepAlive = setInterval(() => {}, 3_600_000);
  if (!signal.aborted) await once(signal, "abort");
  clearInterval(keepAlive);
  await entry.close();
  return { value: { service }, text: `${service} has left the writers' list.` };
}
