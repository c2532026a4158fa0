// Skills are served from their own documents. Nothing is copied to an agent's files.
import type { Access } from "../../access/access.ts";
import { RESOURCES } from "../../access/resources.ts";
import { EngineError } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import { isCoding } from "../../domain/coding.ts";
import { isReplaced, originOf, REPLACED } from "../../domain/incarnation.ts";
import { rootOf, type Scope } from "../../domain/scope.ts";
import { type GivenFile, NO_TOOLS, type ToolSet, type ToolSource } from "../../domain/tool.ts";
import { createCachedReader } from "../../store/cached-reader.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import { hasTool } from "../builtin/standard.ts";
import { type BinaryFile, SkillBinaries } from "./binaries.ts";
import type { SkillPlatform } from "./platform.ts";
import { parseSkill, type Skill, type Unusable } from "./skill.ts";

const GUIDANCE =
  "## Skills\n\nWhen a task fits one of these skills, first read its instructions with `read_file` (set `limit` to " +
  "1000), and follow them. Files that they mention are in the same folder.\n\n";

const UNREADABLE: ToolSet = { tools: [], warnings: ["Skills are unavailable: the tool read_file is turned off."] };

interface SkillDocument extends StoredDocument {
  id?: string;
}

interface Loaded {
  skills: Skill[];
  /** Made on first use: a sandbox asks for each file in turn. */
  files?: ReadonlyMap<string, SkillContent>;
  /** What the client and the model are told of the others. */
  failed?: { count: number; why: string };
}

export type SkillContent = GivenFile;

export interface Skills {
  source: ToolSource;
  /** The files of the skills that a top-level agent has in this run, by path. */
  files(root: Scope): Promise<ReadonlyMap<string, SkillContent>>;
}

export function createSkills(parts: { store: Store; access: Access; skillPlatform: SkillPlatform; log: Log }): Skills {
  const { store, access, skillPlatform: platform, log } = parts;
  const own = store.collection<SkillDocument>(RESOURCES.skill.collection);
  const binaries = new SkillBinaries(store);
  const contentOf = (file: string | BinaryFile): SkillContent =>
    typeof file === "string" ? file : { ...file, load: () => binaries.read(file) };

  async function find(id: string): Promise<SkillDocument | undefined> {
    if (platform.hosts(id)) return platform.find(id);
    return (await own.find({ where: { $or: [{ id }, { _id: id }] }, limit: 1 }))[0];
  }

  const reader = createCachedReader({ get: find }, (document, id) => parseSkill(document, id, platform));

  async function load({ agent, caller }: Scope): Promise<Loaded> {
    const ids = [...new Set(agent.skills)];
    const found: (Skill | Unusable)[] = (await Promise.all(ids.map(reader.get))).map((skill) => skill ?? {});
    const guarded = found.filter((skill): skill is Skill => "document" in skill && !skill.isForEveryone);
    const answers = await access.allows(
      caller,
      "use",
      "skill",
      guarded.map(({ document }) => document),
    );
    const denied = new Set<Skill | Unusable>(guarded.filter((_, at) => !answers[at]));

    const skills: Skill[] = [];
    const missing: string[] = [];
    const reasons: string[] = [];
    for (const [at, skill] of found.entries()) {
      const id = ids[at] as string;
      if ("document" in skill && isReplaced(agent, { type: "skill", id }, originOf(skill.document)))
        reasons.push(`Skill ${id} is unavailable. ${REPLACED}`);
      else if (denied.has(skill)) reasons.push(`You may not use skill ${id}.`);
      else if ("document" in skill) skills.push(skill);
      else if (skill.fault) reasons.push(`Skill ${id} is invalid (${skill.fault}).`);
      else missing.push(id);
    }
    if (missing.length > 0) reasons.push(`${platform.missingMessage}: ${missing.join(", ")}`);
    return reasons.length === 0
      ? { skills }
      : { skills, failed: { count: ids.length - skills.length, why: reasons.join(" ") } };
  }

  /** A run sees one version of its skills throughout. */
  const runs = new WeakMap<Scope, Promise<Loaded>>();
  function loaded(root: Scope): Promise<Loaded> {
    const loading =
      runs.get(root) ??
      load(root).catch((error: unknown) => {
        log.warn({ err: error, run: root.runId }, "Skills could not be loaded");
        const cause = error instanceof EngineError ? error.message : "the database is not answering";
        return { skills: [], failed: { count: root.agent.skills.length, why: `Skills loading failed: ${cause}` } };
      });
    runs.set(root, loading);
    return loading;
  }

  async function toolSet(root: Scope): Promise<ToolSet> {
    const { skills, failed } = await loaded(root);
    return {
      tools: [],
      guidance: skills.length > 0 ? GUIDANCE + skills.map(({ listing }) => listing).join("\n") : undefined,
      warnings: failed && [`${failed.count} skill(s) failed to load and will not be available. ${failed.why}`],
      unavailable: failed && [failed.why],
      needsCallerToken: access.needsCallerToken,
    };
  }

  async function files(root: Scope): Promise<ReadonlyMap<string, SkillContent>> {
    const run = await loaded(root);
    run.files ??= new Map(run.skills.flatMap(({ files }) => files).map(([path, file]) => [path, contentOf(file)]));
    return run.files;
  }

  async function asFiles(root: Scope): Promise<ToolSet> {
    return { ...(await toolSet(root)), guidance: undefined, skillFiles: await files(root) };
  }

  return {
    source(scope) {
      if (scope.agent.skills.length === 0) return NO_TOOLS;
      if (isCoding(scope.agent)) return asFiles(rootOf(scope));
      return hasTool(scope.agent, "read_file") ? toolSet(rootOf(scope)) : UNREADABLE;
    },
    files,
  };
}
