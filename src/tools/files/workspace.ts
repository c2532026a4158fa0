// The one tree of files that an agent and its subagents see.
import { posix } from "node:path";
import { RESERVE_NOTHING, type Reserve } from "../../common/byte-budget.ts";
import { EngineError } from "../../common/errors.ts";
import { lazy } from "../../common/lazy.ts";
import { rootOf, type Scope } from "../../domain/scope.ts";
import type { FileContent, FileEntry, Files } from "../../files/files.ts";
import { isText } from "../../files/is-text.ts";
import { conversationNamespace, type FileNamespace, historyNamespace } from "../../files/namespace.ts";
import type { NamespaceGuard } from "../../files/namespace-guard.ts";
import { writerOf } from "../../files/writers.ts";
import { LONGEST_TTL_SECONDS } from "../../settings/fields.ts";
import type { Settings } from "../../settings/settings.ts";
import type { SkillContent } from "../skills/source.ts";

export const LARGE_RESULTS = "/large_tool_results/";
export const SKILLS = "/skills/";

export interface WorkspaceParts {
  files: Files;
  guard: NamespaceGuard;
  settings: Settings;
  /** The top-level agent's, by path. */
  skillFiles(root: Scope): Promise<ReadonlyMap<string, SkillContent>>;
}

export interface OpenFile {
  content: string;
  /** Set for a file that is not text. `content` is then empty. */
  bytes?: Buffer;
  /** Resolves to false, and changes nothing, if the file has changed since it was read. */
  replace(content: string): Promise<boolean>;
}

interface Place {
  namespace: FileNamespace;
  /** Undefined for files that stay until they are deleted. */
  ttlSeconds: number | undefined;
}

export const absolutePath = (path: string): string => posix.resolve("/", path);

export function usesStore({ agent }: Scope, settings: Settings): boolean {
  return (agent.backend?.type ?? settings.DEFAULT_RUNTIME_BACKEND) === "store";
}

function refuseSkillWrite(): never {
  throw new EngineError(403, `${SKILLS} is read-only`);
}

/** Paths are as `absolutePath` gives them. It reads nothing until it is used. */
export class Workspace {
  readonly #history: Place;
  /** Others may reach the namespace that the agent names, so this conversation's tool results are kept out of it. */
  readonly #isShared: boolean;
  readonly #home = lazy(() => this.#findHome());

  constructor(
    private readonly parts: WorkspaceParts,
    private readonly root: Scope,
  ) {
    const ttlSeconds = root.throwaway ? parts.settings.HARNESS_ENGINE_MAX_RUN_SECONDS : undefined;
    this.#history = { namespace: historyNamespace(root.conversationKey), ttlSeconds };
    this.#isShared = root.agent.backend?.config?.fs_namespace !== undefined;
  }

