// Who may answer a pause. Those whom its `approvers` name need no right to the agent or to the conversation.
import type { Access } from "../access/access.ts";
import { teamsOf } from "../access/caller-teams.ts";
import { EngineError } from "../common/errors.ts";
import { digest } from "../common/hash.ts";
import { describeApprovers } from "../domain/approver-names.ts";
import { type Approver, isNamedBy, meets, namesAnyone } from "../domain/approvers.ts";
import type { Caller } from "../domain/caller.ts";
import { hasExpired, type Interrupt } from "../domain/interrupt.ts";
import { findPause } from "../journal/decisions.ts";
import type { RunEnd } from "../journal/entry.ts";
import { headOf, type Journal } from "../journal/journal.ts";
import type { RunRecord, RunRecords } from "../journal/records.ts";
import type { Entered } from "./entrance.ts";
import { type Resume, sessionConflict } from "./run-request.ts";

/** In a record's `waits_for`, it stands for the run's own caller. */
export const REQUESTER = "self";

/** A digest, so that a run's record holds no address that an erasure would have to find. */
const keyOf = (kind: "team" | "user", name: string): string => digest([kind, name], "base64url").slice(0, 16);

/** What inboxes and the expiry find a paused run by. */
export function waitingFields({ approvers, expiresAt }: Interrupt): Pick<RunEnd, "waits_for" | "answer_by"> {
  const { teams = [], users = [], self = true } = approvers ?? {};
  const keys = [
    ...teams.map((team) => keyOf("team", team)),
    ...users.map((user) => keyOf("user", user.includes("@") ? user.toLowerCase() : user)),
    ...(self ? [REQUESTER] : []),
  ];
  return { ...(approvers && { waits_for: keys }), ...(expiresAt && { answer_by: expiresAt }) };
}

export function keysOf({ subject, email, teams = [] }: Approver): string[] {
  const names = [subject, ...(email ? [email.toLowerCase()] : [])];
  return [...teams.map((team) => keyOf("team", team)), ...names.map((name) => keyOf("user", name))];
}

export class Answerers {
  constructor(
    private readonly parts: { access: Pick<Access, "teams">; journal: Journal; records: Pick<RunRecords, "progress"> },
  ) {}

  /** A service account's teams do not count. Any member could make one, and approve their own calls with its key. */
  async identify(caller: Caller): Promise<Approver> {
    const { subject, email, kind } = caller;
    return { subject, email, teams: kind === "user" ? await teamsOf(this.parts.access, caller) : [] };
  }

  /** Whether a run waits for the caller as one of its named approvers. */
  async isAwaited(caller: Caller, record: RunRecord): Promise<boolean> {
    if (record.superseded) return false;
    // A pause is announced a moment before the run's record has it, and after a crash for some seconds.
    const { waits_for } = (record.status ? record : (await this.parts.records.progress(record)).ended) ?? {};
    if (!waits_for) return false;
    return keysOf(await this.identify(caller)).some((key) => waits_for.includes(key));
  }

  async isNamed(caller: Caller, { approvers }: Interrupt): Promise<boolean> {
    return approvers !== undefined && namesAnyone(approvers) && isNamedBy(approvers, await this.identify(caller));
  }

  /**
   * Lets in an expiry, and an approver whom the interrupt names. It may have been answered already, since a retry must
   * find its run, and a late approver is told what was decided.
   */
  async enter(caller: Caller, { interruptId, expired }: Resume, key: string): Promise<Entered | undefined> {
    const { journal } = this.parts;
    const conversation = await journal.load(key);
    const { binding, interrupt: pending } = conversation;
    if (!binding) return undefined;
    const isEarlier = interruptId !== undefined && interruptId !== pending?.id;
    const asked = isEarlier ? (await findPause(journal, headOf(conversation), interruptId))?.interrupt : pending;
    const isLetIn = asked && (expired || (await this.isNamed(caller, asked)));
    return isLetIn ? { conversation, owner: binding.owner } : undefined;
  }

  /** For a caller who has been let in. Resolves to their teams, if the interrupt has approvers. */
  async require(caller: Caller, interrupt: Interrupt): Promise<Approver["teams"]> {
    if (hasExpired(interrupt)) {
      const isForm = interrupt.type === "form_input";
      throw sessionConflict(isForm ? "This form has expired" : "This approval has expired, so its calls are rejected");
    }
    const { approvers, turn } = interrupt;
    if (!approvers) return undefined;
    const person = await this.identify(caller);
    if (meets(approvers, person, turn.caller)) return person.teams;
    throw new EngineError(403, `This can be answered only by ${describeApprovers(approvers)}`, {
      code: "approver_required",
    });
  }
}
