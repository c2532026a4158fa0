// The composition root: the one place that knows which parts there are, and wires them together.

import type { Identity } from "./access/access.ts";
import { createAccess, type SignIn } from "./access/create-access.ts";
import { Binder } from "./access/secrets/binder.ts";
import { Keyring } from "./access/secrets/keyring.ts";
import { Lender } from "./access/secrets/lender.ts";
import { Vault } from "./access/secrets/vault.ts";
import { Attachments } from "./attachments/attachments.ts";
import { attachmentSource } from "./attachments/policy.ts";
import { toolFileSource } from "./attachments/tool-files.ts";
import { Readiness } from "./cluster/readiness.ts";
import { ByteBudget } from "./common/byte-budget.ts";
import type { Log } from "./common/log.ts";
import { DynamicAgents } from "./compat/caipe/dynamic-agents.ts";
import { FilesWithGridFs } from "./compat/caipe/gridfs-files.ts";
import { createCaipe } from "./compat/caipe/platform.ts";
import { createEvaluating, type Evaluating } from "./engine-evaluation.ts";
import { createRuntime, type Foundations, type Runtime } from "./engine-runtime.ts";
import type { EngineSettings } from "./engine-settings.ts";
import { createTriggering, type Triggering } from "./engine-triggers.ts";
import { Files } from "./files/files.ts";
import { NamespaceGuard } from "./files/namespace-guard.ts";
import { Harnesses } from "./harnesses/harnesses.ts";
import { Journal } from "./journal/journal.ts";
import { RunRecords } from "./journal/records.ts";
import { Memories } from "./memory/memories.ts";
import { createModelGateway } from "./models/gateway.ts";
import { contextWindowSource } from "./models/policies/context-window.ts";
import { middlewareSource } from "./models/policies/sources.ts";
import { createRelay } from "./models/relay/relay.ts";
import { Notifications } from "./notifications/notifications.ts";
import { Observability } from "./observability/observability.ts";
import { Commands } from "./runtime/programs/commands.ts";
import { SandboxNetwork } from "./sandboxes/network/network.ts";
import { CodeStore } from "./sandboxes/programs/code-store.ts";
import { SetupResults } from "./sandboxes/programs/setup-results.ts";
import { createSandboxes } from "./sandboxes/sandboxes.ts";
import { SnapshotStore } from "./sandboxes/snapshots/store.ts";
import { WorkspaceSnapshots } from "./sandboxes/snapshots/workspace-snapshots.ts";
import { AgentCode } from "./services/agents/code.ts";
import { AgentDefinitions } from "./services/agents/definitions.ts";
import { AgentEditor } from "./services/agents/editor.ts";
import { noticeSourceOf } from "./services/notifications/deliveries.ts";
import { budgetsAsSource } from "./services/spend/budgets.ts";
import { Spend } from "./spend/spend.ts";
import { createAgentReader } from "./store/agent-reader.ts";
import { intercepted } from "./store/intercept.ts";
import { patient } from "./store/patience.ts";
import type { Store } from "./store/store.ts";
import { clientToolSource } from "./tools/client-tools.ts";
import { createMcpSource, type McpSource } from "./tools/mcp/source.ts";
import { createMemorySource } from "./tools/memory/source.ts";
import { createOwnTools } from "./tools/own-tools.ts";
import { TriggerRegistry } from "./triggers/registry.ts";

export interface Engine extends Foundations, Runtime {
  settings: EngineSettings;
  budget: ByteBudget;
  bodyBudget: ByteBudget;
  agentCode: AgentCode;
  binder: Binder;
  lender: Lender;
  identity: Identity;
  signIn: SignIn;
  editor: AgentEditor;
  definitions: AgentDefinitions;
  observability: Observability;
  mcp: McpSource;
  memories: Memories;
  namespaceGuard: NamespaceGuard;
  readiness: Readiness;
  triggers: Triggering;
  evaluating: Evaluating;
  /** Releases connections and child processes. Runs are handed over first, by `replica.stop`. */
  close(): Promise<void>;
}

