// The part of the composition root that wires up runs: how they are admitted, driven, ended and recovered.

import type { Access } from "./access/access.ts";
import type { Accounts } from "./access/accounts/accounts.ts";
import type { Vault } from "./access/secrets/vault.ts";
import { Snapshots } from "./agents/snapshots.ts";
import { Versions } from "./agents/versions.ts";
import type { Attachments } from "./attachments/attachments.ts";
import { fileScreener } from "./attachments/screening.ts";
import { Adopter } from "./cluster/adoption.ts";
import { ApprovalExpiry } from "./cluster/approval-expiry.ts";
import { Liveness } from "./cluster/liveness.ts";
import { Recovery } from "./cluster/recovery.ts";
import { Replica } from "./cluster/replica.ts";
import { Retention } from "./cluster/retention.ts";
import type { Log } from "./common/log.ts";
import { REPOSITORY_NOTE } from "./domain/coding.ts";
import type { ModelGateway } from "./domain/model.ts";
import type { Observer } from "./domain/observer.ts";
import type { PolicySource } from "./domain/policy.ts";
import type { ToolSource } from "./domain/tool.ts";
import type { Files } from "./files/files.ts";
import type { Harnesses } from "./harnesses/harnesses.ts";
import { entryId } from "./journal/entry.ts";
import type { Journal } from "./journal/journal.ts";
import { Outbox } from "./journal/outbox.ts";
import type { RunRecords } from "./journal/records.ts";
import { Watches } from "./journal/watches.ts";
import type { Relay } from "./models/relay/relay.ts";
import type { Notifications } from "./notifications/notifications.ts";
import { RunNotices } from "./notifications/run-notices.ts";
import { Admission } from "./runtime/admission.ts";
import { runPreparer } from "./runtime/agent-loop.ts";
import { Answerers } from "./runtime/answerers.ts";
import { Branching } from "./runtime/branching.ts";
import { Capacity } from "./runtime/capacity.ts";
import { Clearing } from "./runtime/clearing.ts";
import { CodingTurns } from "./runtime/coding/coding-turns.ts";
import { continueTurn } from "./runtime/crashes.ts";
import { Endings } from "./runtime/ending.ts";
import { Entrance } from "./runtime/entrance.ts";
import { Eraser } from "./runtime/eraser.ts";
import { Handovers } from "./runtime/handover.ts";
import { Inbox } from "./runtime/inbox.ts";
import { LiveRuns } from "./runtime/live-runs.ts";
import { Openings } from "./runtime/opening.ts";
import type { Predecessor } from "./runtime/predecessor.ts";
import type { Commands } from "./runtime/programs/commands.ts";
import { Images } from "./runtime/programs/images.ts";
import { OwnCode } from "./runtime/programs/own-code.ts";
import { Processes } from "./runtime/programs/processes.ts";
import { RequestRoom } from "./runtime/programs/request-room.ts";
import { Setups } from "./runtime/programs/setup.ts";
import type { RunObserver } from "./runtime/run-observer.ts";
import { Standing } from "./runtime/standing.ts";
import { Steering } from "./runtime/steering.ts";
import { TurnAgents } from "./runtime/turn-agents.ts";
import { TurnQueue } from "./runtime/turn-queue.ts";
import { Turns } from "./runtime/turns.ts";
import { VersionChoice, type VersionChoiceParts } from "./runtime/version-choice.ts";
import type { SandboxNetwork } from "./sandboxes/network/network.ts";
import type { CodeStore } from "./sandboxes/programs/code-store.ts";
import { ProgramWorkers } from "./sandboxes/programs/program-workers.ts";
import type { SetupResults } from "./sandboxes/programs/setup-results.ts";
import type { Sandboxes } from "./sandboxes/sandboxes.ts";
import { WORKSPACE_NOTE } from "./sandboxes/snapshots/note.ts";
import type { SnapshotStore } from "./sandboxes/snapshots/store.ts";
import type { WorkspaceSnapshots } from "./sandboxes/snapshots/workspace-snapshots.ts";
import { Runs } from "./services/runs/runs.ts";
import type { Settings } from "./settings/settings.ts";
import type { Spend } from "./spend/spend.ts";
import { AGENTS_COLLECTION, type AgentReader } from "./store/agent-reader.ts";
import type { Store } from "./store/store.ts";
import type { SkillPlatform } from "./tools/skills/platform.ts";

/** What the floors below the runtime give it. */
interface Foundations {
  settings: Settings;
  log: Log;
  store: Store;
  journal: Journal;
  records: RunRecords;
  files: Files;
  attachments: Attachments;
  snapshotStore: SnapshotStore;
  codeStore: CodeStore;
  setupResults: SetupResults;
  access: Access;
  accounts: Accounts;
  vault: Vault;
  notifications: Notifications;
  agents: AgentReader;
  skillPlatform: SkillPlatform;
  models: ModelGateway;
  spend: Spend;
  harnesses: Harnesses;
  sandboxes: Sandboxes | undefined;
  observer: Observer & RunObserver;
  predecessor?: Predecessor;
  toolSources: readonly ToolSource[];
  policySources: readonly PolicySource[];
  instruments: PolicySource;
  relay: Relay;
  network: SandboxNetwork;
  commands: Commands;
  definitionOf: VersionChoiceParts["definitionOf"];
  workspaceSnapshots: WorkspaceSnapshots;
}

export interface Runtime {
  runs: Runs;
  admission: Admission;
  handovers: Handovers;
  live: LiveRuns;
  answerers: Answerers;
  clearing: Clearing;
  branching: Branching;
  inbox: Inbox;
  watches: Watches;
  outbox: Outbox;
  replica: Replica;
  retention: Retention;
}

