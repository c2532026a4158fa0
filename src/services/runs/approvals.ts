// The approvals and forms that wait for a person, with what they need to judge them.
import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import { shortened } from "../../common/shortened.ts";
import { meets } from "../../domain/approvers.ts";
import type { Caller } from "../../domain/caller.ts";
import { hasExpired, type Interrupt, viewInterrupt } from "../../domain/interrupt.ts";
import { type Conversation, pendingInterrupt } from "../../journal/conversation.ts";
import { settledInterrupt } from "../../journal/decisions.ts";
import { positionOf } from "../../journal/entry.ts";
import { headOf, type Journal } from "../../journal/journal.ts";
import { factsOf } from "../../journal/reading.ts";
import { type RunRecord, type RunRecords, runNotFound } from "../../journal/records.ts";
import { openingMessage } from "../../journal/turn-builder.ts";
import { type Answerers, keysOf, REQUESTER } from "../../runtime/answerers.ts";
import type { AgentReader } from "../../store/agent-reader.ts";
import { ignoring } from "../ignoring.ts";
import { type Page, type Paging, pageOf, windowOf } from "../paging.ts";
import { senderName } from "../triggers/sender-name.ts";
import type { Approval, ApprovalDetails, RunSummary } from "./list-schemas.ts";
import { ABSENT, NEWEST_FIRST, type RunLists, UNSETTLED } from "./lists.ts";
import { waitingOwners } from "./owners.ts";
import type { Runs } from "./runs.ts";

const CONTEXT_CHARACTERS = 20_000;

export interface ApprovalsParts {
  runs: Pick<Runs, "requireReadable" | "conversation" | "progress">;
  lists: Pick<RunLists, "summarize">;
  access: Pick<Access, "heldAccounts">;
  accounts: Pick<Accounts, "user">;
  answerers: Answerers;
  journal: Journal;
  records: RunRecords;
  agents: AgentReader;
}

export class Approvals {
  constructor(private readonly parts: ApprovalsParts) {}

