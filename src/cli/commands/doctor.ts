import { existsSync } from "node:fs";
import { parseArgs } from "node:util";
import { canAuthenticate } from "../../access/create-access.ts";
import { closest } from "../../common/closest.ts";
import { messageOf } from "../../common/errors.ts";
import { createLog, type Log } from "../../common/log.ts";
import { PROGRAM } from "../../domain/program.ts";
import { engineSettingsSchema, parseEngineSettings } from "../../engine-settings.ts";
import type { Catalog } from "../../harnesses/catalog.ts";
import { Harnesses } from "../../harnesses/harnesses.ts";
import { createModelGateway } from "../../models/gateway.ts";
import { authoritiesOf } from "../../network/authorities.ts";
import { createSandboxes } from "../../sandboxes/sandboxes.ts";
import { brokenModule, type Check, check, checkProviders, fitToShow } from "../../services/system/checks.ts";
import { DEV_DATA_DIRECTORY } from "../../settings/dev.ts";
import type { Environment, Settings } from "../../settings/settings.ts";
import { AGENTS_COLLECTION } from "../../store/agent-reader.ts";
import { openStore } from "../../store/open-store.ts";
import type { Store } from "../../store/store.ts";
import { withEnvLines } from "../environment.ts";
import { checkPrograms } from "../program-checks.ts";
import { print, printJson } from "../terminal.ts";

export const USAGE = `Usage: harness-engine doctor [--json]

Checks the settings, the database, each model provider (with one short request), the harnesses, and whether
programs can run, and says how to fix what is wrong. Run it where the engine runs, with the same settings. Exits with 1
if a check fails.`;

/** The command line's own variables. */
const CLIENT_VARIABLES = ["HARNESS_ENGINE_URL", "HARNESS_ENGINE_API_KEY"];
const LOWER_CASE_VARIABLES = ["https_proxy", "http_proxy", "no_proxy"];
const STYLES = { ok: "green", warn: "yellow", fail: "red" } as const;

/** Kubernetes sets variables that begin with a service's name, so only a near miss counts. */
function misspeltSettings(environment: Environment): Check[] {
  const known = [...Object.keys(engineSettingsSchema.shape), ...CLIENT_VARIABLES, ...LOWER_CASE_VARIABLES];
  return Object.keys(environment)
    .filter((name) => name.length > 8 && !known.includes(name))
    .flatMap((name) => {
      const meant = closest(name, known);
      if (!meant || environment[meant]) return [];
      return [check("settings", "warn", withEnvLines(`${name}: This is not a setting.`), `Did you mean ${meant}?`)];
    });
}

function checkNetwork(settings: Settings): Check[] {
  const proxies = (["HTTPS_PROXY", "HTTP_PROXY"] as const).flatMap((name) => {
    const proxy = URL.parse(settings[name] ?? "");
    return proxy
      ? [check("settings", "ok", `${name}: calls go through ${proxy.host}, unless NO_PROXY excepts them.`)]
      : [];
  });
  const fix = "Name a file of certificates, or unset it.";
  return [...proxies, ...authoritiesOf(settings).faults.map((fault) => check("settings", "warn", fault, fix))];
}

function checkSignIn(settings: Settings): Check {
  if (canAuthenticate(settings)) return check("settings", "ok", "They are valid, and callers can sign in.");
  const fix = "Set OIDC_ISSUER, HARNESS_ENGINE_INTERNAL_TOKEN or HARNESS_ENGINE_PUBLIC_URL.";
  if (settings.MONGODB_URI) return check("settings", "fail", "No caller could sign in.", fix);
  return check("settings", "ok", "They are valid for `dev`. `serve` also needs a way to sign in.");
}

function checkSecrets({ HARNESS_ENGINE_SECRET, HARNESS_ENGINE_SECRET_KEYS, MONGODB_URI }: Settings): Check {
  if (HARNESS_ENGINE_SECRET || HARNESS_ENGINE_SECRET_KEYS?.length) {
    return check("settings", "ok", "There is a key to encrypt secrets with.");
  }
  if (!MONGODB_URI)
    return check("settings", "ok", "`dev` makes a key for secrets. `serve` needs HARNESS_ENGINE_SECRET.");
  const fix = "Set HARNESS_ENGINE_SECRET to 32 characters or more, the same on every replica.";
  return check("settings", "warn", "Secrets cannot be stored, and no sandbox can be given a private host.", fix);
}

async function harnessesUsedIn(store: Store): Promise<string[]> {
  const agents = await store
    .collection<{ _id: string; harness?: { id?: string } }>(AGENTS_COLLECTION)
    .find({ where: {}, fields: ["harness"] });
  return agents.flatMap(({ harness }) => harness?.id ?? []);
}

