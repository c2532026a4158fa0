// Opening a run takes two steps. `prepare` makes every check and writes nothing; `commit` only writes.

import { isOwner } from "../access/conversations.ts";
import { requireOverridableKeys } from "../agents/override.ts";
import type { Snapshots } from "../agents/snapshots.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { type ScreenedFiles, type ScreenFiles, withFiles } from "../attachments/screening.ts";
import { stringifyJson } from "../common/exact-json.ts";
import type { Agent } from "../domain/agent.ts";
import type { Binding } from "../domain/facts.ts";
import { incarnationOf } from "../domain/incarnation.ts";
import type { Screen } from "../domain/screen.ts";
import { actorOf } from "../domain/turn.ts";
import { type Conversation, dueCheckpoint } from "../journal/conversation.ts";
import { entryId } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";
import { type FollowUp, type Outbox, outboxFields } from "../journal/outbox.ts";
import { bindingId, canContinue, type RunRecord } from "../journal/records.ts";
import type { Watches } from "../journal/watches.ts";
import { piiScreen } from "../models/policies/pii.ts";
import { LONGEST_TTL_SECONDS } from "../settings/fields.ts";
import type { AgentReader } from "../store/agent-reader.ts";
import { expiryOf, unaskedWarning, verdictFacts } from "../tools/answers.ts";
import type { PreparedRun, PrepareRun } from "./agent-loop.ts";
import type { Answerers } from "./answerers.ts";
import { auditOfDecisions } from "./audit-rows.ts";
import type { Branching, Departure } from "./branching.ts";
import type { Entered } from "./entrance.ts";
import { leaveHarness } from "./harness-state.ts";
import type { LiveRuns } from "./live-runs.ts";
import type { Predecessor } from "./predecessor.ts";
import { type Command, inputDigest, type RunRequest, sessionConflict } from "./run-request.ts";
import type { TurnAgents } from "./turn-agents.ts";
import { answerScreen, screenedTurn } from "./turn-screening.ts";
import type { ActingTurn, Turns } from "./turns.ts";
import type { VersionChoice } from "./version-choice.ts";

export interface OpeningParts {
  agents: AgentReader;
  answerers: Pick<Answerers, "require">;
  branching: Branching;
  turns: Turns;
  versionChoice: Pick<VersionChoice, "of">;
  turnAgents: TurnAgents;
  snapshots: Snapshots;
  screenFiles: ScreenFiles;
  attachments: Attachments;
  prepareRun: PrepareRun;
  live: LiveRuns;
  journal: Pick<Journal, "replica">;
  outbox: Outbox;
  watches: Watches;
  predecessor?: Predecessor;
}

export interface Proposal extends Entered {
  request: RunRequest;
  /** The request's, with the interrupt that a resume answers filled in. */
  command: Command;
  stored: Agent;
  runId: string;
}

export interface Opening extends Proposal, PreparedRun {
  binding: Binding;
  files?: ScreenedFiles;
  departure?: Departure;
  /** The version that it runs, if that is not the live one. */
  variant?: Agent;
  /** For the outbox of its first entry. */
  owed: FollowUp[];
}

/** Refuses a command that does not fit the conversation as it stands. */
function requireApplicable({ interrupt, latestRun }: Conversation, command: Command): void {
  if (command.kind === "resume") {
    if (!interrupt) throw sessionConflict("This conversation is not waiting for input");
    if (interrupt.id !== command.interruptId) throw sessionConflict("This conversation waits on another interrupt");
  } else if (command.kind === "continue") {
    if (latestRun?.id !== command.runId) throw sessionConflict("The conversation has moved on since this run");
    if (command.withdraws ? !interrupt : !canContinue(latestRun.ended))
      throw sessionConflict(`A ${latestRun.ended?.status} run cannot be continued`);
  }
}

