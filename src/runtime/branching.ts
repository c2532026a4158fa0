// Begins a turn at an earlier place of its conversation. Only what was said goes back: what calls did stays done.
import { CallerLines } from "../common/caller-lines.ts";
import { EngineError } from "../common/errors.ts";
import type { Agent } from "../domain/agent.ts";
import { ALREADY_RAN, alreadyRanWarning } from "../domain/already-ran.ts";
import { endThrough, entryAt, originOf, placeOf } from "../domain/branches.ts";
import { isCoding } from "../domain/coding.ts";
import type { NewEvent } from "../domain/events.ts";
import type { Fact, TranscriptFact } from "../domain/facts.ts";
import type { UserMessage } from "../domain/messages.ts";
import type { Transcript } from "../domain/transcript.ts";
import { isSupplied } from "../harnesses/capabilities.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { Journal } from "../journal/journal.ts";
import { pastAt } from "../journal/rewinding.ts";
import { callsSince, endOfTurn, requireTurn } from "../journal/turn-places.ts";
import { BRANCH_NOTE, stateKeyOf } from "./harness-state.ts";
import type { Start } from "./run-request.ts";

const MAX_BRANCHES = 1000;

const EDITS_STAY = "What was changed in the workspace is not taken back.";
const FILES_STAY = "The program's files are not taken back. If it keeps its own history in them, it still has that.";

export interface BranchingParts {
  journal: Journal;
  harnesses: Pick<Harnesses, "get">;
  /** The keys of the notes that describe something outside the transcript, such as the workspace. */
  lastingNotes: readonly string[];
}

/** What opens a branch, in the order in which it is stored. */
export interface Departure {
  /** These close what the current branch leaves open, and then leave it. */
  leaving: Fact[];
  /** What the new turn follows. */
  transcript: Transcript;
  notes: TranscriptFact[];
  warnings: NewEvent[];
  message: UserMessage;
}

/** With `author`, they go into a message of someone else's, and stay that author's. Those that were refused do not go. */
function filesOf({ attachments, refused, note }: UserMessage, author: string | undefined): Partial<UserMessage> {
  return author ? { attachments: attachments?.map((file) => ({ author, ...file })) } : { attachments, refused, note };
}

export class Branching {
  readonly #lines = new CallerLines();

  constructor(private readonly parts: BranchingParts) {}

  /** Undefined for a message that simply follows the latest turn. It writes nothing. */
  async plan(conversation: Conversation, command: Start, agent: Agent, sender: string): Promise<Departure | undefined> {
    const { branch } = command;
    return branch && this.#lines.run(sender, () => this.#plan(conversation, { ...command, branch }, agent, sender));
  }

  /** It reads all that was stored since the turn that it goes back to. */
  async #plan(
    conversation: Conversation,
    command: Start & Required<Pick<Start, "branch">>,
    agent: Agent,
    sender: string,
  ): Promise<Departure | undefined> {
    const { journal } = this.parts;
    const { kind, turnId } = command.branch;
    const { branches, transcript: current } = conversation;
    const stored = await requireTurn(journal, conversation, turnId);
    const from =
      kind === "follow"
        ? await endOfTurn(journal, conversation, placeOf(turnId))
        : (kind === "continue" ? endThrough : originOf)(branches, placeOf(turnId));
    if (from === undefined || entryAt(from) > conversation.head) return undefined;
    this.requireRewindable(agent.harness);
    if (branches.length >= MAX_BRANCHES) {
      const message = `A conversation may have ${MAX_BRANCHES} branches. Fork this one to go on.`;
      throw new EngineError(409, message, { code: "too_many_branches" });
    }
    const transcript = current.rewoundTo((await pastAt(journal, conversation, from)).transcript);
    const alreadyRan = await callsSince(journal, conversation, from);
    const author = stored.author ?? conversation.binding?.owner;
    const keepsFiles = (kind === "edit" || kind === "regenerate") && !command.files;
    // A message that is sent again is still its first author's.
    const words = kind === "regenerate" ? { text: stored.text, author } : { text: command.message.text };
    const files = keepsFiles && filesOf(stored, kind === "edit" && author !== sender ? author : undefined);
    if (kind === "edit" && files && !words.text && !files.attachments?.length) {
      throw new EngineError(400, "An edit needs a message, since that turn has no files", { code: "message_required" });
    }
    const warnings = [
      ...(alreadyRan ? [{ code: ALREADY_RAN, message: alreadyRanWarning(alreadyRan) }] : []),
      ...(agent.program ? [{ message: FILES_STAY }] : []),
      ...(isCoding(agent) ? [{ message: EDITS_STAY }] : []),
    ];
    return {
      leaving: [...current.closingFacts(), { kind: "branched", from }],
      transcript,
      notes: [
        ...this.notesOnArrival(conversation, transcript),
        { kind: "note", key: BRANCH_NOTE, value: branches.length + 1 },
      ],
      warnings: warnings.map((warning) => ({ type: "warning", data: { ...warning, namespace: [] } })),
      message: { role: "user", ...words, ...files, alreadyRan },
    };
  }

  /** Refuses a harness that does not take its history from the transcript. */
  requireRewindable({ id, profile_id }: Agent["harness"]): void {
    const capability = this.parts.harnesses.get(id).capabilitiesOf(profile_id)["session.multi_turn"];
    if (isSupplied(capability)) return;
    const message = `This conversation cannot be branched. ${capability.explanation}`;
    throw new EngineError(422, message, { code: "harness_capability_unsupported" });
  }

  /**
   * Brings the notes of `past` up to date. The lasting ones become what they are in `conversation`. The harness's own
   * state goes, since it may name a session elsewhere that has heard the other branch.
   */
  notesOnArrival({ transcript, binding }: Conversation, past: Transcript): TranscriptFact[] {
    const lasting = this.parts.lastingNotes.map((key) => ({ key, value: transcript.note([], key) }));
    const state = binding?.pin ? [{ key: stateKeyOf(binding.pin.harness.id), value: undefined }] : [];
    return [...lasting, ...state]
      .filter(({ key, value }) => value !== undefined || past.note([], key) !== undefined)
      .map((note) => ({ kind: "note", ...note }));
  }
}
