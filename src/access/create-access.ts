import type { AgentReader } from "../agents/agent-reader.ts";
import type { Log } from "../common/log.ts";
import type { Settings } from "../settings/settings.ts";
import type { Store } from "../store/store.ts";
import type { Access, Identity } from "./access.ts";
import type { Authorizer } from "./authorizers/authorizer.ts";
import { createBuiltInAuthorizer } from "./authorizers/built-in.ts";
import { createDecisionService, PLAIN_ID } from "./authorizers/decision-service.ts";
import { createConversationGuard } from "./conversations.ts";
import { createIdentity } from "./identity/identity.ts";
import { issuerOf } from "./identity/issuer.ts";
import { denied, invalidRequest } from "./refusals.ts";
import { RESOURCES } from "./resources.ts";

export interface AccessParts {
  store: Store;
  agents: AgentReader;
  settings: Settings;
  log: Log;
}

export interface AccessControl {
  identity: Identity;
  access: Access;
  close(): Promise<void>;
}

/** False if the settings would turn every caller away. */
export function canAuthenticate(settings: Settings): boolean {
  return Boolean(issuerOf(settings) ?? settings.HARNESS_ENGINE_INTERNAL_TOKEN);
}

export function createAccess({ store, agents, settings, log }: AccessParts): AccessControl {
  const service = settings.AUTHZ_SERVICE_URL
    ? createDecisionService(settings.AUTHZ_SERVICE_URL, settings.CAIPE_ORG_KEY, log)
    : undefined;
  const authorizer: Authorizer = service
    ? {
        isAdmin: service.isAdmin,
        allows: (caller, action, type, documents) =>
          Promise.all(documents.map(({ _id }) => service.decide(caller, action, type, _id))),
      }
    : createBuiltInAuthorizer(store, settings);
  const storedAgents = store.collection(RESOURCES.agent.collection);

  const requireAgent: Access["requireAgent"] = async (caller, id, action) => {
    if (!PLAIN_ID.test(id)) throw invalidRequest("Invalid agent identifier", "invalid_agent_id");
    if (caller.viaGateway) return;
    // The reader is cached but refuses an invalid agent, which its owner must still be able to read and mend.
    const reader = action === "use" || action === "schedule" ? agents : storedAgents;
    const agent = service ? { _id: id } : await reader.get(id);
    if (agent && !(await authorizer.allows(caller, action, "agent", [agent]))[0]) throw denied("agent", action);
  };

  return {
    identity: createIdentity({ settings, log, decisionService: service }),
    access: {
      requireAgent,
      requireConversation: createConversationGuard(store, authorizer, settings.HARNESS_ENGINE_BOT_CLIENTS),
      isAdmin: authorizer.isAdmin,
    },
    close: async () => service?.close(),
  };
}
