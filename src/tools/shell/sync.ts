// Keeps a worker's folder and the agent's files alike. Only what has changed crosses.
import { z } from "zod";
import type { Reserve } from "../../common/byte-budget.ts";
import { chunksOf } from "../../common/chunks.ts";
import { EngineError } from "../../common/errors.ts";
import { firstFew } from "../../common/first-few.ts";
import { digest } from "../../common/hash.ts";
import type { Writers } from "../../files/writers.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import {
  type Changes,
  type FileCopy,
  type FileVersions,
  MAX_SYNCED_CHANGES,
  MAX_SYNCED_FILE_BYTES,
  type Sync,
  UNFIT_REASONS,
  type UnfitReason,
} from "../../sandboxes/protocol.ts";
import { absolutePath, SKILLS, type Workspace } from "../files/workspace.ts";
import { MAX_SKILL_FILE_BYTES } from "../skills/limits.ts";

const MAX_NAMED = 10;
/** So many of the largest messages fit in what a connection lets pile up. */
const FILES_AT_ONCE = 8;
/** A file that crosses is in memory as bytes, as base64, and as a line of JSON. */
const COPIES_IN_MEMORY = 4;
const LARGEST = `${MAX_SYNCED_FILE_BYTES / 1024 / 1024} MiB`;

/** `isContent` if it may hold what a removed file held, as the output of `gunzip` or `mv` does. */
const UNFIT: Record<UnfitReason, { what: string; isContent?: true }> = {
  size: { what: `files over ${LARGEST}`, isContent: true },
  name: { what: "names that are not UTF-8", isContent: true },
  unreadable: { what: "what cannot be read", isContent: true },
  link: { what: "links" },
  special: { what: "pipes and sockets" },
  empty: { what: "empty folders" },
  cache: { what: "the folders of tools" },
};

const pathSchema = z.string().transform(absolutePath);
const paths = z.array(pathSchema);
const changesSchema: z.ZodType<Changes> = z.object({
  written: z.array(z.tuple([pathSchema, z.int().min(0).max(MAX_SYNCED_FILE_BYTES)])).max(MAX_SYNCED_CHANGES),
  retried: paths,
  removed: paths,
  unfit: z.array(z.tuple([z.string(), z.enum(UNFIT_REASONS)])).max(MAX_SYNCED_CHANGES),
  more: z.boolean(),
  followsCancelled: z.boolean(),
});

function note(about: string, named: readonly string[]): string[] {
  return named.length > 0 ? [`${about}: ${firstFew(named, MAX_NAMED)}`] : [];
}

const changedMeanwhile = (): EngineError => new EngineError(409, "something else changed it while the command ran");

async function forEach(paths: readonly string[], work: (path: string) => Promise<void>): Promise<void> {
  for (const some of chunksOf(paths, FILES_AT_ONCE)) await Promise.all(some.map(work));
}

/** Like `forEach`, within the caller's budget of bytes in memory. */
async function transfer(
  files: Changes["written"],
  reserve: Reserve,
  work: (path: string) => Promise<void>,
): Promise<void> {
  for (const some of chunksOf(files, FILES_AT_ONCE)) {
    await reserve(COPIES_IN_MEMORY * some.reduce((total, [, bytes]) => total + bytes, 0));
    await Promise.all(some.map(([path]) => work(path))).finally(() => reserve(0));
  }
}

export interface Crossing {
  link: WorkerLink;
  workspace: Workspace;
  signal: AbortSignal;
  reserve: Reserve;
}

/** The agent's files as a command finds them. */
export interface Given {
  versions: ReadonlyMap<string, string>;
  /** The paths of those that the sandbox did not get. */
  absent: readonly string[];
  writers: Writers;
}

