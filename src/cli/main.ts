#!/usr/bin/env node
import { messageOf } from "../common/errors.ts";
import { COMMANDS, UsageError } from "./command.ts";

function usage(): string {
  const width = Math.max(...Object.keys(COMMANDS).map((name) => name.length));
  const lines = Object.entries(COMMANDS).map(([name, { summary }]) => `  ${name.padEnd(width)}  ${summary}`);
  return `Usage: harness-engine COMMAND\n\n${lines.join("\n")}\n`;
}

async function main([name, ...rest]: string[]): Promise<number> {
  if (name === "--help" || name === "-h" || name === "help") {
    process.stdout.write(usage());
    return 0;
  }
  const command = name && Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (!command) throw new UsageError(`${name ? `Unknown command '${name}'.` : "Name a command."}\n\n${usage()}`);
  return (await command.load()).run(rest, process.env);
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  process.stderr.write(`${messageOf(error)}\n`);
  const isRefusal =
    error instanceof UsageError || (error as NodeJS.ErrnoException).code?.startsWith?.("ERR_PARSE_ARGS");
  return isRefusal ? 2 : 1;
});
