// A workspace's changes as a patch. Git makes it from the snapshot, in a sandbox of its own with no network: the
// repository's configuration and hooks are the agent's to write, and the conversation's worker may be busy or elsewhere.

import type { Duplex } from "node:stream";
import { abortable } from "../../common/abortable.ts";
import { collect } from "../../common/collect.ts";
import { EngineError } from "../../common/errors.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import type { Owner } from "../../sandboxes/snapshots/store.ts";
import type { OnBehalf, WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import { failureOf } from "../programs/exits.ts";
import { launchAlone, launchOf } from "./launch.ts";

const MAX_PATCH_MEGABYTES = 32;
export const MAX_PATCH_BYTES = MAX_PATCH_MEGABYTES * 1024 * 1024;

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

async function readPatch(stream: Duplex): Promise<Buffer> {
  const patch = await collect(stream, MAX_PATCH_BYTES);
  if (patch) return patch;
  const advice = "Have the agent push them, or list what it has generated in .gitignore";
  throw new EngineError(409, `The changes are larger than ${MAX_PATCH_MEGABYTES} MiB. ${advice}`, {
    code: "patch_too_large",
  });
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
