import type { CodingDescriptor } from "./descriptor.ts";

const SCRIPTED = ["exec_command", "write_stdin", "apply_patch", "view_image", "update_plan"];
const COLLABORATION = ["spawn_agent", "followup_task", "send_message", "wait_agent", "interrupt_agent", "list_agents"];

export const codex: CodingDescriptor = {
  id: "codex",
  displayName: "Codex",
  description: "OpenAI's Codex, with its own prompt, tools, subagents and compaction, in a sandbox.",
  package: ["@agentclientprotocol/codex-acp", "2.14.1"],
  node: [22, 15],
  providers: ["openai", "azure-openai"],
  command: "exec codex-acp",
  env: (model) => ({
    INITIAL_AGENT_MODE: "agent-full-access",
    MODEL_PROVIDER: "engine",
    DEFAULT_AUTH_REQUEST: JSON.stringify({ methodId: "api-key" }),
    NO_BROWSER: "1",
    CODEX_CONFIG: JSON.stringify({
      model: model.id,
      model_provider: "engine",
      model_providers: {
        engine: { name: "engine", base_url: `\${OPENAI_BASE_URL}`, env_key: "OPENAI_API_KEY", wire_api: "responses" },
      },
      web_search: "disabled",
    }),
  }),
  // These count from the start of the process, and the variable's only from that of a session.
  files: {
    ".codex/config.toml": [
      "check_for_update_on_startup = false",
      "analytics.enabled = false",
      "feedback.enabled = false",
      "features.plugins = false",
      "features.apps = false",
    ].join("\n"),
  },
  skillsFolder: ".agents/skills",
  tools: ["exec", "wait", ...SCRIPTED, ...COLLABORATION],
  delegatingTools: ["spawn_agent"],
  scripting: { tool: "exec", calls: SCRIPTED },
  askerOf({ "thread-id": thread, "x-openai-subagent": subagent, "x-codex-turn-metadata": about }, sessionId) {
    if (/"request_kind":"(?!turn")/.test(String(about))) return "side";
    if (thread === sessionId) return "main";
    return subagent === "collab_spawn" ? { subagent: String(thread) } : "side";
  },
  sessionFolder: ".codex",
};
