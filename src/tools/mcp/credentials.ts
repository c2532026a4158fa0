// The headers and variables that a server is given on a caller's behalf.
import { secretsOfArguments, secretsOfValue } from "../../common/secret-parts.ts";
import type { McpEnvironment } from "../../settings/mcp.ts";
import { ServerFault } from "./faults.ts";
import type { PersonalCredentials } from "./platform.ts";
import type { McpServer } from "./server.ts";
import { type Filled, fillVariables, type SecretFiller } from "./variables.ts";

/** A server's fields with their variables filled in. `headers` are by lower-case name. */
export interface Credentials extends Omit<Filled, "missing"> {
  usesCallerToken: boolean;
}

/** Throws a `ServerFault` unless the operator lets servers have this variable. */
export function allowedVariable(name: string, { allowed }: McpEnvironment): string | undefined {
  if (Object.hasOwn(allowed, name)) return allowed[name];
  throw new ServerFault(`The variable ${name} is not in HARNESS_ENGINE_MCP_ALLOWED_VARIABLES`);
}

/** Rejects with a `ServerFault`. `askForPersonal` is not called if the server's own fields cannot be filled in. */
export async function resolveCredentials(
  server: McpServer,
  environment: McpEnvironment,
  askForPersonal: () => Promise<PersonalCredentials>,
  fillSecrets?: SecretFiller,
): Promise<Credentials> {
  const { missing, ...filled } = fillVariables(server, environment, fillSecrets);
  for (const name of missing) {
    if (!allowedVariable(name, environment)) throw new ServerFault(`The variable ${name} is not set`);
  }
  const { values, usesCallerToken } = await askForPersonal();
  const credentials: Credentials = { ...filled, headers: {}, env: {}, usesCallerToken };
  const give = (name: string, value: string): void => {
    if (server.transport === "stdio") credentials.env[name] = value;
    else credentials.headers[name.toLowerCase()] = value;
  };
  credentials.secrets.push(...secretsOfArguments(filled.endpoint ? [filled.endpoint] : filled.args));
  for (const [name, value] of Object.entries({ ...filled.env, ...filled.headers })) {
    credentials.secrets.push(...secretsOfValue(name, value));
    give(name, value);
  }
  for (const [name, value] of values) {
    credentials.secrets.push(value, ...secretsOfValue("token", value));
    const needsScheme = name.toLowerCase() === "authorization" && !/^(bearer|basic) /i.test(value);
    give(name, needsScheme ? `Bearer ${value}` : value);
  }
  return credentials;
}