/** Records a user's message, or the answer to an interrupt. Gives what the audit log is owed for it. */
function recordCommand(
  { run, loop, request, command, conversation, owner, files, departure }: Omit<Opening, "owed">,
  screen: Screen,
  teams: readonly string[] | undefined,
): FollowUp[] {
  const { interrupt, latestRun } = conversation;
  if (command.kind === "start") {
    const { results } = command;
    const isAnswered = results && results.runId === latestRun?.id && interrupt?.type === "client_tools" && !departure;
    const facts = isAnswered ? verdictFacts(interrupt, results.answer, request.caller, screen) : [];
    if (isAnswered) run.record(facts);
    run.record(run.transcript.closingFacts());
    if (command.earlier) loop.recall(command.earlier);
    const { message: given } = departure ?? command;
    const message = files ? withFiles(given, files) : given;
    loop.ask(isOwner(request.caller, owner) ? message : { author: request.caller.subject, ...message });
    return isAnswered ? auditOfDecisions(run.plan, request.caller, interrupt, facts) : [];
  }
  if (command.kind !== "resume" || !interrupt) return [];
  if (command.expired) {
    const [facts, events] = expiryOf(interrupt);
    run.record(facts, events);
    return auditOfDecisions(run.plan, {}, interrupt, facts);
  }
  const message = unaskedWarning(interrupt, command.answer);
  const facts = verdictFacts(interrupt, command.answer, request.caller, screen, teams);
  run.record(facts, message ? [{ type: "warning", data: { message, namespace: [] } }] : []);
  return auditOfDecisions(run.plan, request.caller, interrupt, facts);
}

/** The run before this one stops waiting if it was paused, and names this one if they are of one turn. */
function followUps({ conversation: { interrupt, latestRun }, command, runId }: Proposal): FollowUp[] {
  const continuedBy = command.kind === "start" ? undefined : runId;
  return latestRun && (interrupt || continuedBy)
    ? [{ kind: "link_runs", previous: latestRun.recordId, continuedBy }]
    : [];
}

export class Openings {
  constructor(private readonly parts: OpeningParts) {}

  async prepare(proposal: Proposal): Promise<Opening> {
    const { turns, turnAgents, screenFiles, branching, prepareRun } = this.parts;
    const { request, command, stored, conversation, owner, runId } = proposal;
    const { key } = conversation;
    if (command.kind === "resume") requireOverridableKeys(stored, request.turn.override);
    requireApplicable(conversation, command);
    const asked = command.kind === "resume" && !command.expired ? conversation.interrupt : undefined;
    const teams = asked && (await this.parts.answerers.require(request.caller, asked));
    const choice =
      command.kind === "start" ? await this.parts.versionChoice.of(request, conversation, stored) : undefined;
    const { variant } = choice ?? {};
    const acting = await turns.of(request, conversation, stored, runId, choice);
    const pinned = conversation.binding?.pin;
    const { pin, agent, edited } = await turnAgents.topLevel(stored, {
      ...acting,
      pin: pinned,
      begins: command.kind,
      variant,
    });
    const epoch = conversation.binding?.epoch ?? 0;
    // A conversation is deleted after this time, so a guest's override has no say in it.
    const { backend } = isOwner(acting.turn.caller, owner) ? agent : stored;
    const ttlSeconds = Math.min(backend?.config?.checkpoint_ttl ?? 0, LONGEST_TTL_SECONDS) || undefined;
    const binding: Binding = {
      owner,
      epoch,
      agent: incarnationOf(stored),
      pin,
      ttlSeconds,
      rollout: (choice ?? conversation.binding)?.rollout,
    };
    const screen =
      command.kind === "resume"
        ? await answerScreen(this.parts, { agent, edited }, conversation)
        : piiScreen(agent, edited);
    const turn = screenedTurn(acting.turn, { agent, edited });
    const given = command.kind === "start" ? command.files : undefined;
    const files = given?.length ? await screenFiles(given, { conversation: key, epoch }, agent, screen) : undefined;

    const departure =
      command.kind === "start" ? await branching.plan(conversation, command, agent, request.caller.subject) : undefined;

    const record = this.#recordOf(proposal, acting, agent, epoch);
    const plan = {
      ...acting,
      turn,
      record,
      agent,
      edited,
      conversation: departure ? { ...conversation, transcript: departure.transcript } : conversation,
      owner,
      begins: command.kind,
      droppedFiles: files?.dropped,
    };
    const { run, loop } = prepareRun(plan);
    loop.requireOptions(request.turn);
    const started = {
      harness_id: agent.harness.id,
      agent_version: record.agent_version,
      binding_id: bindingId(key, epoch),
      ...(loop.isTyped && { typed: true as const }),
    };
    run.writer.add(departure?.leaving ?? dueCheckpoint(conversation));
    if (JSON.stringify(binding) !== JSON.stringify(conversation.binding)) run.writer.add([{ kind: "bound", binding }]);
    run.record(departure?.notes ?? [], [{ type: "run.started", data: started }, ...(departure?.warnings ?? [])]);
    if (pinned && pinned.harness.id !== pin.harness.id) leaveHarness(run, pinned.harness.id);
    const opening = { ...proposal, run, loop, binding, files, departure, variant };
    return { ...opening, owed: [...followUps(proposal), ...recordCommand(opening, screen, teams)] };
  }

