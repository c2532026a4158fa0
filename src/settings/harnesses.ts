import { z } from "zod";
import { commaList, integer, json, text, url } from "./fields.ts";

const profileId = z.string().regex(/^[A-Za-z0-9_.-]{1,64}$/);

const profileFields = {
  display_name: z.string().max(128).optional(),
  description: z.string().max(2000).optional(),
};

const claudeProfileSchema = z.object({
  model: z.string().min(1).optional(),
  // `plan` is left out: it promises that no tool runs, and only the agent's own approvals decide that.
  permission_mode: z.enum(["default", "acceptEdits", "dontAsk"]).default("dontAsk"),
  ...profileFields,
});

const agentCoreProfileSchema = z.object({
  arn: z.string().regex(/^arn:[^:]+:bedrock-agentcore:[^:]+:\d+:(harness|runtime)\/.+$/, "Expected an AgentCore ARN"),
  qualifier: z.string().min(1).default("DEFAULT"),
  region: z.string().min(1).optional(),
  ...profileFields,
});

const acpProfileSchema = z.strictObject({
  command: z.string().regex(/\S/, "Must not be blank"),
  env: z.record(z.string().regex(/^\w+$/), z.string()).default({}),
  mode: z.string().min(1).optional(),
  skills_folder: z
    .string()
    .regex(/^[\w.-]+(\/[\w.-]+)*$/, "Expected a folder under $HOME, such as .agents/skills")
    .optional(),
  tools: z.array(z.string()).optional(),
  ...profileFields,
});

export const harnessSettings = {
  HARNESS_ENGINE_ENABLED_HARNESSES: commaList.optional().describe("The only harnesses that may run. All, if unset."),
  HARNESS_ENGINE_DISABLED_HARNESSES: commaList.default([]).describe("Harnesses that may not run."),
  HARNESS_ENGINE_HARNESS_LIMITS: json(z.record(z.string(), z.int().min(1)))
    .default({})
    .describe('JSON map of live runs per replica, by harness: `{"claude_agent_sdk": 8}`.'),
  HARNESS_ENGINE_HARNESS_MODULES: commaList
    .default([])
    .describe("Packages or files whose default export is a harness."),
  HARNESS_ENGINE_CERTIFICATIONS: text
    .optional()
    .describe("File of passes that `conformance --record` wrote, which count beside those that the engine ships."),
  HARNESS_ENGINE_CLAUDE_SDK_PROFILES_JSON: json(z.record(profileId, claudeProfileSchema))
    .optional()
    .describe("JSON map of Claude Agent SDK profiles, in place of the built-in `default`."),
  HARNESS_ENGINE_CLAUDE_SDK_WARM_CHILDREN: integer(0, 1000)
    .default(4)
    .describe("Idle Claude processes kept for a conversation's next turn."),
  HARNESS_ENGINE_CODING_PREFIX: z
    .string()
    .startsWith("/")
    .optional()
    .describe("The npm prefix that has the coding harnesses in its `bin`. That of the engine's Node.js, if unset."),
  HARNESS_ENGINE_ACP_PROFILES_JSON: json(z.record(profileId, acpProfileSchema))
    .default({})
    .describe("JSON map of agents that speak the Agent Client Protocol, as profiles of the harness `acp`."),
  HARNESS_ENGINE_AGENTCORE_RUNTIMES_JSON: json(z.record(profileId, agentCoreProfileSchema))
    .default({})
    .describe("JSON map of AgentCore profiles."),
  HARNESS_ENGINE_AGENTCORE_ENDPOINT_URL: url.optional().describe("AgentCore's address, in place of the region's."),
};
