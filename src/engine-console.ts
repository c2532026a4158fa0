// The part of the composition root that builds the services behind the console's API, and gives each route its own.

import type { App } from "./api/app.ts";
import { agentChoiceRoutes } from "./api/console/agent-choices.ts";
import { agentCodeRoutes } from "./api/console/agent-code.ts";
import { agentDependantRoutes } from "./api/console/agent-dependants.ts";
import { agentEditorRoutes } from "./api/console/agents.ts";
import { caseRoutes } from "./api/console/cases.ts";
import { changesRoutes } from "./api/console/changes.ts";
import { connectionRoutes } from "./api/console/connections.ts";
import { conversationListRoutes, sharingRoutes } from "./api/console/conversations.ts";
import { evaluationRoutes } from "./api/console/evaluations.ts";
import { forkRoutes } from "./api/console/forks.ts";
import { messageRoutes } from "./api/console/messages.ts";
import { notificationRoutes } from "./api/console/notifications.ts";
import { programLogRoutes } from "./api/console/program-logs.ts";
import { modelListRoutes, serverRoutes, skillRoutes } from "./api/console/registry.ts";
import { releaseRoutes } from "./api/console/releases.ts";
import { approvalRoutes, runListRoutes } from "./api/console/runs.ts";
import { inConsoleScope } from "./api/console/scope.ts";
import { secretRoutes } from "./api/console/secrets.ts";
import { serviceAccountRoutes } from "./api/console/service-accounts.ts";
import { systemRoutes } from "./api/console/system.ts";
import { triggerRoutes } from "./api/console/triggers.ts";
import { userRoutes } from "./api/console/users.ts";
import { maxAttachmentBytes } from "./attachments/screening.ts";
import { replicasWithoutKey } from "./cluster/liveness.ts";
import { ClientMessages } from "./compat/caipe/client-messages.ts";
import type { Engine } from "./engine.ts";
import { createUsers } from "./engine-users.ts";
import { ServiceAccounts } from "./services/accounts/service-accounts.ts";
import { AgentChoices } from "./services/agents/choices.ts";
import { AgentDependants } from "./services/agents/dependants.ts";
import { AgentDirectory } from "./services/agents/directory.ts";
import { AgentLabels } from "./services/agents/labels.ts";
import { AgentNames } from "./services/agents/names.ts";
import { Releases } from "./services/agents/releases.ts";
import { Connections } from "./services/connections/connections.ts";
import { WorkspaceChanges } from "./services/conversations/changes.ts";
import { Conversations } from "./services/conversations/conversations.ts";
import { ConversationDocuments } from "./services/conversations/documents.ts";
import { Forks } from "./services/conversations/forks.ts";
import { MessageFiles } from "./services/conversations/message-files.ts";
import { ConversationSearch } from "./services/conversations/search.ts";
import { ConversationSharing } from "./services/conversations/sharing.ts";
import { Deliveries } from "./services/notifications/deliveries.ts";
import { McpServers } from "./services/registry/mcp-servers.ts";
import { ModelRegistry } from "./services/registry/models.ts";
import { Skills } from "./services/registry/skills.ts";
import { Approvals } from "./services/runs/approvals.ts";
import { RunLists } from "./services/runs/lists.ts";
import { ProgramLogs } from "./services/runs/program-logs.ts";
import { Secrets } from "./services/secrets/secrets.ts";
import { System } from "./services/system/system.ts";
import { Directory } from "./services/users/directory.ts";

export interface ConsoleServices {
  agentDirectory: AgentDirectory;
  agentChoices: AgentChoices;
  agentDependants: AgentDependants;
  conversations: Conversations;
  sharing: ConversationSharing;
  forks: Forks;
  search: ConversationSearch;
  messageFiles: MessageFiles;
  changes: WorkspaceChanges;
  clientMessages: ClientMessages;
  runLists: RunLists;
  programLogs: ProgramLogs;
  mcpServers: McpServers;
  modelRegistry: ModelRegistry;
  skills: Skills;
  secrets: Secrets;
  system: System;
}

