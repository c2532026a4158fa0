// The coding harnesses as the catalog lists them. None is a dependency: an operator installs them under one prefix.

import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { mapValues } from "../common/map-values.ts";
import type { Settings } from "../settings/settings.ts";
import type { DeclaredCapabilities } from "./capabilities.ts";
import { claudeCode } from "./coding/claude-code.ts";
import { codex } from "./coding/codex.ts";
import { type CodingDescriptor, type CodingProgram, PROMPT_FILE } from "./coding/descriptor.ts";
import { openCode } from "./coding/opencode.ts";
import { type HarnessOutline, outlineHarness } from "./contract.ts";

export const DESCRIPTORS = [claudeCode, codex, openCode];
const VERSION = "1.0.0";
/** Where a sandbox finds commands, after the prefix. */
const SYSTEM_FOLDERS = ["/usr/local/bin", "/usr/bin", "/bin"];

type CodingSettings = Pick<Settings, "HARNESS_ENGINE_CODING_PREFIX" | "HARNESS_ENGINE_ACP_PROFILES_JSON">;
type AcpProfile = Settings["HARNESS_ENGINE_ACP_PROFILES_JSON"][string];

export interface CodingHarness {
  outline: HarnessOutline;
  /** Its `bin` goes first on the program's `PATH`. */
  prefix: string;
  /** Its packages are looked for from here. */
  importer: string;
  /** By profile. */
  programs: Record<string, CodingProgram>;
  installCommand?: string;
  /** What it needs besides its package, in sentences. */
  needs?: string;
}

const native = (explanation: string): DeclaredCapabilities["skills"] => ({ level: "native", explanation });

const OF_THE_THREE: DeclaredCapabilities = {
  "session.multi_turn": native("It keeps its own session, in the workspace's $HOME."),
  "tool.builtin": native("It has its own tools for files, commands and plans. The agent's come to it over MCP."),
  skills: native("The agent's skills are put where it looks for its own."),
  subagents: native("It has subagents of its own, and reaches the agent's through the tool `task`."),
};

const COMMON: DeclaredCapabilities = {
  "input.documents": { level: "emulated", explanation: "A document is saved in the sandbox, for it to read." },
  "middleware.portable": {
    level: "emulated",
    explanation: "Limits, tool retries and PII rules apply. It retries and compacts its own model requests.",
  },
};

function prefixOf({ HARNESS_ENGINE_CODING_PREFIX: given }: CodingSettings): string {
  if (!given) return dirname(dirname(process.execPath));
  return existsSync(given) ? realpathSync(given) : given;
}

/** What a sandbox must see to run them. Nothing, where none is installed. */
export function codingFolders(settings: CodingSettings): string[] {
  const prefix = prefixOf(settings);
  const isInstalled = DESCRIPTORS.some(({ package: [name] }) => existsSync(join(prefix, "lib/node_modules", name)));
  const isWanted = isInstalled || Object.keys(settings.HARNESS_ENGINE_ACP_PROFILES_JSON).length > 0;
  return isWanted ? [join(prefix, "bin"), join(prefix, "lib")] : [];
}

async function requireNode(prefix: string, [major, minor]: [number, number]): Promise<void> {
  const own = join(prefix, "bin/node");
  const found = existsSync(own) ? (await promisify(execFile)(own, ["--version"], { env: {} })).stdout : process.version;
  const [has = 0, hasMinor = 0] = found.slice(1).split(".").map(Number);
  if (has > major || (has === major && hasMinor >= minor)) return;
  throw new Error(`It needs Node.js ${major}.${minor} or later as ${own}, and has ${found.trim()}`);
}

function requireRipgrep(prefix: string): void {
  const folders = [join(prefix, "bin"), ...SYSTEM_FOLDERS];
  if (!folders.some((folder) => existsSync(join(folder, "rg")))) throw new Error(`No rg in ${folders.join(", ")}`);
}

function described(descriptor: CodingDescriptor, prefix: string): CodingHarness {
  const { id, displayName, description, providers, node, wraps, needsRipgrep } = descriptor;
  const [name, version] = descriptor.package;
  let checked: Promise<void> | undefined;
  const outline = outlineHarness({
    ...{ id, displayName, description, providers },
    version: VERSION,
    packages: wraps ? [name, wraps] : [name],
    capabilities: { ...COMMON, ...OF_THE_THREE },
    async health() {
      if (needsRipgrep) requireRipgrep(prefix);
      checked ??= node && requireNode(prefix, node);
      await checked;
    },
  });
  const needs = [
    node && `It needs Node.js ${node.join(".")} or later in ${join(prefix, "bin")}.`,
    needsRipgrep && `It needs ripgrep's rg in ${[...new Set([join(prefix, "bin"), "/usr/bin"])].join(" or ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
  const installCommand = `npm install --global --prefix ${prefix} ${name}@${version}`;
  const importer = join(prefix, "lib/node_modules", name, "package.json");
  return { outline, prefix, importer, programs: { default: descriptor }, installCommand, needs };
}

function programOf({ command, env, mode, skills_folder: skillsFolder, tools }: AcpProfile): CodingProgram {
  const filled = (id: string): [string, string][] =>
    Object.entries(env).map(([name, value]) => [name, value.split(`\${HARNESS_ENGINE_MODEL}`).join(id)]);
  return {
    ...{ command, mode, skillsFolder, tools },
    env: ({ id }) => ({
      HARNESS_ENGINE_MODEL: id,
      HARNESS_ENGINE_PROMPT_FILE: PROMPT_FILE,
      ...Object.fromEntries(filled(id)),
    }),
  };
}

function acp(given: Record<string, AcpProfile>, prefix: string): CodingHarness {
  const byProfile = <Value>(make: (profile: AcpProfile) => Value): Record<string, Value> => mapValues(given, make);
  const noSkills: DeclaredCapabilities = {
    skills: { level: "unavailable", explanation: "Its profile has no `skills_folder`." },
  };
  const outline = outlineHarness({
    id: "acp",
    displayName: "Agent Client Protocol",
    description: "Any agent that speaks the Agent Client Protocol, as an operator's profile starts it in a sandbox.",
    version: VERSION,
    capabilities: COMMON,
    profiles: byProfile(({ display_name, description, skills_folder }) => ({
      display_name,
      description,
      capabilities: skills_folder ? undefined : noSkills,
    })),
  });
  return { outline, prefix, importer: import.meta.url, programs: byProfile(programOf) };
}

export function codingHarnesses(settings: CodingSettings): CodingHarness[] {
  const prefix = prefixOf(settings);
  const profiles = settings.HARNESS_ENGINE_ACP_PROFILES_JSON;
  return [...DESCRIPTORS.map((descriptor) => described(descriptor, prefix)), acp(profiles, prefix)];
}