export async function copyIn(
  { link, workspace, signal, reserve }: Crossing,
  scratch: Omit<Sync, "versions">,
): Promise<Given> {
  const versions = new Map<string, string>();
  const absent: string[] = [];
  const entries = await workspace.list();
  for (const { path, size, version } of entries) {
    // The files API takes keys that are no paths, such as `a/../b`.
    if (size > (path.startsWith(SKILLS) ? MAX_SKILL_FILE_BYTES : MAX_SYNCED_FILE_BYTES) || path !== absolutePath(path))
      absent.push(path);
    else versions.set(path, version ?? digest([(await workspace.read(path))?.content]));
  }
  const sync: Sync = { ...scratch, versions: [...versions] };
  const needed = new Set(await link.ask("sync", sync, paths));
  const files = entries.filter(({ path }) => needed.has(path)).map(({ path, size }): [string, number] => [path, size]);
  await transfer(files, reserve, async (path) => {
    signal.throwIfAborted();
    const version = versions.get(path);
    const file = version && (await workspace.read(path));
    if (!file) return;
    const copy: FileCopy = { path, version, base64: (file.bytes ?? Buffer.from(file.content)).toString("base64") };
    if (!(await link.ask("put", copy, z.boolean()))) absent.push(path);
  });
  return { versions, absent, writers: entries.flatMap(({ writers = [] }) => writers) };
}

/** Resolves to notes for the model. */
export async function copyBack(
  { link, workspace, signal, reserve }: Crossing,
  { versions, absent }: Given,
): Promise<string[]> {
  const { written, retried, removed, unfit, more, followsCancelled } = await link.ask("changes", null, changesSchema);
  const unseen = new Set(absent);
  const refusals = new Map<string, string>();
  async function apply(path: string, change: () => Promise<void>): Promise<void> {
    // A run that has stopped may no longer hold the conversation.
    signal.throwIfAborted();
    try {
      if (unseen.has(path)) throw new EngineError(409, "it would replace a file that the command did not see");
      await change();
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      refusals.set(path, error.message);
    }
  }

  const saved: FileVersions = [];
  await transfer(written, reserve, (path) =>
    apply(path, async () => {
      const base64 = await link.ask("get", { path }, z.string().nullable());
      if (base64 === null) throw new EngineError(409, "it could not be read");
      const version = await workspace.save(path, Buffer.from(base64, "base64"), versions.get(path) ?? null);
      if (!version) throw changedMeanwhile();
      saved.push([path, version]);
    }),
  );
  if (saved.length > 0) await link.ask("saved", saved, z.unknown());

  // Removals come last, and only if all that the command made is safe: a removed file may have become one of those.
  const earlier = new Set(retried);
  const isAllSafe =
    !more &&
    !unfit.some(([, reason]) => UNFIT[reason].isContent) &&
    [...refusals.keys()].every((path) => earlier.has(path));
  const [going, staying] = isAllSafe ? [removed, []] : [[], removed];
  const current = new Map(going.length > 0 ? (await workspace.list()).map(({ path, version }) => [path, version]) : []);
  await forEach(going, (path) =>
    apply(path, async () => {
      const version = current.get(path);
      if (version && version !== versions.get(path)) throw changedMeanwhile();
      await workspace.delete(path);
    }),
  );

  const unfitFor = (reason: UnfitReason): string[] => unfit.filter((each) => each[1] === reason).map(([path]) => path);
  return [
    ...(followsCancelled
      ? ["The command before this one was cancelled, and its changes to your existing files were undone"]
      : []),
    ...note(`Not in the sandbox, which takes files of up to ${LARGEST} that its disk can hold`, absent),
    ...note(
      "Not saved",
      [...refusals].map(([path, why]) => `${path} (${why})`),
    ),
    ...UNFIT_REASONS.flatMap((reason) =>
      note(`Only in the sandbox, since your files cannot include ${UNFIT[reason].what}`, unfitFor(reason)),
    ),
    ...(more ? [`Only ${MAX_SYNCED_CHANGES} files are saved at a time. The next command saves more new ones`] : []),
    ...note(
      "Removed from your files",
      going.filter((path) => !refusals.has(path)),
    ),
    ...note("Not removed from your files, since not all that the command made could be saved", staying),
  ];
}