export function createConsoleServices(engine: Engine): ConsoleServices {
  const { store, access, agents, editor, harnesses, models, mcp, settings, log } = engine;
  const { journal, records, runs, clearing, branching, watches, attachments, files } = engine;
  const { sandboxes, workspaceSnapshots } = engine;
  const { dialect } = agents;
  const labels = new AgentLabels(store, harnesses, dialect);
  const documents = new ConversationDocuments(store, access, agents);
  const clientMessages = new ClientMessages(store, documents);
  return {
    agentDirectory: new AgentDirectory({
      access,
      dialect,
      editor,
      names: new AgentNames({ store, access }),
      accounts: engine.signIn.accounts,
    }),
    agentChoices: new AgentChoices({ store, access, dialect, editor, labels }),
    agentDependants: new AgentDependants({ store, access, dialect }),
    conversations: new Conversations({
      documents,
      labels,
      access,
      agents,
      store,
      journal,
      records,
      runs,
      clearing,
      log,
      botClients: settings.HARNESS_ENGINE_BOT_CLIENTS,
      eraseCopies: (id) => clientMessages.erase(id),
    }),
    sharing: new ConversationSharing(documents, access),
    forks: new Forks({
      ...{ documents, labels, access, agents, runs, records, journal, clearing, branching, watches },
      ...{
        attachments,
        files,
        guard: engine.namespaceGuard,
        workspaceSnapshots,
        budget: engine.budget,
      },
      maxAttachmentBytes: maxAttachmentBytes(engine.settings),
      maxForkBytes: settings.HARNESS_ENGINE_MAX_FORK_BYTES,
    }),
    search: new ConversationSearch({ access, labels, journal, runs }),
    messageFiles: new MessageFiles({ documents, runs, journal, attachments }),
    changes: new WorkspaceChanges({ documents, runs, harnesses, sandboxes, workspaceSnapshots }),
    clientMessages,
    programLogs: new ProgramLogs({ access, agents, journal, records, runs }),
    runLists: new RunLists({
      access,
      runs,
      journal,
      records,
      labels,
      documents,
      accounts: engine.signIn.accounts,
    }),
    mcpServers: new McpServers({
      store,
      access,
      accounts: engine.signIn.accounts,
      binder: engine.binder,
      mcp,
      settings,
    }),
    modelRegistry: new ModelRegistry({
      spend: engine.spend,
      store,
      access,
      dialect,
      editor,
      harnesses,
      models,
      settings,
    }),
    skills: new Skills({ store, access }),
    secrets: new Secrets({
      store,
      access,
      vault: engine.vault,
      replicasWithout: (id) => replicasWithoutKey(store, id),
    }),
    system: new System({ spend: engine.spend, store, access, harnesses, models, settings }),
  };
}

/** `more` adds routes of other groups that answer with the console's form of errors. */
export function addConsoleRoutes(
  app: App,
  engine: Engine,
  services: ConsoleServices,
  more: (scope: App) => void,
): Promise<void> {
  const { harnesses, log } = engine;
  return inConsoleScope(app, log, (scope) => {
    agentEditorRoutes(scope, { agentDirectory: services.agentDirectory, harnesses });
    releaseRoutes(scope, new Releases(engine));
    agentCodeRoutes(scope, engine.agentCode);
    agentChoiceRoutes(scope, services.agentChoices);
    agentDependantRoutes(scope, services.agentDependants);
    modelListRoutes(scope, services.modelRegistry);
    serverRoutes(scope, services.mcpServers);
    skillRoutes(scope, services.skills);
    secretRoutes(scope, services.secrets);
    connectionRoutes(scope, new Connections(engine), engine.settings.HARNESS_ENGINE_PUBLIC_URL);
    triggerRoutes(scope, engine.triggers.service);
    evaluationRoutes(scope, engine.evaluating.service);
    caseRoutes(scope, engine.evaluating);
    serviceAccountRoutes(scope, new ServiceAccounts(engine.access, engine.signIn.accounts));
    notificationRoutes(scope, new Deliveries(engine.notifications));
    conversationListRoutes(scope, services.conversations);
    sharingRoutes(scope, services.sharing);
    messageRoutes(scope, {
      search: services.search,
      files: services.messageFiles,
      maxFileBytes: maxAttachmentBytes(engine.settings),
    });
    changesRoutes(scope, services.changes);
    forkRoutes(scope, services.forks);
    runListRoutes(scope, services.runLists);
    approvalRoutes(scope, new Approvals({ ...engine, accounts: engine.signIn.accounts, lists: services.runLists }));
    programLogRoutes(scope, services.programLogs);
    systemRoutes(scope, services.system);
    userRoutes(scope, {
      users: createUsers(engine),
      directory: new Directory(engine.access, engine.signIn.accounts),
      settings: engine.settings,
    });
    more(scope);
  });
}
