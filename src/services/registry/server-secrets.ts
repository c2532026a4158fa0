// Binds the `${secret:NAME}`s of an MCP server that is being saved.
import type { Binder, BindingPlan } from "../../access/secrets/binder.ts";
import { holderOf, type Outlet } from "../../access/secrets/places.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { withTargets } from "../../notifications/targets.ts";
import type { McpEnvironment } from "../../settings/mcp.ts";
import {
  clientSecretOutlets,
  mayCarrySecrets,
  misplacedSecret,
  NEEDS_HTTPS,
  outletsOf,
} from "../../tools/mcp/outlets.ts";
import { type McpServer, parseStoredServer } from "../../tools/mcp/server.ts";
import { fillVariables } from "../../tools/mcp/variables.ts";
import { requireSavable } from "../binding-plans.ts";
import type { Registered } from "./fields.ts";

const invalid = (field: string, message: string): EngineError =>
  new EngineError(400, `${field}: ${message}`, { code: "INVALID_REQUEST", data: { field } });

/** Refuses a save that its caller may not make. What is left in the plan's findings are warnings. */
export async function planServerSecrets(
  { binder, environment }: { binder: Binder; environment: McpEnvironment },
  caller: Caller,
  stored: Registered | undefined,
  document: Registered,
): Promise<BindingPlan> {
  const endpointOf = (server: McpServer): string | undefined => fillVariables(server, environment).endpoint;
  const [previous, next] = [stored && parseStoredServer(stored).data, parseStoredServer(document).data as McpServer];
  const misplaced = misplacedSecret(next);
  if (misplaced) throw invalid(misplaced.field, misplaced.message);
  const outlets = outletsOf(next, endpointOf(next));
  const url = URL.parse(endpointOf(next) ?? "");
  if (outlets.length > 0 && url && !mayCarrySecrets(url)) throw invalid("endpoint", NEEDS_HTTPS);

  // Repairing an invalid server must not bind, with the repairer's rights, a reference that another writer put there.
  const wasStored = ({ path: [field = "", name = ""], template }: Outlet): boolean =>
    Object(stored?.[field])[name] === template;
  const all = [...outlets, ...clientSecretOutlets(next)];
  const had = previous
    ? [...outletsOf(previous, endpointOf(previous)), ...clientSecretOutlets(previous)]
    : all.filter(wasStored);
  const plan = await binder.plan({
    caller,
    stored: stored && holderOf("mcp_server", stored),
    team: document.owner_team_slug as string | undefined,
    before: withTargets({ outlets: had }, stored?.notify),
    after: withTargets({ outlets: all }, next.notify),
  });
  return requireSavable(plan, next.notify, 400);
}