  /** Refuses a run that this replica has no room for, even once the run `leaving` has ended. */
  requireRoom({ run }: Opening, leaving?: string): void {
    this.parts.live.requireRoom(run, leaving);
  }

  /** Resolves to false if another writer got to the conversation first. */
  async commit(opening: Opening): Promise<boolean> {
    const { snapshots, attachments, live, outbox, watches, predecessor } = this.parts;
    const { request, command, stored, conversation, owner, binding, files, run, loop } = opening;
    const { key, head, interrupt, latestRun } = conversation;
    const { record, turn } = run.plan;
    this.requireRoom(opening);
    // The last entry may be a clear that is not finished. This turn must not see the files that it has yet to remove.
    if (head > 0 && !latestRun) await outbox.finishAt(entryId(key, head));
    if (!turn.rehearsal) await snapshots.keep(stored);
    if (opening.variant) await snapshots.keep(opening.variant);
    if (files) await attachments.save({ conversation: key, epoch: binding.epoch }, files.kept);
    if (interrupt) await predecessor?.withdrawInterrupt(conversation, request.conversationId);
    const watched = { ...request, owner };
    if (opening.documented) await watches.document(watched);
    if (binding.ttlSeconds && binding.ttlSeconds !== conversation.binding?.ttlSeconds && !request.throwaway) {
      await watches.idleness(watched, binding.ttlSeconds);
    }
    const entry = {
      ...record,
      turn: stringifyJson(turn),
      override: record.has_override && stringifyJson(turn.override),
      ...outboxFields(opening.owed),
    };
    if (command.kind === "continue" && command.withdraws) {
      run.stop({ status: "cancelled", by: actorOf(request.caller) });
    }
    if (!(await live.launch(run, loop, entry))) return false;
    // The run has begun, so this is no reason to refuse the request. What fails here is done later.
    await outbox.finish(entry).catch(() => {});
    return true;
  }

  #recordOf({ request, conversation, runId }: Proposal, { turn }: ActingTurn, agent: Agent, epoch: number): RunRecord {
    const sender = request.caller;
    return {
      _id: entryId(conversation.key, conversation.head + 1),
      run_id: runId,
      turn_id: turn.id === runId ? undefined : turn.id,
      owner_subject: turn.caller.subject,
      started_by: sender.subject === turn.caller.subject ? undefined : sender.subject,
      agent_id: agent._id,
      agent_version: turn.version ?? agent.version,
      has_override: Object.keys(turn.override ?? {}).length > 0 || undefined,
      has_context: Boolean(turn.context) || undefined,
      conversation_id: request.conversationId,
      epoch,
      harness_id: agent.harness.id,
      profile_id: agent.harness.profile_id,
      client_request_id: request.clientRequestId,
      input_digest: inputDigest(request),
      traceparent: sender.traceparent,
      throwaway: request.throwaway || undefined,
      evaluation_id: turn.rehearsal?.evaluationId,
      created_at: new Date(),
      holder: this.parts.journal.replica,
    };
  }
}