  /**
   * Newest first. A run's record can be out of date, so each one on the page is checked against the journal, and
   * corrected if it no longer waits.
   */
  async list(caller: Caller, paging: Paging): Promise<Page<Approval>> {
    const { candidates, total } = await this.#paused(caller, paging);
    const found = await Promise.all(
      candidates.map(async (record) => {
        const conversation = await this.#waitingOn(record);
        const interrupt = conversation?.interrupt;
        const isOwn = record.owner_subject === caller.subject;
        // A turn whose caller has lost its conversation can make no further call, whoever approves.
        if (!interrupt || (isOwn && !(await this.#mayWrite(caller, record)))) {
          await this.parts.records.link(record._id);
          return [];
        }
        if (!(await this.#isFor(caller, interrupt))) return [];
        const context = await this.#contextOf(record, interrupt, conversation);
        return [{ record, interrupt: viewInterrupt(interrupt), context }];
      }),
    );
    const waiting = found.flat();
    const runs = await this.parts.lists.summarize(
      caller,
      waiting.map(({ record }) => record),
    );
    const items = waiting.map(({ interrupt, context }, at) => ({ run: runs[at] as RunSummary, interrupt, context }));
    return pageOf(items, total - (candidates.length - items.length), paging);
  }

  /** What a run paused on, also once that is answered. For its approvers, and whoever may read its conversation. */
  async get(caller: Caller, runId: string): Promise<ApprovalDetails> {
    const { records, journal, answerers, runs, lists } = this.parts;
    const record = await records.get(runId);
    const closing = record && (await records.lastEntry(record._id));
    const [entry] = closing ? await journal.find({ where: { _id: closing._id }, fields: ["facts"] }) : [];
    const interrupt = entry && factsOf(entry).find((fact) => fact.kind === "paused")?.interrupt;
    if (!record || !interrupt) throw runNotFound();
    const isNamed = await answerers.isNamed(caller, interrupt);
    if (!isNamed) await runs.requireReadable(caller, runId);
    const conversation = await this.#waitingOn(record);
    const head = headOf(conversation ?? (await journal.load(positionOf(record._id).key)));
    const mayEnter = conversation !== undefined && (isNamed || (await this.#mayWrite(caller, record)));
    return {
      run: (await lists.summarize(caller, [record]))[0] as RunSummary,
      interrupt: viewInterrupt(interrupt),
      context: await this.#contextOf(record, interrupt, conversation),
      can_answer: mayEnter && (await this.#isFor(caller, interrupt)),
      decisions: conversation ? null : ((await settledInterrupt(journal, head, interrupt.id))?.decisions ?? []),
    };
  }

  async #paused(caller: Caller, paging: Paging): Promise<{ candidates: RunRecord[]; total: number }> {
    const { records, runs, answerers } = this.parts;
    const { skip, limit } = windowOf(paging);
    const open = { superseded: ABSENT, throwaway: ABSENT };
    const own = { ...open, owner_subject: { $in: await waitingOwners(this.parts, caller) } };
    // A client hears of a pause just before the run's record is updated, so unsettled runs are looked at too. They are
    // read first: in the other order, a record that is updated between the two queries would be missed by both.
    const unsettled = await records.find({ where: { ...own, ...UNSETTLED }, sort: NEWEST_FIRST });
    const progress = await Promise.all(unsettled.map((record) => runs.progress(record)));
    const justPaused = unsettled.filter((_, at) => progress[at]?.ended?.status === "paused");
    const $or = [{ waits_for: ABSENT }, { waits_for: { $hasAny: [REQUESTER] }, owner_subject: caller.subject }];
    const waits_for = { $hasAny: keysOf(await answerers.identify(caller)) };
    const _id = { $nin: justPaused.map((record) => record._id) };
    const wheres = [
      { ...own, status: "paused", _id, $or },
      { ...open, _id, waits_for, owner_subject: { $ne: caller.subject } },
    ];
    const [paused, counts] = await Promise.all([
      Promise.all(wheres.map((where) => records.find({ where, sort: NEWEST_FIRST, limit: skip + limit }))),
      Promise.all(wheres.map((where) => records.count(where))),
    ]);
    const newest = paused.flat().sort((one, other) => other.created_at.getTime() - one.created_at.getTime());
    const total = counts.reduce((sum, count) => sum + count, justPaused.length);
    return { candidates: [...justPaused, ...newest].slice(skip, skip + limit), total };
  }

  /** The run's conversation, if that still waits on its interrupt. */
  async #waitingOn(record: RunRecord): Promise<Conversation | undefined> {
    // An agent that is invalid may be mended, and its interrupt then answered.
    const isDeleted = await this.parts.agents.get(record.agent_id).then((agent) => !agent, ignoring("agent_invalid"));
    if (isDeleted) return undefined;
    const conversation = await this.parts.journal.load(positionOf(record._id).key);
    return pendingInterrupt(conversation, record) && conversation;
  }

  async #mayWrite(caller: Caller, { agent_id, conversation_id }: RunRecord): Promise<boolean> {
    const entering = this.parts.runs.conversation(caller, agent_id, conversation_id, "write");
    return (await entering.catch(ignoring("conversation#write"))) !== undefined;
  }

  async #isFor(caller: Caller, interrupt: Interrupt): Promise<boolean> {
    const { approvers, turn } = interrupt;
    if (hasExpired(interrupt)) return false;
    return !approvers || meets(approvers, await this.parts.answerers.identify(caller), turn.caller);
  }

  /** Of this turn alone, since an approver has no right to the rest of the conversation. */
  async #contextOf(record: RunRecord, { namespace, turn }: Interrupt, waiting?: Conversation) {
    const { records, journal, accounts } = this.parts;
    const { _id } = await records.firstOfTurn(record);
    const opening = (await journal.find({ where: { _id }, fields: ["facts"] })).flatMap(factsOf).find(openingMessage);
    const messages = waiting?.transcript.messages(namespace) ?? [];
    const last = messages.at(-1);
    const shown = (text: string | undefined): string | null => (text ? shortened(text, CONTEXT_CHARACTERS) : null);
    const { subject = record.owner_subject, email, profile, trigger } = turn.caller ?? {};
    return {
      requester: { subject, email, name: typeof profile?.name === "string" ? profile.name : undefined },
      trigger: trigger ? { id: trigger.id, sender: await senderName(accounts, trigger.sender) } : null,
      message: shown(openingMessage(opening)?.text),
      task: shown(namespace.length > 0 ? messages[0]?.text : undefined),
      said: shown(last?.role === "assistant" ? last.text : undefined),
    } satisfies Approval["context"];
  }
}
