// How each coding harness's model asks for the things that the cases script.
import type { JsonObject } from "../domain/messages.ts";
import type { ModelChoice } from "../domain/model.ts";

/** Arguments that are a string are the input of a free-text tool. */
export interface WireCall {
  name: string;
  args: JsonObject | string;
  namespace?: string;
}

export interface Manner {
  /** A model that the program knows, since it chooses its prompt and its tools by that. */
  model: ModelChoice;
  /** Runs a command with its own shell. */
  run(command: string): WireCall;
  /** Calls one of the agent's tools. */
  use(name: string, args: JsonObject): WireCall;
  /** One call after another: they start a subagent of its own, and wait for its answer. */
  delegate(task: string): WireCall[];
}

const CLAUDE = { provider: "anthropic-claude", id: "claude-sonnet-4-6" };
const script = (tool: string, args: JsonObject, part = ""): WireCall => ({
  name: "exec",
  args: `text((await tools.${tool}(${JSON.stringify(args)}))${part})`,
});

export const MANNERS: Record<string, Manner> = {
  claude_code: {
    model: CLAUDE,
    run: (command) => ({ name: "Bash", args: { command } }),
    use: (name, args) => ({ name: `mcp__engine__${name}`, args }),
    delegate: (prompt) => [{ name: "Agent", args: { description: "Help", prompt, run_in_background: false } }],
  },
  codex: {
    model: { provider: "openai", id: "gpt-6.3-astra" },
    run: (cmd) => script("exec_command", { cmd, yield_time_ms: 30_000 }, ".output"),
    use: (name, args) => script(`mcp__engine__${name}`, args, ".content[0].text"),
    delegate: (message) => [
      { name: "spawn_agent", namespace: "collaboration", args: { task_name: "help", message, fork_turns: "none" } },
      { name: "wait_agent", namespace: "collaboration", args: {} },
    ],
  },
  opencode: {
    model: CLAUDE,
    run: (command) => ({ name: "bash", args: { command, description: "Runs it" } }),
    use: (name, args) => ({ name: `engine_${name}`, args }),
    delegate: (prompt) => [{ name: "task", args: { description: "Help", prompt, subagent_type: "general" } }],
  },
};
