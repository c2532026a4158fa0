// The part of the composition root that gives each group of routes the services that it calls.
import { a2aRoutes } from "./api/a2a/routes.ts";
import { aguiRoutes } from "./api/agui/routes.ts";
import { aiSdkRoutes } from "./api/ai-sdk/routes.ts";
import type { App } from "./api/app.ts";
import { auditRoutes } from "./api/audit/routes.ts";
import { apiKeyRoutes } from "./api/auth/api-keys.ts";
import { signInRoutes } from "./api/auth/sign-in.ts";
import { harnessRoutes } from "./api/catalog/harnesses.ts";
import { middlewareRoutes } from "./api/catalog/middleware.ts";
import { builtinToolRoutes } from "./api/catalog/tools.ts";
import { validationRoutes } from "./api/catalog/validation.ts";
import { mcpRoutes } from "./api/mcp/routes.ts";
import { memoryRoutes } from "./api/memories/routes.ts";
import { openAiRoutes } from "./api/openai/routes.ts";
import { healthRoutes } from "./api/operations/health.ts";
import { metricsRoutes } from "./api/operations/metrics.ts";
import { consoleRoutes } from "./api/pages/console.ts";
import { docsRoutes } from "./api/pages/docs.ts";
import { runRoutes } from "./api/runs/routes.ts";
import { sessionRoutes } from "./api/runs/sessions.ts";
import { spendRoutes } from "./api/spend/routes.ts";
import { webhookRoutes } from "./api/triggers/routes.ts";
import { blueprintRoutes } from "./compat/caipe/routes/blueprints.ts";
import { chatRoutes } from "./compat/caipe/routes/chat.ts";
import { availableAgentsRoute, clientMessageRoutes } from "./compat/caipe/routes/clients.ts";
import { conversationRoutes, interruptStateRoute } from "./compat/caipe/routes/conversations.ts";
import { diagnosticRoutes } from "./compat/caipe/routes/diagnostics.ts";
import { fileRoutes } from "./compat/caipe/routes/files.ts";
import { invokeRoutes } from "./compat/caipe/routes/invoke.ts";
import { probeRoutes } from "./compat/caipe/routes/probes.ts";
import { suggestRoutes } from "./compat/caipe/routes/suggest.ts";
import { Blueprints } from "./compat/caipe/services/blueprints.ts";
import { ChatConversations } from "./compat/caipe/services/chat-conversations.ts";
import { Runtimes } from "./compat/caipe/services/runtimes.ts";
import { Suggestions } from "./compat/caipe/services/suggestions.ts";
import type { Engine } from "./engine.ts";
import { addConsoleRoutes, type ConsoleServices, createConsoleServices } from "./engine-console.ts";
import { createSpendServices } from "./engine-spend.ts";
import { ApiKeys } from "./services/accounts/api-keys.ts";
import { SignIns } from "./services/accounts/sign-ins.ts";
import { UsableAgents } from "./services/agents/usable.ts";
import { AuditLog } from "./services/audit/audit-log.ts";
import { UserFiles } from "./services/files/user-files.ts";
import { HarnessCatalog } from "./services/harnesses/catalog.ts";
import { UserMemories } from "./services/memories/user-memories.ts";
import { ClientTurns } from "./services/runs/client-turns.ts";
import { Sessions } from "./services/runs/sessions.ts";
import { StatelessChats } from "./services/runs/stateless-chats.ts";

/** Where the console's API repeats routes of `/api/v1`, with its own form of errors. */
const MIRROR = "/api/harness-engine";

export async function addRoutes(app: App, engine: Engine): Promise<void> {
  const { settings, log, access, agents, records, runs, clearing, harnesses } = engine;
  const { accounts, cookies, oidc } = engine.signIn;
  const catalog = new HarnessCatalog({ harnesses, access });
  const usable = new UsableAgents({ access, agents });
  const sessions = new Sessions({ runs, clearing });

  healthRoutes(app, { readiness: engine.readiness });
  metricsRoutes(app, { settings, metrics: engine.observability.metrics });
  docsRoutes(app);
  consoleRoutes(app);
  signInRoutes(app, { signIns: new SignIns({ accounts, access, settings }), cookies, oidc });
  apiKeyRoutes(app, { apiKeys: new ApiKeys({ accounts, audit: access.audit }) });
  runRoutes(app, { runs });
  sessionRoutes(app, { runs, sessions });
  const turns = new ClientTurns({ runs, records, journal: engine.journal, answerers: engine.answerers });
  const protocols = { runs, turns, chats: new StatelessChats({ records, agents, log }), usable, settings, log };
  for (const add of [aguiRoutes, openAiRoutes, aiSdkRoutes, mcpRoutes, a2aRoutes]) await add(app, protocols);
  await webhookRoutes(app, { webhooks: engine.triggers.webhooks, identity: engine.identity });
  memoryRoutes(app, { memories: new UserMemories({ access, agents, memories: engine.memories }) });
  spendRoutes(app, createSpendServices(engine));
  auditRoutes(app, new AuditLog(access, engine.outbox));
  harnessRoutes(app, { catalog });
  validationRoutes(app, { editor: engine.editor });
  builtinToolRoutes(app);
  middlewareRoutes(app);

  const services = createConsoleServices(engine);
  const addCaipeConsoleRoutes = addCaipeRoutes(app, engine, { ...services, usable });
  await addConsoleRoutes(app, engine, services, (scope) => {
    runRoutes(scope, { runs }, MIRROR, (record) => services.conversations.noteRun(record));
    sessionRoutes(scope, { runs, sessions }, MIRROR);
    harnessRoutes(scope, { catalog }, MIRROR);
    addCaipeConsoleRoutes(scope);
  });
}

/** Returns a function that adds those which belong to the console's API. */
function addCaipeRoutes(
  app: App,
  engine: Engine,
  services: ConsoleServices & { usable: UsableAgents },
): (scope: App) => void {
  const { settings, log, store, access, agents, records, runs, clearing, watches } = engine;
  const { mcp, models, harnesses, live, identity, skillPlatform, binder } = engine;
  const conversations = new ChatConversations({ store, access, agents, records, runs, clearing, watches, mcp });
  const blueprints = new Blueprints(
    {
      store,
      access,
      agents,
      harnesses,
      models,
      records,
      settings,
      skillPlatform,
      mcp,
      binder,
      spend: engine.spend,
      accounts: engine.signIn.accounts,
    },
    engine.editor,
  );

  chatRoutes(app, { runs, conversations, log });
  invokeRoutes(app, { runs, settings, log });
  conversationRoutes(app, { conversations });
  blueprintRoutes(app, { blueprints });
  fileRoutes(app, { files: new UserFiles({ files: engine.files, guard: engine.namespaceGuard }) });
  probeRoutes(app, { usable: services.usable, mcpServers: services.mcpServers });
  suggestRoutes(app, { suggestions: new Suggestions({ models, spend: engine.spend, settings, log }) });
  diagnosticRoutes(app, { runtimes: new Runtimes({ live, access, store, settings }), identity, settings });
  return (scope) => {
    blueprintRoutes(scope, { blueprints }, MIRROR);
    interruptStateRoute(scope, { conversations }, "/api/dynamic-agents");
    availableAgentsRoute(scope, services.agentChoices);
    clientMessageRoutes(scope, services.clientMessages);
  };
}