  /** Sorted by path. */
  async list(): Promise<FileEntry[]> {
    const places = new Set([await this.#home(), ...(this.#isShared ? [this.#history] : [])]);
    const entries = new Map<string, FileEntry>();
    for (const { namespace } of places) {
      for (const { path: key, ...entry } of await this.parts.files.list(namespace)) {
        const path = key.startsWith("/") ? key : `/${key}`;
        // Of two keys for one path, `read` takes the one with the slash.
        const isHidden = path.startsWith(SKILLS) || (key !== path && entries.has(path));
        if (!isHidden) entries.set(path, { ...entry, path });
      }
    }
    for (const [path, content] of await this.parts.skillFiles(this.root)) {
      if (typeof content === "string") entries.set(path, { path, size: Buffer.byteLength(content) });
      else entries.set(path, { path, size: content.size, version: content.sha256 });
    }
    return [...entries.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  /** For reading a piece at a time. */
  async open(path: string, reserve: Reserve = RESERVE_NOTHING): Promise<FileContent | undefined> {
    if (path.startsWith(SKILLS)) {
      const file = await this.read(path, reserve);
      if (!file) return undefined;
      const bytes = file.bytes ?? Buffer.from(file.content);
      return { size: bytes.length, isBinary: file.bytes !== undefined, pieces: () => [bytes] };
    }
    const { namespace } = await this.#placeOf(path);
    return (await this.parts.files.open(namespace, path)) ?? this.parts.files.open(namespace, path.slice(1));
  }

  /** The whole of it, in memory. */
  async read(path: string, reserve: Reserve = RESERVE_NOTHING): Promise<OpenFile | undefined> {
    if (path.startsWith(SKILLS)) {
      const content = (await this.parts.skillFiles(this.root)).get(path);
      if (typeof content === "string") return { content, replace: refuseSkillWrite };
      await reserve(content?.size ?? 0);
      const bytes = await content?.load();
      if (!bytes) return undefined;
      return { ...(isText(bytes) ? { content: bytes.toString() } : { content: "", bytes }), replace: refuseSkillWrite };
    }
    const { namespace } = await this.#placeOf(path);
    // The files API takes any key, and some clients write theirs without the leading slash.
    for (const key of [path, path.slice(1)]) {
      const file = await this.parts.files.read(namespace, key, reserve);
      if (file)
        return {
          content: file.content,
          bytes: file.bytes,
          replace: async (content) => !!(await this.#write(key, content, file.version)),
        };
    }
    return undefined;
  }

  /** Resolves to false if the path is taken. */
  async create(path: string, content: string): Promise<boolean> {
    if (path.startsWith(SKILLS)) refuseSkillWrite();
    return !(await this.open(path)) && !!(await this.#write(path, content, null));
  }

  /** Writes only over the version that `list` gave, or null if it gave none. Resolves to the new one, or to false. */
  async save(path: string, content: string | Buffer, over: string | null): Promise<string | false> {
    if (path.startsWith(SKILLS)) refuseSkillWrite();
    return (await this.#write(path, content, over)) || (over !== null && this.#write(path.slice(1), content, over));
  }

  async overwrite(path: string, content: string): Promise<void> {
    if (path.startsWith(SKILLS)) refuseSkillWrite();
    await this.#write(path, content, undefined);
  }

  async delete(path: string): Promise<void> {
    if (path.startsWith(SKILLS)) refuseSkillWrite();
    const { namespace } = await this.#placeOf(path);
    for (const key of [path, path.slice(1)]) await this.parts.files.delete(namespace, key);
  }

  async #write(key: string, content: string | Buffer, over: string | null | undefined): Promise<string | false> {
    const { namespace, ttlSeconds } = await this.#placeOf(absolutePath(key));
    const expiresAt = ttlSeconds ? new Date(Date.now() + ttlSeconds * 1000) : undefined;
    return this.parts.files.write(namespace, key, content, { expiresAt, over, writers: [writerOf(this.root.caller)] });
  }

  #placeOf(path: string): Place | Promise<Place> {
    return this.#isShared && path.startsWith(LARGE_RESULTS) ? this.#history : this.#home();
  }

  async #findHome(): Promise<Place> {
    const { guard, settings } = this.parts;
    const { agent, caller, conversationId, throwaway } = this.root;
    if (throwaway || !usesStore(this.root, settings)) return this.#history;
    const config = agent.backend?.config;
    const namespace = config?.fs_namespace ?? conversationNamespace(agent._id, conversationId);
    // The answer holds for the whole run, so even a read takes a namespace that is nobody's.
    if (config?.fs_namespace) await guard.require(caller, namespace, "create");
    // Admission has let the caller into the conversation, but anyone can begin one under any name.
    else if (await guard.isTakenFromConversation(namespace)) return this.#history;
    const wanted = config?.fs_ttl_seconds ?? settings.DEFAULT_FS_TTL_SECONDS;
    const ttlSeconds = Math.min(wanted || Infinity, settings.MAX_FS_TTL_SECONDS || Infinity);
    return { namespace, ttlSeconds: ttlSeconds > LONGEST_TTL_SECONDS ? undefined : ttlSeconds };
  }
}

export type WorkspaceOf = (scope: Scope) => Workspace;

export function createWorkspaces(parts: WorkspaceParts): WorkspaceOf {
  const open = new WeakMap<Scope, Workspace>();
  return (scope) => {
    const root = rootOf(scope);
    const workspace = open.get(root) ?? new Workspace(parts, root);
    open.set(root, workspace);
    return workspace;
  };
}
