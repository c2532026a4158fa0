// A message that is sent during a run, from its request to the model.
//
// Only the replica that holds a run may write to its journal, so another replica leaves the message on the run's record
// (see `Inbox`). The request is answered once the journal has the message. If the run ends without it, the request
// goes on to begin a turn. So the journal alone decides which of the two happened, and nothing is lost or sent twice.
import type { Attachments } from "../attachments/attachments.ts";
import { type ScreenFiles, withFiles } from "../attachments/screening.ts";
import { EngineError } from "../common/errors.ts";
import { stringifyJson } from "../common/exact-json.ts";
import type { Agent } from "../domain/agent.ts";
import { endThrough, placeOf } from "../domain/branches.ts";
import type { Steered } from "../domain/facts.ts";
import { PROGRAM } from "../domain/program.ts";
import { actorOf } from "../domain/turn.ts";
import { screenedMessage } from "../domain/user-message.ts";
import { type Conversation, liveRunOf } from "../journal/conversation.ts";
import { headOf, type Journal } from "../journal/journal.ts";
import type { RunRecord, RunRecords } from "../journal/records.ts";
import { piiScreen } from "../models/policies/pii.ts";
import type { LiveRuns } from "./live-runs.ts";
import { inputDigest, type RunRequest, type Start, sessionConflict } from "./run-request.ts";
import type { TurnAgents } from "./turn-agents.ts";

/** How often a sender looks whether the record has room for its message. */
const RETRY_MILLISECONDS = 200;
/** Long enough for a crashed replica to be noticed, however short the operator has made the wait for a turn. */
const LEAST_WAIT_SECONDS = 10;

export interface SteeringParts {
  journal: Journal;
  records: RunRecords;
  live: Pick<LiveRuns, "get">;
  turnAgents: TurnAgents;
  screenFiles: ScreenFiles;
  attachments: Attachments;
  waitSeconds: number;
}

interface Sending {
  request: RunRequest;
  command: Start;
  stored: Agent;
  conversation: Conversation;
  /** The id that the request's run would have. */
  id: string;
}

/** A plain message abandons what a turn waits for, which is not what someone who steers that turn means. */
export function turnPaused(): EngineError {
  const message = "The agent is waiting for an answer, so the message was not sent. Answer first, or send it instead.";
  return new EngineError(409, message, { code: "turn_paused" });
}

export class Steering {
  constructor(private readonly parts: SteeringParts) {}

  /**
   * Resolves to true once the journal has the message or the live run has ended, and to false if that run is on
   * another branch, or is not the caller's to steer: it acts with the rights of whoever began its turn.
   * Nor can a program be steered, since it reads its input once.
   */
  async send(sending: Sending): Promise<boolean> {
    const { journal, records, live, waitSeconds } = this.parts;
    const { request, command, conversation, id } = sending;
    if (command.branch && endThrough(conversation.branches, placeOf(command.branch.turnId))) return false;
    const [record] = await records.find({ where: { _id: liveRunOf(conversation)?.recordId ?? "" } });
    if (record?.owner_subject !== request.caller.subject || record.harness_id === PROGRAM) return false;
    const fact = await this.#screened(sending, record);
    const deadline = performance.now() + Math.max(waitSeconds, LEAST_WAIT_SECONDS) * 1000;
    let isSent = false;
    for (let now = conversation; liveRunOf(now)?.id === record.run_id && !now.steered.has(id); ) {
      if (performance.now() > deadline) {
        await records.update({ _id: record._id, steering_id: id }, { steering: undefined, steering_id: undefined });
        throw sessionConflict("The running turn did not take the message in time");
      }
      if (!isSent) isSent = live.get(record.run_id)?.run.steering.take(fact) || (await this.#leave(record, fact));
      await journal.next(headOf(now), AbortSignal.timeout(RETRY_MILLISECONDS));
      now = await journal.load(conversation.key);
    }
    return true;
  }

  /** The rules are those of the running turn's agent. The message is screened before anything of it is stored. */
  async #screened({ request, command, stored, conversation, id }: Sending, record: RunRecord): Promise<Steered> {
    const { records, turnAgents, screenFiles, attachments } = this.parts;
    const { caller } = request;
    const use = { caller, turn: await records.turnOf(record._id), pin: conversation.binding?.pin };
    const { agent, edited } = await turnAgents.topLevel(stored, { ...use, begins: "adopt" });
    const screen = piiScreen(agent, edited);
    const holder = { conversation: conversation.key, epoch: record.epoch };
    const files = command.files?.length ? await screenFiles(command.files, holder, agent, screen) : undefined;
    const message = screenedMessage(files ? withFiles(command.message, files) : command.message, screen);
    if (files) await attachments.save(holder, files.kept);
    return {
      kind: "steered",
      id,
      digest: inputDigest(request),
      message: { ...message, author: caller.subject },
      by: actorOf(caller),
    };
  }

  /** A record has room for one message at a time, and for none once its run is settled. */
  async #leave({ _id }: RunRecord, fact: Steered): Promise<boolean> {
    const where = { _id, holder: { $exists: true }, steering_id: { $exists: false } };
    return (await this.parts.records.update(where, { steering: stringifyJson(fact), steering_id: fact.id })) > 0;
  }
}