export function createEngine(
  settings: EngineSettings,
  driver: Store,
  log: Log,
  models = createModelGateway(settings, log),
): Engine {
  const observability = new Observability();
  const patienceSeconds = settings.HARNESS_ENGINE_STORE_PATIENCE_SECONDS;
  const store = patient(intercepted(driver, observability.metrics.reliability.storeCall), patienceSeconds);
  const caipe = createCaipe(settings, store, log);
  const agents = createAgentReader(store, caipe.agentDialect);
  const accessControl = createAccess({ store, agents, settings, log, platform: caipe.access });
  const { access, identity, signIn } = accessControl;
  const { accounts } = signIn;
  const vault = new Vault(store, new Keyring(settings));
  const lender = new Lender(vault);
  const notifications = new Notifications({ store, lender, settings, log });
  for (const type of ["agent", "mcp_server"] as const) {
    notifications.addSource(type, noticeSourceOf(type, access));
  }
  const sandboxes = createSandboxes(settings, log, observability);
  const harnesses = new Harnesses(settings, log, sandboxes);
  const relay = createRelay(settings, models, log);
  const attachments = new Attachments(settings, store, log);
  const memories = new Memories(store, settings, log);
  const budget = new ByteBudget(settings.HARNESS_ENGINE_MAX_BYTES_IN_FLIGHT);
  const bodyBudget = new ByteBudget(settings.HARNESS_ENGINE_MAX_BYTES_IN_FLIGHT);
  const network = new SandboxNetwork({ settings, lender, budget: bodyBudget, log });
  const commands = new Commands({ attachments, network });
  const mcp = createMcpSource({ store, vault, lender, settings, log, budget, platform: caipe.mcp });
  const journal = new Journal(store, patienceSeconds);
  const snapshotStore = new SnapshotStore(settings, store, log);
  const workspaceSnapshots = new WorkspaceSnapshots({ snapshotStore, journal, budget, settings, log });
  const mayHoldOldData = settings.MONGODB_URI !== undefined;
  const files = mayHoldOldData ? new FilesWithGridFs(store, settings, log) : new Files(store, settings);
  const namespaceGuard = new NamespaceGuard({ store, access, journal, files });
  const own = createOwnTools({
    settings,
    log,
    store,
    access,
    agents,
    files,
    budget,
    guard: namespaceGuard,
    skillPlatform: caipe.skills,
    mcp,
    harnesses,
    sandboxes,
    commands,
    workspaceSnapshots,
  });

  const records = new RunRecords(store, patienceSeconds);
  const spend = new Spend({ store, models, settings, log, notifications });
  notifications.addSource("budget", budgetsAsSource(access, spend.rules));
  const foundations = {
    spend,
    accounts,
    registry: new TriggerRegistry({ store, accounts, settings }),
    settings,
    log,
    store,
    agents,
    models,
    attachments,
    snapshotStore,
    codeStore: new CodeStore(snapshotStore),
    setupResults: new SetupResults(store, snapshotStore),
    workspaceSnapshots,
    access,
    vault,
    lender,
    notifications,
    binder: new Binder(vault, access),
    journal,
    files,
    records,
    harnesses,
    mcp,
    skillPlatform: caipe.skills,
  };
  const agentCode = new AgentCode(foundations);
  const editor = new AgentEditor(foundations, memories, agentCode);
  const definitions = new AgentDefinitions(foundations, editor, agentCode);
  const runtime = createRuntime({
    ...foundations,
    definitionOf: (caller, id, version) => definitions.guarded(caller, id, version),
    sandboxes,
    observer: observability,
    instruments: observability.policies,
    relay,
    network,
    commands,
    toolSources: [
      ...own.first,
      mcp.source,
      ...own.last,
      caipe.workflows,
      createMemorySource(memories, settings),
      clientToolSource,
    ],
    predecessor: mayHoldOldData
      ? new DynamicAgents({ store, journal, attachments, settings, removals: accounts.removals })
      : undefined,
    policySources: [
      own.largeResults,
      middlewareSource(models, settings),
      toolFileSource({ attachments, harnesses, models, settings, log }),
      attachmentSource(attachments, budget, settings),
      contextWindowSource(models, settings),
      observability.policies,
    ],
  });
  const { live, replica, retention } = runtime;
  observability.metrics.watch(live, () => replica.parked, settings.AGENT_RUNTIME_MAX_CACHE_SIZE);

  return {
    ...foundations,
    ...runtime,
    identity,
    signIn,
    editor,
    definitions,
    evaluating: createEvaluating({ ...foundations, ...runtime, editor, definitions, sandboxes }),
    triggers: createTriggering({ ...foundations, ...runtime }),
    agentCode,
    observability,
    memories,
    namespaceGuard,
    sandboxes,
    budget,
    bodyBudget,
    readiness: new Readiness({ store, live, harnesses }),
    async close() {
      await spend.close();
      await workspaceSnapshots.close();
      journal.close();
      await retention.close();
      await observability.close();
      await Promise.all([
        notifications.close(),
        harnesses.close(),
        mcp.close(),
        own.close(),
        caipe.close(),
        memories.close(),
        models.close(),
        relay.close(),
        network.close(),
        accessControl.close(),
      ]);
    },
  };
}
