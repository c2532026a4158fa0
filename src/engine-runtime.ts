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

/** The parts below the runtime that both it and the services use. */
export interface Foundations {
  settings: Settings;
  log: Log;
  store: Store;
  journal: Journal;
  records: RunRecords;
  files: Files;
  attachments: Attachments;
  snapshotStore: SnapshotStore;
  setupResults: SetupResults;
  access: Access;
  vault: Vault;
  notifications: Notifications;
  agents: AgentReader;
  skillPlatform: SkillPlatform;
  models: ModelGateway;
  spend: Spend;
  harnesses: Harnesses;
  sandboxes: Sandboxes | undefined;
  workspaceSnapshots: WorkspaceSnapshots;
}

interface RuntimeParts extends Foundations {
  codeStore: CodeStore;
  accounts: Accounts;
  observer: Observer & RunObserver;
  predecessor?: Predecessor;
  toolSources: readonly ToolSource[];
  policySources: readonly PolicySource[];
  instruments: PolicySource;
  relay: Relay;
  network: SandboxNetwork;
  commands: Commands;
  definitionOf: VersionChoiceParts["definitionOf"];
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

function createHosts(foundations: RuntimeParts, sandboxes: Sandboxes): { ownCode: OwnCode; codingTurns: CodingTurns } {
  const requestRoom = new RequestRoom(foundations.settings.HARNESS_ENGINE_MAX_BODY_BYTES);
  const processes = new Processes({ ...foundations, requestRoom });
  const workers = new ProgramWorkers({ ...foundations, sandboxes });
  const setups = new Setups({ ...foundations, workers, processes });
  const images = new Images({ ...foundations, workers, setups, copies: sandboxes.copies });
  return {
    ownCode: new OwnCode({ ...foundations, images, processes }),
    codingTurns: new CodingTurns({ ...foundations, sandboxes, processes, workers, setups }),
  };
}

export function createRuntime(foundations: RuntimeParts): Runtime {
  const { settings, log, store, journal, records, access, sandboxes, predecessor } = foundations;
  const watches = new Watches(store);
  const snapshots = new Snapshots(store);
  const handovers = new Handovers(journal, settings.HARNESS_ENGINE_SECRET);
  const eraser = new Eraser({
    ...foundations,
    watches,
    audit: access.audit,
    outbox: { finishAudits: (entries) => outbox.finishAudits(entries) },
    releaseSandbox: (key) => sandboxes?.release(key),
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

  const turnAgents = new TurnAgents({ ...foundations, snapshots });
  const capacity = new Capacity(settings);
  const parts = { ...foundations, watches, snapshots, handovers, outbox, turnAgents, capacity };
  const prepareRun = runPreparer({
    ...parts,
    standing: new Standing(parts),
    ...(sandboxes && createHosts(foundations, sandboxes)),
  });
  const endings = new Endings(parts);
  const live = new LiveRuns({ ...parts, endings });
  const inbox = new Inbox({ ...parts, live, endings });
  const entrance = new Entrance(parts);
  const screenFiles = fileScreener(parts);
  const lastingNotes = [WORKSPACE_NOTE, REPOSITORY_NOTE, ...(predecessor ? [predecessor.noteKey] : [])];
  const branching = new Branching({ ...parts, lastingNotes });
  const answerers = new Answerers(parts);
  const running = { ...parts, prepareRun, endings, live, inbox, entrance, screenFiles, answerers };

  const openings = new Openings({
    ...running,
    branching,
    turns: new Turns(records, handovers),
    versionChoice: new VersionChoice({
      ...parts,
      documents: store.collection(AGENTS_COLLECTION),
      versions: new Versions(store),
    }),
  });
  const waitSeconds = settings.HARNESS_ENGINE_TURN_WAIT_SECONDS;
  const queue = new TurnQueue(journal, waitSeconds);
  const steering = new Steering({ ...running, waitSeconds });
  const admission: Admission = new Admission({ ...running, queue, openings, steering });
  const approvalExpiry = new ApprovalExpiry({ ...parts, admission });
  const clearing = new Clearing({ ...running, eraser });

  const liveness = new Liveness(store, journal.replica, foundations.vault.keyring.ids);
  const recovery = new Recovery({ ...running, liveness, adopter: new Adopter(running) });
  return {
    answerers,
    runs: new Runs({ ...running, admission }),
    admission,
    handovers,
    live,
    clearing,
    branching,
    inbox,
    watches,
    outbox,
    replica: new Replica({ ...running, liveness, recovery, approvalExpiry }),
    retention: new Retention({ ...parts, clearing }),
  };
}
