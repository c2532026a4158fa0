import type { Environment } from "../settings/settings.ts";

export interface Command {
  summary: string;
  isServer?: boolean;
  /** For a command that must hold no credential. */
  ignoresEnvFile?: boolean;
  /** Each command is loaded on its own, so that a short one starts quickly. `run` resolves to the exit code. */
  load(): Promise<{ USAGE?: string; run(args: string[], environment: Environment): Promise<number> }>;
}

/** The command line itself is wrong. */
export class UsageError extends Error {}

export const COMMANDS: Record<string, Command> = {
  dev: {
    summary: "Run everything on this machine, with a starter agent",
    isServer: true,
    load: () => import("./commands/dev.ts"),
  },
  serve: { summary: "Run the server in production", isServer: true, load: () => import("./commands/serve.ts") },
  chat: { summary: "Talk to an agent, at a terminal or in a pipe", load: () => import("./commands/chat.ts") },
  agents: { summary: "Keep agents in files, and roll their versions out", load: () => import("./commands/agents.ts") },
  eval: { summary: "Run an agent on cases, with no real tool", load: () => import("./commands/eval.ts") },
  compare: { summary: "Compare versions, models and harnesses on cases", load: () => import("./commands/compare.ts") },
  evaluations: { summary: "List, show and cancel evaluations", load: () => import("./commands/evaluations.ts") },
  cases: { summary: "Store cases, from files or from real turns", load: () => import("./commands/cases.ts") },
  ratings: { summary: "Rate an answer, and list an agent's ratings", load: () => import("./commands/ratings.ts") },
  mcp: { summary: "Import MCP servers, and list them and their tools", load: () => import("./commands/mcp.ts") },
  connections: {
    summary: "Connect your accounts at MCP servers, list them and revoke them",
    load: () => import("./commands/connections.ts"),
  },
  skills: { summary: "Import skills from a folder, and list them", load: () => import("./commands/skills.ts") },
  secrets: {
    summary: "Set, list and delete secrets, and rotate their key",
    load: () => import("./commands/secrets.ts"),
  },
  triggers: {
    summary: "List schedules and webhooks, show their history, and run one now",
    load: () => import("./commands/triggers.ts"),
  },
  "service-accounts": {
    summary: "Make accounts and API keys for a team's systems",
    load: () => import("./commands/service-accounts.ts"),
  },
  conversations: {
    summary: "List, search, read and fork conversations",
    load: () => import("./commands/conversations.ts"),
  },
  workspace: {
    summary: "Show what a coding harness has changed, or apply it to a checkout",
    load: () => import("./commands/workspace.ts"),
  },
  runs: { summary: "List, follow, cancel and continue runs", load: () => import("./commands/runs.ts") },
  approvals: { summary: "List the calls that wait for you, and decide", load: () => import("./commands/approvals.ts") },
  notifications: {
    summary: "List notifications, and send one again",
    load: () => import("./commands/notifications.ts"),
  },
  usage: { summary: "Show tokens and cost, or export them", load: () => import("./commands/usage.ts") },
  budgets: { summary: "Set, list and delete budgets", load: () => import("./commands/budgets.ts") },
  models: { summary: "List and set the models that are allowed", load: () => import("./commands/models.ts") },
  audit: { summary: "Show, follow or export the audit log", load: () => import("./commands/audit.ts") },
  doctor: { summary: "Check the settings, database, models and harnesses", load: () => import("./commands/doctor.ts") },
  migrate: { summary: "Migrate MongoDB before a release starts", load: () => import("./commands/migrate.ts") },
  backup: { summary: "Copy the SQLite store, even while it is in use", load: () => import("./commands/backup.ts") },
  conformance: { summary: "Test a harness, and record its pass", load: () => import("./commands/conformance.ts") },
  worker: {
    summary: "Run harnesses inside a sandbox",
    ignoresEnvFile: true,
    load: () => import("./commands/worker.ts"),
  },
  users: {
    summary: "Add users and admins, and issue sign-in links and API keys",
    load: () => import("./commands/users.ts"),
  },
};
