import { createInterface, type Interface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";

/** Resolves to what was typed. */
export type Ask = (prompt: string) => Promise<string>;

/** The person pressed Ctrl-C or Ctrl-D at a prompt. */
export class Left extends Error {}

/** Reads one answer, and closes `reader`. The lines of a paste arrive together, and count as one answer. */
export function readAnswer(reader: Interface): Promise<string> {
  return new Promise((resolve, reject) => {
    const lines: string[] = [];
    function finish(): void {
      resolve([...lines, reader.line].join("\n"));
      reader.close();
    }
    reader.on("line", (line) => lines.push(line) === 1 && setImmediate(finish));
    reader.on("close", () => reject(new Left()));
  });
}

/** Asks at the terminal. The arrow keys bring back earlier answers. */
export function createAsker(): Ask {
  let history: string[] = [];
  return async (prompt) => {
    const reader = createInterface({ input: process.stdin, output: process.stderr, prompt, history });
    reader.on("history", (kept) => (history = kept));
    reader.prompt();
    return (await readAnswer(reader)).trimEnd();
  };
}

/** A line that was typed while the agent worked must not answer a question that had not been shown. */
export async function dropTypedAhead(): Promise<void> {
  const drop = (): void => {};
  process.stdin.on("data", drop).resume();
  await sleep(50);
  process.stdin.off("data", drop).pause();
}
