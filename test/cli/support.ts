import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { COMMAND } from "../support/stack.ts";

/** A folder for as long as the test file runs, and the built command in it. */
export function useFolder() {
  const cwd = mkdtempSync(join(tmpdir(), "cli-"));
  const children = [];
  afterAll(async () => {
    await Promise.all(children.map(({ child, ended }) => child.kill("SIGKILL") && ended));
    rmSync(cwd, { recursive: true, force: true });
  });

  function start(args: string[], { env = {}, input = "" } = {}) {
    const child = spawn(process.execPath, [COMMAND, ...args], { cwd, env });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (part) => (output[name] += part));
    child.stdin.on("error", () => {}).end(input);
    const ended = once(child, "close").then(([code]) => ({ code, ...output }));
    children.push({ child, ended });
    return { child, output, ended };
  }

  function write(name: string, content: string | Buffer): string {
    const path = join(cwd, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  return { cwd, start, write, run: (...given: Parameters<typeof start>) => start(...given).ended };
}
