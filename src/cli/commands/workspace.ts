import { spawnSync } from "node:child_process";
import type { Client } from "../../client/index.ts";
import { styleOfDiffLine } from "../call-details.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine workspace COMMAND [--agent ID]

  diff CONVERSATION            Print what a coding harness has changed against its repository, as a patch
  pull CONVERSATION [FOLDER]   Apply that patch to the git checkout in FOLDER, by default the current one

\`pull\` stages the changes and commits nothing. It merges them with your own commits, and marks any conflicts. It changes
nothing if you have unstaged edits in the same files. --agent is for a conversation that is in nobody's list.

${CONNECTION_HELP}`;

const OPTIONS = { agent: { type: "string" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

interface Origin {
  url: string;
  commit: string;
}

function git(folder: string, args: string[], input?: Buffer): { succeeded: boolean; output: string; log: string } {
  const { error, status, stdout, stderr } = spawnSync("git", ["-C", folder, ...args], { input, maxBuffer: Infinity });
  if (error && status === null) throw new Error(`git could not be run: ${error.message}`);
  return { succeeded: status === 0, output: String(stdout).trimEnd(), log: String(stderr).trimEnd() };
}

/** In a folder below the top, `git apply` would skip the files outside that folder without a word. */
function topOfCheckout(folder: string, origin: Origin | null): string {
  const top = git(folder, ["rev-parse", "--show-toplevel"]);
  if (!top.succeeded) {
    const advice = origin ? `Clone ${origin.url}, and pull there.` : "Make one with `git init`.";
    throw new Error(`'${folder}' is not a git checkout. ${advice}\n${top.log}`);
  }
  if (origin && !git(folder, ["cat-file", "-e", "--end-of-options", origin.commit]).succeeded) {
    throw new Error(
      `${top.output} lacks the commit ${origin.commit}, where the work began. Fetch it from ${origin.url}.`,
    );
  }
  return top.output;
}

function show(patch: Buffer): void {
  // A pipe gets the very bytes, since a file in the patch may be in any encoding.
  if (!process.stdout.isTTY) process.stdout.write(patch);
  else for (const line of String(patch).split(/(?<=\n)/)) print(line, styleOfDiffLine(line));
}

function apply(top: string, patch: Buffer): void {
  const { succeeded, log } = git(top, ["apply", "--3way", "--whitespace=nowarn"], patch);
  if (!succeeded) throw new Error(`${log}\nThe changes did not apply cleanly. \`git status\` shows any conflicts.`);
  print(`${git(top, ["apply", "--stat", "--whitespace=nowarn"], patch).output}\n`);
}

/** Applies the changes to the checkout in `folder`, or prints them if there is no `folder`. */
async function fetchChanges({ conversations }: Client, { agent }: Options, id: string, folder?: string): Promise<void> {
  const query = { agent_id: agent };
  const { workspace, live_run } = await conversations.history(id, { ...query, limit: 1 });
  if (!workspace) throw new Error("No coding harness has worked in that conversation.");
  const top = folder && topOfCheckout(folder, workspace.repository);
  const patch = Buffer.from(await (await conversations.changes(id, query)).arrayBuffer());
  if (live_run) remark("The agent is still at work. These are the changes up to its last model call.", "yellow");
  if (patch.length === 0) remark("Nothing has changed.");
  else if (top) apply(top, patch);
  else show(patch);
}

export const run = clientCommand(USAGE, OPTIONS, {
  diff: { operands: 1, run: fetchChanges },
  pull: { operands: [1, 2], run: (client, options, id, folder = ".") => fetchChanges(client, options, id, folder) },
});
