import { type CodingDescriptor, TOOL_PATIENCE_MS, WORKSPACE } from "./descriptor.ts";

export const claudeCode: CodingDescriptor = {
  id: "claude_code",
  displayName: "Claude Code",
  description: "Anthropic's Claude Code, with its own prompt, tools, subagents and compaction, in a sandbox.",
  package: ["@agentclientprotocol/claude-agent-acp", "0.117.1"],
  wraps: "@anthropic-ai/claude-agent-sdk",
  node: [22, 0],
  providers: ["anthropic-claude"],
  command: "exec claude-agent-acp",
  env: (model) => ({
    ANTHROPIC_MODEL: model.id,
    IS_SANDBOX: "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
    // No turn would be live when a schedule came due.
    CLAUDE_CODE_DISABLE_CRON: "1",
    MCP_TOOL_TIMEOUT: String(TOOL_PATIENCE_MS),
    CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT: String(TOOL_PATIENCE_MS),
  }),
  // Before each fetch it would send the host's name to Anthropic, and fetch nothing without an answer.
  sessionMeta: { claudeCode: { options: { settings: { skipWebFetchPreflight: true } } } },
  mode: "bypassPermissions",
  skillsFolder: ".claude/skills",
  tools: [
    ...["Bash", "Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit", "Monitor", "WebFetch", "WebSearch", "Skill"],
    ...["Agent", "ListAgents", "SendMessage", "SubagentHandback", "Workflow", "ReportFindings", "ScheduleWakeup"],
    ...["TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskStop", "TaskUpdate", "ToolSearch"],
    ...["AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree"],
  ],
  resultTrailer: /\n{0,2}<system-reminder>\n<total_tokens>\d+ tokens left<\/total_tokens>\n<\/system-reminder>$/,
  delegatingTools: ["Agent", "Workflow"],
  askerOf({ "x-claude-code-request-class": kind, "x-claude-code-agent-id": subagent }) {
    if (kind === "compaction" || kind === "auxiliary") return "side";
    return subagent ? { subagent: String(subagent) } : "main";
  },
  lateSessionFile: (id) => `.claude/projects/${WORKSPACE.replaceAll("/", "-")}/${id}.jsonl`,
};
