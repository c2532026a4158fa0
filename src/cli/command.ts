import type { Environment } from "../settings/settings.ts";

export interface Command {
  summary: string;
  /** Each command is loaded on its own, so that a short one starts quickly. `run` resolves to the exit code. */
  load(): Promise<{ run(args: string[], environment: Environment): Promise<number> }>;
}

/** The command line itself is wrong. */
export class UsageError extends Error {}

export const COMMANDS: Record<string, Command> = {
  dev: { summary: "Run everything on this machine, with a starter agent", load: () => import("./commands/dev.ts") },
  serve: { summary: "Run the server in production", load: () => import("./commands/serve.ts") },
  migrate: { summary: "Migrate MongoDB before a release starts", load: () => import("./commands/migrate.ts") },
  conformance: { summary: "Test a harness, and record its pass", load: () => import("./commands/conformance.ts") },
  users: { summary: "Add users and admins, and issue sign-in links", load: () => import("./commands/users.ts") },
};
