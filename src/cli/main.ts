#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { messageOf } from "../common/errors.ts";
import { COMMANDS, UsageError } from "./command.ts";
import { loadEnvFile, withEnvLines } from "./environment.ts";
import { remark } from "./terminal.ts";

function usage(): string {
  const width = Math.max(...Object.keys(COMMANDS).map((name) => name.length));
  const lines = Object.entries(COMMANDS).map(([name, { summary }]) => `  ${name.padEnd(width)}  ${summary}`);
  return `Usage: harness-engine COMMAND\n\n${lines.join("\n")}\n\nEach has --help, and all but worker read .env in the current folder.\n`;
}

async function main([name, ...rest]: string[]): Promise<number> {
  if (name === "--help" || name === "-h" || name === "help") {
    process.stdout.write(usage());
    return 0;
  }
  if (name === "--version" || name === "-v") {
    process.stdout.write(`${(await import("../common/version.ts")).VERSION}\n`);
    return 0;
  }
  const command = name && Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command) throw new UsageError(`${name ? `Unknown command '${name}'.` : "Name a command."}\n\n${usage()}`);
  const wantsHelp = rest.slice(0, [...rest, "--"].indexOf("--")).some((word) => word === "--help" || word === "-h");
  // By default V8 lets the heap grow to four times what is live before it collects. NODE_OPTIONS refuses this flag.
  if (command.isServer) setFlagsFromString("--heap-growing-percent=50");
  if (!wantsHelp && !command.ignoresEnvFile) await loadEnvFile();
  const { USAGE, run } = await command.load();
  if (!wantsHelp || !USAGE) return run(rest, process.env);
  process.stdout.write(`${USAGE}\n`);
  return 0;
}

// The reader of a pipe has left, as `head` does. A shell reports this code for a program that ends of that.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit(141);
});

process.exitCode = await main(process.argv.slice(2)).catch(async (error: unknown) => {
  const { NotFound } = await import("./refusals.ts");
  const advice = error instanceof NotFound ? ` ${await error.advice()}` : "";
  remark(withEnvLines(messageOf(error)) + advice);
  const isRefusal =
    error instanceof UsageError || (error as NodeJS.ErrnoException).code?.startsWith?.("ERR_PARSE_ARGS");
  return isRefusal ? 2 : 1;
});
