import type { ModelChoice } from "../contract.ts";
import { type CodingDescriptor, PROMPT_FILE, TOOL_PATIENCE_MS } from "./descriptor.ts";

/** OpenCode knows these two makers' models. Any other is asked in chat completions, which the engine translates. */
function providerOf({ provider, id }: ModelChoice): [name: string, settings: object] {
  const options = { baseURL: "{env:OPENAI_BASE_URL}", apiKey: "{env:OPENAI_API_KEY}" };
  const known = { "anthropic-claude": "anthropic", openai: "openai" }[provider];
  if (known) return [known, { options, models: { [id]: {} } }];
  const modalities = { input: ["text", "image"], output: ["text"] };
  return ["engine", { npm: "@ai-sdk/openai-compatible", options, models: { [id]: { modalities } } }];
}

export const openCode: CodingDescriptor = {
  id: "opencode",
  displayName: "OpenCode",
  description: "OpenCode, with its own prompt, tools, subagents and compaction, in a sandbox. It takes any provider.",
  package: ["opencode-ai", "1.19.5"],
  needsRipgrep: true,
  command: "exec opencode acp",
  env(model) {
    const [name, settings] = providerOf(model);
    return {
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        model: `${name}/${model.id}`,
        provider: { [name]: settings },
        enabled_providers: [name],
        instructions: [PROMPT_FILE],
        permission: "allow",
        share: "disabled",
        // The engine keeps the workspace's snapshots, and names the conversation.
        snapshot: false,
        agent: { title: { disable: true } },
        experimental: { mcp_timeout: TOOL_PATIENCE_MS },
      }),
    };
  },
  // Without these it asks npm's registry for the package that plugins are written with.
  files: {
    ".config/opencode/node_modules/.keep": "",
    ".config/opencode/package-lock.json": JSON.stringify({
      packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } },
    }),
  },
  skillsFolder: ".agents/skills",
  tools: ["bash", "read", "edit", "write", "apply_patch", "glob", "grep", "webfetch", "skill", "task", "todowrite"],
  dropsUnknownCommands: true,
  delegatingTools: ["task"],
  askerOf: ({ "x-session-id": id, "x-parent-session-id": parent }) => (parent ? { subagent: String(id) } : "main"),
  sessionFolder: ".local/share/opencode",
};
