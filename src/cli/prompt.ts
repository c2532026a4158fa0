import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";

/** Resolves to what was typed. */
export type Ask = (prompt: string) => Promise<string>;

/** The person pressed Ctrl-C or Ctrl-D at a prompt. */
export class Left extends Error {}

/** Asks at the terminal. The lines of a paste arrive together, and count as one answer. */
export function createAsker(): Ask {
  let history: string[] = [];
  return (prompt) =>
    new Promise((resolve, reject) => {
      const reader = createInterface({ input: process.stdin, output: process.stderr, prompt, history });
      const lines: string[] = [];
      function finish(): void {
        resolve([...lines, reader.line].join("\n").trimEnd());
        reader.close();
      }
      reader.on("history", (kept) => (history = kept));
      reader.on("line", (line) => lines.push(line) === 1 && setImmediate(finish));
      reader.on("close", () => reject(new Left()));
      reader.prompt();
    });
}

/** A line that was typed while the agent worked must not answer a question that had not been shown. */
export async function dropTypedAhead(): Promise<void> {
  const drop = (): void => {};
  process.stdin.on("data", drop).resume();
  await sleep(50);
  process.stdin.off("data", drop).pause();
}
