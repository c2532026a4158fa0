// A new conversation's workspace: the agent's repository, after its setup. That is made once for each commit.
import { digest } from "../../common/hash.ts";
import { BASE_REF, REPOSITORY_NOTE, type RepositoryNote } from "../../domain/coding.ts";
import { listedHosts } from "../../domain/network.ts";
import type { Repository } from "../../domain/repository.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { ProgramWorkers } from "../../sandboxes/programs/program-workers.ts";
import type { SetupFault } from "../../sandboxes/programs/setup-results.ts";
import { noteSnapshot, ownerOf, workspaceNoteOf } from "../../sandboxes/snapshots/note.ts";
import { agentOwner } from "../../sandboxes/snapshots/store.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import type { Processes } from "../programs/processes.ts";
import type { Serving } from "../programs/serving.ts";
import type { Setups } from "../programs/setup.ts";
import { fault } from "../scope-fault.ts";
import { launchOf } from "./launch.ts";

const KEPT_CHARACTERS = 2000;
const COMMIT = /^[\da-f]{7,64}$/i;

/** The address and the ref come as variables, so that neither can be read as shell. */
const LIST = 'git ls-remote -- "$REPOSITORY" "$REF"';
const CLONE_FAILED = "[The clone failed.]";
/** A clone has only branches and tags. Any other ref, such as a pull request's, is fetched by its name. */
const CLONE = `git clone --quiet -- "$REPOSITORY" . &&
  { git checkout --quiet "$REF" -- 2>/dev/null || { git fetch --quiet origin "$REF" && git checkout --quiet FETCH_HEAD; }; } &&
  git update-ref ${BASE_REF} HEAD || { echo "${CLONE_FAILED}" >&2; exit 1; }`;

export interface RepositoryParts {
  processes: Pick<Processes, "run">;
  setups: Pick<Setups, "obtain">;
  workers: Pick<ProgramWorkers, "platform">;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "save" | "restore">;
}

export interface Site {
  link: WorkerLink;
  placement: Placement;
  prefix: string;
}

const variablesOf = ({ url, ref = "HEAD" }: Repository): Record<string, string> => ({
  REPOSITORY: url,
  REF: ref,
  GIT_TERMINAL_PROMPT: "0",
});

/** Makes the worker's workspace the conversation's. Nothing may be running in it. */
export async function furnish(parts: RepositoryParts, serving: Serving, site: Site): Promise<void> {
  const { workspaceSnapshots: snapshots } = parts;
  const { run, scope } = serving;
  const { link } = site;
  const { repository, setup } = scope.agent.workspace;
  // A subagent has a workspace of its own, which it does not leave behind.
  const current = scope.parent ? undefined : workspaceNoteOf(scope).id;
  if (current || !(repository || setup)) {
    const cloned = scope.notes.get(REPOSITORY_NOTE) as RepositoryNote | undefined;
    if (repository && (repository.url !== cloned?.url || repository.ref !== cloned.ref)) {
      scope.warn("This conversation keeps the workspace that it has. A new one gets the agent's repository.");
    }
    return link.oneAtATime(() => snapshots.restore(link, ownerOf(scope), "workspace", current, scope));
  }

  const made = await obtain(parts, serving, site);
  await link.oneAtATime(() => snapshots.restore(link, agentOwner(scope.agent), "workspace", made, scope));
  if (scope.parent) return;
  const commit = repository && (await git(parts, serving, site, repository, `git rev-parse ${BASE_REF}`));
  noteSnapshot(scope, await snapshots.save(link, ownerOf(scope), "workspace", scope));
  if (repository && commit) scope.notes.set(REPOSITORY_NOTE, { ...repository, commit } satisfies RepositoryNote);
  await run.writer.flush();
}

/** Resolves to the agent's snapshot of a workspace that is ready. */
async function obtain(parts: RepositoryParts, serving: Serving, site: Site): Promise<string> {
  const { agent } = serving.scope;
  const { placement, prefix, link } = site;
  const { repository, setup, network } = agent.workspace;
  await link.oneAtATime(() =>
    parts.workspaceSnapshots.restore(link, ownerOf(serving.scope), "workspace", undefined, serving.scope),
  );
  // Every conversation asks, so one whose credential no longer works gets no copy that was made earlier.
  const heads = repository && (await git(parts, serving, site, repository, LIST));
  if (repository && !heads && !COMMIT.test(repository.ref ?? "")) {
    throw cloneFailure(
      serving,
      repository,
      repository.ref ? `it has no branch or tag '${repository.ref}'` : "it is empty",
    );
  }
  const platform = await parts.workers.platform(placement);
  const key = digest([repository, heads, setup, prefix, platform, listedHosts(network)], "base64url");
  const steps = [repository && CLONE, "unset REPOSITORY REF", setup];
  const { command, env } = launchOf(prefix, steps.filter(Boolean).join("\n"), repository && variablesOf(repository));
  // The setup's log is only for the agent's editors, but anyone is told why a clone failed.
  const explain = ({ logEnd }: SetupFault): Error | undefined =>
    repository && logEnd.endsWith(CLONE_FAILED)
      ? cloneFailure(serving, repository, logEnd.slice(0, -CLONE_FAILED.length).trim())
      : undefined;
  const job = { owner: agentOwner(agent), key, command, placement, inWorkspace: { env }, explain };
  return (await parts.setups.obtain(serving, job)).snapshot;
}

function cloneFailure({ scope }: Serving, { url }: Repository, cause: string): Error {
  return fault(scope, "repository_unavailable", `${url} could not be cloned: ${cause}`);
}

/** Resolves to what it prints. */
async function git(
  { processes }: RepositoryParts,
  serving: Serving,
  { link, prefix }: Site,
  repository: Repository,
  command: string,
): Promise<string> {
  const written = { output: "", log: "" };
  const keep = (where: keyof typeof written) => (_: Serving, text: string) => {
    written[where] = (written[where] + text).slice(-KEPT_CHARACTERS);
  };
  const { exit } = await processes.run(link, serving, REPOSITORY_NOTE, async () => ({
    launch: { ...launchOf(prefix, command, variablesOf(repository)), input: "", role: "workspace setup" },
    canRestart: true,
    onOutput: keep("output"),
    onLog: keep("log"),
  }));
  if (exit.exitCode === 0) return written.output.trim();
  const wantsSignIn = written.log.includes("could not read Username");
  const advice = "it wants a credential, or refuses the one that `workspace.network` gives its host";
  throw cloneFailure(
    serving,
    repository,
    wantsSignIn ? advice : written.log.toWellFormed().trim() || "git was stopped",
  );
}
