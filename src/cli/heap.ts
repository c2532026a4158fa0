// On a large machine V8 takes far more memory than a server of small, short-lived objects gains from.
import { setFlagsFromString } from "node:v8";

/** What Node.js 20 uses. Later versions take up to four times as much, which is half of the engine's memory. */
const YOUNG_GENERATION = "--max-semi-space-size=16";

/** Call it first: the young generation's size is fixed at start, so this may start the process anew, under its id. */
export function sizeHeap(): void {
  const { execPath, execArgv, argv, env, platform } = process;
  const { execve } = process as { execve?(file: string, args: string[], environment: typeof env): never };
  const isChosen = /semi.space/.test(`${execArgv} ${env.NODE_OPTIONS}`);
  if (!isChosen && platform !== "win32")
    execve?.(execPath, [execPath, YOUNG_GENERATION, ...execArgv, ...argv.slice(1)], env);
  // By default the old generation may grow to four times what is live before it is collected.
  setFlagsFromString("--heap-growing-percent=50");
}
