// Runs an example of a program as the comment in its file says to.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { CHECKOUT, openShell } from "../../shipping/support.ts";
import { withMirrors } from "../../support/mirrors.ts";
import { COMMAND } from "../../support/stack.ts";

export const EXAMPLES = "examples/programs";

/** Leaves `dev` running in `folder`, on a copy. `settings` go before its command. `chat` is the comment's other one. */
export async function serveExample(name: string, folder: string, settings = "") {
  const shell = await openShell(folder);
  onTestFinished(shell.stop);
  cpSync(join(CHECKOUT, EXAMPLES, name), join(folder, EXAMPLES, name), { recursive: true });
  const file = join(folder, EXAMPLES, name, "agent.yaml");
  const written = readFileSync(file, "utf8");
  writeFileSync(file, withMirrors(written));

  const [dev, chat] = [...written.matchAll(/^# +harness-engine (.*)/gm)].map(([, words]) => `node ${COMMAND} ${words}`);
  await shell.serve(`${settings} ${dev}`);

  /** Gives what a command printed, and the commands that it offers for an approval. */
  async function run(command: string) {
    const printed = await shell.run(`${command} || echo "Exit code $?"`);
    const offered = (option) => new RegExp(`harness-engine (chat .* ${option} .*)`).exec(printed)?.[1];
    const [approve, reject] = ["--approve", "--reject"].map((option) => `node ${COMMAND} ${offered(option)}`);
    return { printed, approve, reject };
  }
  return { chat, run };
}
