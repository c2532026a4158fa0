#!/usr/bin/env node
import { runCommandLine } from "./cli/main.ts";

const exitCode = await runCommandLine(process.argv.slice(2), process.env);
// A script may have left a timer or a socket open, which must not keep a Job running.
process.stdout.write("", () => process.stderr.write("", () => process.exit(exitCode)));
