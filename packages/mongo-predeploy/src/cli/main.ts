import { readFileSync } from "node:fs";
import type { Db } from "mongodb";
import { messageOf, Refusal } from "../errors.ts";
import { untilAborted } from "../run/context.ts";
import { Arguments, type Environment, type Flag, flags } from "./arguments.ts";
import { commands, type Invocation } from "./commands.ts";
import { openDatabase, redact } from "./connection.ts";
import type { Report } from "./reports.ts";
import { type Output, Terminal } from "./terminal.ts";

/** For a program that offers these commands as its own. */
export interface CommandLineDefaults {
  /** How the help names the program. */
  program?: string;
  /** What `--version` prints. By default, this package's. */
  version?: string;
  dir?: string;
  prefix?: string;
  /** Used where `MONGODB_DATABASE` is not set. */
  database?: string;
  stdout?: Output;
  stderr?: Output;
  /** Stops the command. By default SIGTERM and SIGINT do. */
  signal?: AbortSignal;
}

/** Runs one command and returns its exit code: 0 for success, 2 for a refusal with nothing applied, else 1. */
export async function runCommandLine(
  argv: string[],
  env: Environment,
  defaults: CommandLineDefaults = {},
): Promise<number> {
  const { stdout = process.stdout, stderr = process.stderr, program = "mongo-predeploy" } = defaults;
  const terminal = new Terminal(stderr);
  const interruption = new AbortController();
  const stop = (): void => interruption.abort(new Error("Stopped on request."));
  const signals = defaults.signal ? [] : ["SIGTERM", "SIGINT"];
  for (const name of signals) process.once(name, stop);

  let db: Db | undefined;
  let json = false;
  try {
    const args = new Arguments(argv, env, defaults.prefix);
    json = args.isOn("json");
    const {
      value,
      text,
      exitCode = 0,
    } = await dispatch(program, defaults.version, {
      args,
      dir: args.text("dir") ?? defaults.dir ?? "migrations",
      terminal,
      signal: defaults.signal ?? interruption.signal,
      database: () => (db ??= openDatabase(env, defaults.database)),
    });
    stdout.write(`${json ? JSON.stringify(value, null, 2) : text}\n`);
    return exitCode;
  } catch (error) {
    terminal.log(messageOf(error));
    if (json) stdout.write(`${JSON.stringify({ error: redact(messageOf(error)), ...planIn(error) }, null, 2)}\n`);
    return error instanceof Refusal ? 2 : 1;
  } finally {
    await db?.client.close();
    for (const name of signals) process.off(name, stop);
  }
}

async function dispatch(program: string, ownVersion: string | undefined, invocation: Invocation): Promise<Report> {
  const { command: name, operands } = invocation.args;
  if (name === undefined) throw new Refusal(help(program, invocation.args));
  if (name === "help") return { value: { commands: Object.keys(commands) }, text: help(program, invocation.args) };
  if (name === "version") {
    const version =
      ownVersion ?? JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version;
    return { value: { version }, text: version };
  }

  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (!command) throw new Refusal(`"${name}" is not a command. They are: ${Object.keys(commands).join(", ")}.`);
  const { operand } = command;
  const fits = operand?.endsWith("...") ? operands.length > 0 : operands.length === (operand ? 1 : 0);
  if (!fits) throw new Refusal(`Usage: ${program} ${name} ${operand ? `${operand} ` : ""}[flags]`);
  return command.windsDown ? command.run(invocation) : untilAborted(invocation.signal, command.run(invocation));
}

/** The plan that came with a request for confirmation, which may have stopped a run part-way. */
function planIn(error: unknown): object | undefined {
  if (!(error instanceof Error)) return undefined;
  return "plan" in error ? (error.plan as object) : planIn(error.cause);
}

function help(program: string, args: Arguments): string {
  const row = (name: string, text: string): string => `  ${name.padEnd(38)}${text}`;
  return [
    `Usage: ${program} COMMAND [flags]`,
    "",
    ...Object.entries(commands).map(([name, { operand = "", help }]) => row(`${name} ${operand}`, help)),
    "",
    ...Object.entries<Flag>(flags).map(([name, { value = "", help }]) => row(`--${name} ${value}`, help)),
    "",
    "The database comes from MONGODB_URI and MONGODB_DATABASE.",
    `${args.variableFor("mode")} can give the command, and each flag has a variable like ${args.variableFor("target")}.`,
    "Exit codes: 0 success, 1 a failure part-way, 2 a refusal with nothing applied.",
  ].join("\n");
}
