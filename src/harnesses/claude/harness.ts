import { z } from "zod";
import { defineHarness, type Harness, samplingOptions } from "../contract.ts";

const permissionMode = z.enum(["default", "acceptEdits", "plan", "dontAsk"]);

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

export function claudeHarness({ profiles = { default: { permission_mode: "dontAsk" } } }: ClaudeSettings): Harness {
  return defineHarness({
    id: "claude_agent_sdk",
    displayName: "Claude Agent SDK",
    description: "Claude Code's agent loop, in a child process with no key and no tools of its own.",
    version: "1.0.0",
    packages: ["@anthropic-ai/claude-agent-sdk"],
    providers: ["anthropic-claude"],
    options,
    profiles,
    check({ profileId, options: { permission_mode: asked } }) {
      const allowed = profiles[profileId]?.permission_mode;
      if (!asked || asked === allowed) return [];
      return [{ path: "harness.options.permission_mode", message: `The selected profile allows only '${allowed}'.` }];
    },
    health: () => Promise.reject(new Error("This harness has no driver")),
    drive: () => Promise.reject(new Error("This harness has no driver")),
  });
}
