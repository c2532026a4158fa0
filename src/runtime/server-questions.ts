// The pauses that an MCP server causes. Each is a form, so a client that knows only forms can still show and answer it.
import { digest } from "../common/hash.ts";
import type { ConnectionRequest, ServerForm } from "../domain/input-request.ts";
import type { ToolCall } from "../domain/messages.ts";
import { rootOf, type Scope } from "../domain/scope.ts";
import type { Run } from "./run.ts";

/** It is the id of the question's one call, and the key of the note that says that it was declined. */
function keyOf({ caller }: Scope, { server, agents }: ConnectionRequest): string {
  return `connect_${digest([caller.subject, server.id, agents.map(({ id }) => id)], "base64url").slice(0, 16)}`;
}

/** Why the user is not asked to connect, if they are not. A refusal lasts as long as the conversation. */
export function whyNotAsked(scope: Scope, request: ConnectionRequest): string | undefined {
  const lead = `MCP server '${request.server.id}' was not called, because it needs your account`;
  if (scope.throwaway) return `${lead}. Connect it in a chat with this agent.`;
  const isDeclined = rootOf(scope).notes.get(keyOf(scope, request));
  return isDeclined ? `${lead}, which was declined. A new conversation asks again.` : undefined;
}

export function askToConnect(run: Run, scope: Scope, request: ConnectionRequest): never {
  const { server, host, agents, isConnected } = request;
  const url = `${run.publicUrl ?? ""}/console/approvals/${scope.runId}`;
  const names = agents.map(({ name }) => name).join(" and ");
  const action = isConnected ? "Allow that" : "Connect it";
  const prompt = `${names} would like to use your account at ${server.name} (${host}). ${action} here: ${url}`;
  const args = { prompt, fields: [] };
  const call = { id: keyOf(scope, request), name: `${server.id}_connect`, args, allowed: [], inputSchema: {} };
  return run.pause("form_input", scope, {
    calls: [call],
    connection: { ...request, url, runId: scope.runId },
    servers: [],
  });
}

export function askForServer(run: Run, scope: Scope, { id, name }: ToolCall, form: ServerForm): never {
  const { prompt, fields, schema: inputSchema } = form;
  const call = { id, name, args: { prompt, fields }, allowed: [], inputSchema };
  return run.pause("form_input", scope, { calls: [call], isElicited: true, servers: [] });
}