function createHosts(
  foundations: Foundations,
  sandboxes: Sandboxes,
  processes: Processes,
): { ownCode: OwnCode; codingTurns: CodingTurns } {
  const workers = new ProgramWorkers({ ...foundations, sandboxes });
  const setups = new Setups({ ...foundations, workers, processes });
  const images = new Images({ ...foundations, workers, setups, copies: sandboxes.copies });
  return {
    ownCode: new OwnCode({ ...foundations, images, processes }),
    codingTurns: new CodingTurns({ ...foundations, sandboxes, processes, workers, setups }),
  };
}

export function createRuntime(foundations: Foundations): Runtime {
  const { settings, log, store, journal, records, files, attachments, access, agents } = foundations;
  const { models, harnesses, observer, predecessor, skillPlatform, toolSources, policySources } = foundations;
  const { snapshotStore, notifications } = foundations;
  const watches = new Watches(store);
  const snapshots = new Snapshots(store);
  const handovers = new Handovers(journal, settings.HARNESS_ENGINE_SECRET);
  const releaseSandbox = (key: string): void => foundations.sandboxes?.release(key);
  const eraser = new Eraser({
    store,
    journal,
    records,
    files,
    attachments,
    snapshotStore,
    watches,
    notifications,
    audit: access.audit,
    outbox: { finishAudits: (entries) => outbox.finishAudits(entries) },
    releaseSandbox,
  });
  const runNotices = new RunNotices(foundations);
  const outbox: Outbox = new Outbox(
    store,
    {
      finish_clear: (content, entry) => eraser.erase(content, entry),
      audit: ({ rows }, { key, number }) => access.audit.recordOwed(rows, entryId(key, number)),
      notify: (work, entry) => runNotices.enqueue(work, entry),
      async continue_turn({ record, otherwise }, entry) {
        const outcome = await continueTurn({ ...foundations, admission }, record);
        if (outcome === "given_up" && otherwise) await runNotices.enqueue(otherwise, entry);
      },
      async link_runs({ previous, continuedBy }, { key, number }) {
        await records.link(previous, continuedBy);
        await journal.strip(key, number - 1, number - 1, ["handover"]);
      },
    },
    log,
  );

  const turnAgents = new TurnAgents({
    spend: foundations.spend,
    snapshots,
    harnesses,
    models,
    store,
    access,
    skillPlatform,
  });
  const { sandboxes, relay, network } = foundations;
  const requestRoom = new RequestRoom(settings.HARNESS_ENGINE_MAX_BODY_BYTES);
  const processes = new Processes({ attachments, relay, network, requestRoom });
  const capacity = new Capacity(settings);
  const prepareRun = runPreparer({
    spend: foundations.spend,
    capacity,
    journal,
    outbox,
    turnAgents,
    standing: new Standing({ agents, accounts: foundations.accounts, access, snapshots }),
    harnesses,
    models,
    toolSources,
    policySources,
    instruments: foundations.instruments,
    commands: foundations.commands,
    ...(sandboxes && createHosts(foundations, sandboxes, processes)),
    observer,
    settings,
    log,
  });
  const endings = new Endings({ outbox, journal, records, handovers });
  const live = new LiveRuns({ endings, harnesses, models, observer, capacity, log });
  const inbox = new Inbox({ journal, records, live, endings });
  const entrance = new Entrance({ journal, access, agents, watches, observer, predecessor });
  const screenFiles = fileScreener({ settings, models, attachments, harnesses });
  const lastingNotes = [WORKSPACE_NOTE, REPOSITORY_NOTE, ...(predecessor ? [predecessor.noteKey] : [])];
  const branching = new Branching({ journal, harnesses, lastingNotes });
  const answerers = new Answerers({ access, journal });
  const openings = new Openings({
    answerers,
    branching,
    turns: new Turns(records, handovers),
    versionChoice: new VersionChoice({
      snapshots,
      documents: store.collection(AGENTS_COLLECTION),
      versions: new Versions(store),
      definitionOf: foundations.definitionOf,
    }),
    screenFiles,
    ...{ agents, turnAgents, snapshots, attachments, prepareRun, live, journal, outbox, watches, predecessor },
  });
  const waitSeconds = settings.HARNESS_ENGINE_TURN_WAIT_SECONDS;
  const queue = new TurnQueue(journal, waitSeconds);
  const steering = new Steering({ journal, records, live, turnAgents, screenFiles, attachments, waitSeconds });
  const admission: Admission = new Admission({
    journal,
    answerers,
    access,
    agents,
    records,
    entrance,
    queue,
    openings,
    inbox,
    steering,
    live,
    observer,
  });
  const approvalExpiry = new ApprovalExpiry({ journal, records, admission, log });
  const clearing = new Clearing({ journal, agents, inbox, outbox, eraser, predecessor });

  const liveness = new Liveness(store, journal.replica, foundations.vault.keyring.ids);
  const adopter = new Adopter({
    records,
    agents,
    turnAgents,
    snapshots,
    handovers,
    prepareRun,
    live,
    endings,
    settings,
    log,
  });
  const recovery = new Recovery({ journal, records, live, liveness, adopter, endings, observer, log });
  return {
    answerers,
    runs: new Runs({ answerers, access, admission, entrance, inbox, live, journal, records }),
    admission,
    handovers,
    live,
    clearing,
    branching,
    inbox,
    watches,
    outbox,
    replica: new Replica({ store, live, liveness, recovery, inbox, outbox, approvalExpiry, log }),
    retention: new Retention({
      store,
      journal,
      records,
      files,
      attachments,
      snapshotStore,
      setupResults: foundations.setupResults,
      notifications,
      access,
      watches,
      clearing,
      settings,
      log,
    }),
  };
}
