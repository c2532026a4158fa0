import { z } from "zod";
import type { CodingDescriptor } from "./descriptor.ts";

const SCRIPTED = ["exec_command", "write_stdin", "apply_patch", "view_image", "update_plan"];
const COLLABORATION = ["spawn_agent", "followup_task", "send_message", "wait_agent", "interrupt_agent", "list_agents"];
const OTHERS = ["request_user_input_async", "send_message_to_user_async", "list_agent_models", "sleep"];

const questions = z.array(z.object({ title: z.string(), options: z.array(z.string()).catch([]) })).catch([]);

export const codex: CodingDescriptor = {
  id: "codex",
  displayName: "Codex",
  description: "OpenAI's Codex, with its own prompt, tools, subagents and compaction, in a sandbox.",
  package: ["@agentclientprotocol/codex-acp", "2.14.1"],
  wraps: "@openai/codex",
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
  tools: ["exec", "wait", ...SCRIPTED, ...COLLABORATION, ...OTHERS],
  asksWithoutWaiting: true,
  wordsOf({ name, args }) {
    if (name === "send_message_to_user_async") return z.string().safeParse(args.message).data;
    if (name !== "request_user_input_async") return undefined;
    return questions
      .parse(args.questions)
      .map(({ title, options }) => [title, ...options].join("\n- "))
      .join("\n\n");
  },
  delegatingTools: ["spawn_agent"],
  scripting: { tool: "exec", calls: SCRIPTED },
  askerOf({ "thread-id": thread, "x-openai-subagent": subagent, "x-codex-turn-metadata": about }, sessionId) {
    if (/"request_kind":"(?!turn")/.test(String(about))) return "side";
    if (thread === sessionId) return "main";
    return subagent === "collab_spawn" ? { subagent: String(thread) } : "side";
  },
  sessionFolder: ".codex",
};