/** Adds the harnesses that stored agents use to `wanted`. */
async function checkDatabase(settings: Settings, wanted: Set<string>): Promise<Check> {
  const { MONGODB_URI, MONGODB_DATABASE, HARNESS_ENGINE_DATA_DIR: directory = DEV_DATA_DIRECTORY } = settings;
  const name = MONGODB_URI ? `MongoDB, database ${MONGODB_DATABASE}` : `SQLite in ${directory}`;
  if (!MONGODB_URI && !existsSync(directory))
    return check("database", "ok", `${name}, which the first start will make.`);
  try {
    const store = await openStore({ ...settings, HARNESS_ENGINE_DATA_DIR: directory });
    const { status, problems, migrations } = await store
      .ping()
      .then(async () => {
        for (const id of await harnessesUsedIn(store)) wanted.add(id);
        return store.schemaStatus();
      })
      .finally(() => store.close());
    const pending = migrations.filter(({ applied }) => !applied).length;
    if (status === "healthy") return check("database", "ok", `${name}.`);
    if (pending === 0)
      return check("database", "warn", `${name}: ${problems.join(" ")}`, "Run `harness-engine migrate status`.");
    // Unless a job is meant to, `serve` applies them.
    const severity = settings.HARNESS_ENGINE_MIGRATIONS_PRE_DEPLOY ? "fail" : "warn";
    return check(
      "database",
      severity,
      `${name}: ${pending} migrations are pending.`,
      "Run `harness-engine migrate up`.",
    );
  } catch (error) {
    const fix = MONGODB_URI
      ? "Check the host, user and password in MONGODB_URI, and that the server is running."
      : "Check that this user may write there, or set HARNESS_ENGINE_DATA_DIR.";
    return check("database", "fail", `${name}: ${messageOf((error as Error).cause ?? error)}`, fix);
  }
}

async function checkModels(settings: Settings, log: Log): Promise<Check[]> {
  const models = createModelGateway(settings, log);
  return checkProviders(models, settings).finally(() => models.close());
}

/** Whether it only has not been installed or set up, as opposed to being broken. */
function absenceOf({ availability, certification, profiles }: Catalog["harnesses"][number]): string | undefined {
  if (availability === "dependency_missing") return "not installed";
  const lacksProfile = availability === "misconfigured" && certification !== "blocked" && profiles.length === 0;
  return lacksProfile ? "not set up" : undefined;
}

/** A built-in harness that is absent is a fault only if it is essential or `wanted`. */
async function checkHarnesses(settings: Settings, log: Log, wanted: ReadonlySet<string>): Promise<Check[]> {
  let harnesses: Harnesses | undefined;
  try {
    harnesses = new Harnesses(settings, log, createSandboxes(settings, log));
    const essential = harnesses.essential.harness.id;
    const builtIn = (await harnesses.catalog()).harnesses.map(({ id }) => id);
    const optional = builtIn.filter((id) => id !== essential && !wanted.has(id));
    const broken = await harnesses.addModules();
    for (const { id } of (await harnesses.catalog()).harnesses) await harnesses.get(id).health();
    const all = (await harnesses.catalog()).harnesses;
    const hostsPrograms = all.some(({ id, availability }) => id === PROGRAM && availability !== "disabled");
    const programs = hostsPrograms ? [await checkPrograms(settings, log)] : [];
    const listed = all
      .filter(({ id }) => id !== PROGRAM || !hostsPrograms)
      .map((entry) => {
        const { id, availability, certification } = entry;
        const fix = entry.operator_action ?? undefined;
        if (availability === "available") return check("harness", "ok", `${id} is available, and ${certification}.`);
        if (availability === "disabled" && id !== essential) return check("harness", "ok", `${id} is disabled.`);
        const absence = optional.includes(id) && absenceOf(entry);
        if (absence) return check("harness", "ok", `${id} is optional, and ${absence}.`, fix);
        const message = `${id}: ${availability.replaceAll("_", " ")}.`;
        return check("harness", id === essential ? "fail" : "warn", message, fix);
      });
    return [...listed, ...programs, ...broken.map(brokenModule)];
  } catch (error) {
    return [check("harness", "fail", withEnvLines(messageOf(error)), "Correct that setting.")];
  } finally {
    await harnesses?.close();
  }
}

async function checkAll(environment: Environment): Promise<Check[]> {
  let settings: Settings;
  try {
    settings = parseEngineSettings(environment);
  } catch (error) {
    const faults = withEnvLines(messageOf(error)).split("\n");
    return faults.map((fault) => check("settings", "fail", fault, "Correct it, or unset it for its default."));
  }
  const log = createLog("silent", []);
  const wanted = new Set(settings.HARNESS_ENGINE_ENABLED_HARNESSES);
  const others = await Promise.all([checkDatabase(settings, wanted), checkModels(settings, log)]);
  // Not beside the others: loading the SDKs holds the event loop, which would count against their time limits.
  const harnesses = await checkHarnesses(settings, log, wanted);
  const checks = [
    checkSignIn(settings),
    checkSecrets(settings),
    ...checkNetwork(settings),
    ...misspeltSettings(environment),
    ...others.flat(),
    ...harnesses,
  ];
  return fitToShow(checks, settings);
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values } = parseArgs({ args, options: { json: { type: "boolean" } } });
  const checks = await checkAll(environment);
  if (values.json) printJson(checks);
  for (const { area, status, message, fix } of values.json ? [] : checks) {
    print(status.padEnd(6), STYLES[status]);
    print(`${area.padEnd(10)}${message}\n${fix ? `${" ".repeat(16)}${fix}\n` : ""}`);
  }
  return checks.some(({ status }) => status === "fail") ? 1 : 0;
}
