import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { z } from "zod";
import { defineHarness, type Harness, onFirstUse, samplingOptions } from "../contract.ts";

const SDK = "@anthropic-ai/claude-agent-sdk";

/** `plan` is left out: it promises that no tool runs, and only the agent's own approvals decide that. */
const permissionMode = z.enum(["default", "acceptEdits", "dontAsk"]);

export const claudeProfileSchema = z.object({
  model: z.string().min(1).optional(),
  permission_mode: permissionMode.default("dontAsk"),
  display_name: z.string().max(128).optional(),
  description: z.string().max(2000).optional(),
});

const options = z.object({
  ...samplingOptions,
  max_turns: z.int().min(1).max(100).default(20).describe("Model calls before the loop gives up."),
  permission_mode: permissionMode.optional().describe("If given, it must be the profile's."),
});
export type ClaudeOptions = z.output<typeof options>;

export interface ClaudeSettings {
  profiles?: Record<string, z.output<typeof claudeProfileSchema>>;
  warmChildren: number;
}

export function claudeHarness(settings: ClaudeSettings): Harness {
  const { profiles = { default: claudeProfileSchema.parse({}) }, warmChildren } = settings;
  return defineHarness({
    id: "claude_agent_sdk",
    displayName: "Claude Agent SDK",
    description: "Claude Code's agent loop, in a child process with no key and no tools of its own.",
    version: "1.0.0",
    packages: [SDK],
    providers: ["anthropic-claude"],
    // Each live turn is a process of about 200 MB.
    defaultLimit: 16,
    options,
    profiles,
    check({ profileId, options: { permission_mode: asked } }) {
      const allowed = profiles[profileId]?.permission_mode;
      if (!asked || asked === allowed) return [];
      return [{ path: "harness.options.permission_mode", message: `The selected profile allows only '${allowed}'.` }];
    },
    ...onFirstUse(async () => (await import("./driver.ts")).createDriver({ profiles, warmChildren })),
    async health() {
      // The program comes in a package of its own for each platform, which `npm install --omit=optional` skips.
      const require = createRequire(createRequire(import.meta.url).resolve(SDK));
      const build = `${SDK}-${process.platform}-${process.arch}`;
      const folders = require.resolve.paths(build) ?? [];
      const isThere = folders.some((folder) => [build, `${build}-musl`].some((name) => existsSync(join(folder, name))));
      if (!isThere) throw new Error(`${build} is not installed`);
    },
  });
}
