import { EventFold, withSubagents } from "../../src/domain/event-fold.ts";
import { startProgramStack } from "../programs/support.ts";

/** `npm run test:coding:full` */
export const IS_FULL = Boolean(process.env.CODING_FULL);

const FILES = "/sandbox/workspace";
const script = (input) => ({ name: "exec", input });

/** How each program's model would ask for the same things. */
export const PROGRAMS = [
  {
    id: "claude_code",
    model: { provider: "anthropic-claude", id: "claude-sonnet-4-6" },
    shell: "Bash",
    run: (command) => ({ name: "Bash", args: { command } }),
    write: (path, content) => ({ name: "Write", args: { file_path: `${FILES}/${path}`, content } }),
    search: (pattern) => ({ name: "Bash", args: { command: `grep -r ${pattern} .` } }),
    skill: (skill) => ({ name: "Skill", args: { skill } }),
    plan: (subject) => ({ name: "TaskCreate", args: { subject, description: subject } }),
    tool: (name, args) => ({ name: `mcp__engine__bank_${name}`, args }),
    delegate: (prompt) => [{ name: "Agent", args: { description: "Help", prompt, run_in_background: false } }],
    session: ".claude/projects",
  },
  {
    id: "codex",
    model: { provider: "openai", id: "gpt-6.3-astra" },
    shell: "exec_command",
    run: (cmd) => script(`text((await tools.exec_command(${JSON.stringify({ cmd, yield_time_ms: 30_000 })})).output)`),
    write(path, content) {
      const patch = `*** Begin Patch\n*** Add File: ${path}\n+${content.trimEnd()}\n*** End Patch`;
      return script(`text(await tools.apply_patch(${JSON.stringify(patch)}))`);
    },
    search: (pattern) => script(`text((await tools.exec_command({ cmd: "rg ${pattern} ." })).output)`),
    skill: (name) =>
      script(`text((await tools.exec_command({ cmd: "cat ~/.agents/skills/${name}/SKILL.md" })).output)`),
    tool: (name, args) => script(`text(await tools.mcp__engine__bank_${name}(${JSON.stringify(args)}))`),
    delegate: (message) => [
      { name: "spawn_agent", namespace: "collaboration", args: { task_name: "help", message, fork_turns: "none" } },
      { name: "wait_agent", namespace: "collaboration", args: {} },
    ],
    session: ".codex/sessions",
  },
  {
    id: "opencode",
    model: { provider: "anthropic-claude", id: "claude-sonnet-4-6" },
    shell: "bash",
    run: (command) => ({ name: "bash", args: { command, description: "Runs it" } }),
    write: (path, content) => ({ name: "write", args: { filePath: `${FILES}/${path}`, content } }),
    search: (pattern) => ({ name: "grep", args: { pattern } }),
    skill: (name) => ({ name: "skill", args: { name } }),
    plan: (content) => ({ name: "todowrite", args: { todos: [{ content, status: "pending", priority: "high" }] } }),
    tool: (name, args) => ({ name: `engine_bank_${name}`, args }),
    delegate: (prompt) => [{ name: "task", args: { description: "Help", prompt, subagent_type: "general" } }],
    session: ".local/share/opencode",
  },
];

export const calling = (...calls) => ({ calls });
export const saying = (...chunks) => ({ chunks });

export async function startCodingStack(env = {}) {
  const stack = await startProgramStack({ HARNESS_ENGINE_CODING_PREFIX: process.env.CODING_PREFIX, ...env });
  return {
    ...stack,
    addCoder: ({ id, model }, fields = {}) =>
      stack.addAgent({ system_prompt: "", harness: { id }, model, allowed_tools: { bank: true }, ...fields }),
    /** The latest model request, whole. */
    lastRequest: () => stack.model.requests.at(-1).wire.text,
    /** The result with which it ends. */
    lastResult: () => stack.model.requests.at(-1).messages.findLast(({ role }) => role === "tool").text,
  };
}

/** Changes the harness of an agent that `saveAgent` made, and has its conversations follow. */
export function moveAgent(replica, { agent_id }, harness, more = {}) {
  const moved = { harness: { ...harness, conversation_policy: "certified_transfer" }, ...more };
  return replica.as("admin", { groups: ["admins"] }).request("PUT", `/api/dynamic-agents?id=${agent_id}`, moved);
}

/** The calls of a run as a client shows them, a subagent's among them. */
export function callsOf(run) {
  const fold = new EventFold();
  for (const type of ["tool.started", "tool.detailed", "tool.completed"]) {
    for (const data of run.of(type)) fold.add({ type, data });
  }
  return withSubagents(fold.parts);
}
