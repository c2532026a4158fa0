import { z } from "zod";
import { accessSettings } from "./access.ts";
import { fileSettings } from "./files.ts";
import { harnessSettings } from "./harnesses.ts";
import { type McpEnvironment, mcpEnvironment, mcpSettings } from "./mcp.ts";
import { memorySettings } from "./memory.ts";
import { attachmentSettings, modelSettings } from "./models.ts";
import { type NetworkSettings, networkSettings, proxyVariables } from "./network.ts";
import { observabilitySettings } from "./observability.ts";
import { sandboxSettings } from "./sandboxes.ts";
import { retentionSettings, runSettings, serverSettings, storeSettings } from "./server.ts";
import { toolSettings } from "./tools.ts";

/** The core's settings, by the name of its environment variable. */
export const settingsSchema = z.object({
  ...serverSettings,
  ...networkSettings,
  ...storeSettings,
  ...runSettings,
  ...retentionSettings,
  ...modelSettings,
  ...attachmentSettings,
  ...harnessSettings,
  ...sandboxSettings,
  ...mcpSettings,
  ...memorySettings,
  ...fileSettings,
  ...toolSettings,
  ...accessSettings,
  ...observabilitySettings,
});

export type Settings = z.output<typeof settingsSchema> & {
  mcpEnvironment: McpEnvironment;
  /** Set by `harness-engine dev`, and by no variable. */
  isDev?: boolean;
};
export type Environment = Readonly<Record<string, string | undefined>>;

/** The settings cannot work. The message names each variable at fault, and never its value. */
export class SettingsError extends Error {}

export function parseVariables<Parsed>(schema: z.ZodType<Parsed>, environment: Environment): Parsed {
  const given = Object.entries({ ...environment, ...proxyVariables(environment) }).flatMap(([name, value]) =>
    value?.trim() ? [[name, value.trim()]] : [],
  );
  const result = schema.safeParse(Object.fromEntries(given));
  if (result.success) return result.data;
  throw new SettingsError(result.error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`).join("\n"));
}

export function parseSettings(environment: Environment): Settings {
  return withMcpEnvironment(parseVariables(settingsSchema, environment), environment);
}

export function withMcpEnvironment<Parsed extends z.output<typeof settingsSchema>>(
  settings: Parsed,
  environment: Environment,
): Parsed & Settings {
  return { ...settings, mcpEnvironment: mcpEnvironment(environment, settings.HARNESS_ENGINE_MCP_ALLOWED_VARIABLES) };
}

/** For commands that only call a server, and so must not fail on the server's own settings. */
export function parseNetworkSettings(environment: Environment): NetworkSettings {
  return parseVariables(z.object(networkSettings), environment);
}
