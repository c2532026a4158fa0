// A workspace's changes as a patch. Git makes it from the snapshot, in a sandbox of its own with no network: the
// repository's configuration and hooks are the agent's to write, and the conversation's worker may be busy or elsewhere.

import { randomUUID } from "node:crypto";
import type { Duplex } from "node:stream";
import { abortable } from "../../common/abortable.ts";
import { collect } from "../../common/collect.ts";
import { EngineError } from "../../common/errors.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import { channelsOf, type Exit, type Launch } from "../../sandboxes/protocol.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import type { Owner } from "../../sandboxes/snapshots/store.ts";
import type { OnBehalf, WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import { failureOf } from "../programs/exits.ts";
import { launchOf } from "./provisions.ts";

const MAX_PATCH_MEGABYTES = 32;
export const MAX_PATCH_BYTES = MAX_PATCH_MEGABYTES * 1024 * 1024;
const LOG_CHARACTERS = 500;

/**
 * A snapshot may have caught git holding its lock. Of a repository within the repository, git would add a commit id in
 * place of the files. `diff-index`, unlike `diff`, ignores the settings that would change the patch's format.
 */
const DIFF = `set -e
git init --quiet
rm -f .git/index.lock
find . -mindepth 2 -name .git -type d -prune -exec rm -rf {} +
git -c core.safecrlf=false add --all
git diff-index --cached --patch --binary --full-index --find-renames "\${BASE:-$(git hash-object -t tree /dev/null)}" --`;

export interface PatchParts {
  sandboxes: Pick<Sandboxes, "withUnbound">;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "restore">;
}

export interface PatchJob {
  placement: Placement;
  prefix: string;
  owner: Owner;
  snapshot: string;
  /** The commit to compare with. Without one, every file is new. */
  base: string | undefined;
}

function channel(link: WorkerLink, name: string): Promise<Duplex> {
  return new Promise((resolve) => link.channels.accept(name, resolve));
}

async function readPatch(stream: Duplex): Promise<Buffer> {
  const patch = await collect(stream, MAX_PATCH_BYTES);
  if (patch) return patch;
  const advice = "Have the agent push them, or list what it has generated in .gitignore";
  throw new EngineError(409, `The changes are larger than ${MAX_PATCH_MEGABYTES} MiB. ${advice}`, {
    code: "patch_too_large",
  });
}

export async function readLogEnd(stream: Duplex): Promise<string> {
  let end = "";
  for await (const text of stream.setEncoding("utf8")) end = (end + text).slice(-LOG_CHARACTERS);
  return end.toWellFormed().trim();
}

/** Runs a command in the workspace, with no network and no way to the engine. `read` takes its standard output. */
export async function launchAlone<Output>(
  link: WorkerLink,
  launch: Pick<Launch, "command" | "env">,
  read: (stream: Duplex) => Promise<Output>,
): Promise<{ output: Output; logEnd: string; exit: Exit }> {
  const id = randomUUID();
  const names = channelsOf(id);
  const [output, logEnd, exit] = await Promise.all([
    channel(link, names.output).then(read),
    channel(link, names.log).then(readLogEnd),
    link.launch({ ...launch, id, input: "", role: "workspace setup", network: { id, listed: [] } }),
  ]);
  return { output, logEnd, exit };
}

async function diff(link: WorkerLink, { prefix, base = "" }: PatchJob): Promise<Buffer> {
  const { output: patch, logEnd, exit } = await launchAlone(link, launchOf(prefix, DIFF, { BASE: base }), readPatch);
  const failure = failureOf(exit, link.sandbox.commandLimits, logEnd);
  if (!failure) return patch;
  throw new EngineError(409, `The changes could not be read: git ${failure.cause}. ${logEnd}`.trim(), {
    code: "patch_failed",
  });
}

/** Committed or not, and with new files unless git ignores them. It is empty if nothing has changed. */
export function makePatch(parts: PatchParts, job: PatchJob, behalf: OnBehalf): Promise<Buffer> {
  return parts.sandboxes.withUnbound(job.placement, {}, async (link) => {
    await parts.workspaceSnapshots.restore(link, job.owner, "workspace", job.snapshot, behalf);
    return abortable(diff(link, job), behalf.signal);
  });
}
