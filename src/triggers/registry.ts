// One record for each trigger of each agent. Agents say what the triggers are. These say when each is due, so that
// finding the due ones is one indexed query however many there are.
import { randomBytes } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Accounts } from "../access/accounts/accounts.ts";
import { cronFault, nextTick, zoneFault } from "../agents/triggers/schedule.ts";
import { chunksOf } from "../common/chunks.ts";
import { startingWith } from "../common/starting-with.ts";
import type { Agent } from "../domain/agent.ts";
import { accountOf, isHandle } from "../domain/service-accounts.ts";
import { type Trigger, triggerSchema } from "../domain/triggers.ts";
import type { Settings } from "../settings/settings.ts";
import { AGENTS_COLLECTION } from "../store/agent-reader.ts";
import type { Collection, Store } from "../store/store.ts";

export interface TriggerRecord {
  _id: string;
  agent_id: string;
  trigger_id: string;
  account: string;
  /**
   * Random. Its events and conversations are named after it, so nobody can guess their ids, and a trigger that takes a
   * removed one's id has none of them.
   */
  incarnation: string;
  /** Its zone and cron line, while it is a schedule that ticks. */
  timetable?: string;
  due_at?: Date;
  /** The account that each name in `callers` meant when it was added. Another that takes the name is not let in. */
  callers?: [handle: string, subject: string][];
}

/** The part of a stored agent that matters here. */
type Definition = Pick<Agent, "_id" | "created_at"> & { enabled?: boolean; triggers?: unknown };

const DEFINING = ["created_at", "enabled", "triggers"] as const;
const AT_ONCE = 100;

const idOf = (agentId: string, triggerId: string): string => `${agentId}/${triggerId}`;

/** By id, of which the first counts. Undefined if another writer has stored something else there. */
function triggersOf(agent: Definition | undefined): Map<string, Trigger> | undefined {
  const triggers = triggerSchema.array().safeParse(agent?.triggers ?? []).data;
  return triggers && new Map(triggers.reverse().map((trigger) => [trigger.id, trigger]));
}

function timetableOf({ enabled }: Definition, trigger: Trigger): string | undefined {
  const ticks = enabled !== false && trigger.enabled !== false && trigger.schedule !== undefined && !trigger.webhook;
  return ticks ? `${trigger.time_zone ?? "UTC"} ${trigger.schedule}` : undefined;
}

const handlesOf = ({ webhook }: Trigger): string[] => [...new Set(webhook?.callers?.filter(isHandle))];

export function isCurrent(record: TriggerRecord | undefined, agent: Definition, trigger: Trigger): boolean {
  const bound = record?.callers?.map(([handle]) => handle) ?? [];
  return (
    record?.account === accountOf(agent) &&
    record.timetable === timetableOf(agent, trigger) &&
    isDeepStrictEqual(bound, handlesOf(trigger))
  );
}

export interface RegistryParts {
  store: Store;
  accounts: Pick<Accounts, "serviceAccounts">;
  settings: Pick<Settings, "HARNESS_ENGINE_SUBMINUTE_SCHEDULES">;
}

export class TriggerRegistry {
  readonly #records: Collection<TriggerRecord>;
  readonly #agents: Collection<Definition>;

  constructor(private readonly parts: RegistryParts) {
    this.#records = parts.store.collection("harness_triggers");
    this.#agents = parts.store.collection(AGENTS_COLLECTION);
  }

  /** Undefined if the stored agent no longer has that trigger. */
  async recordOf(agent: Agent, trigger: Trigger): Promise<TriggerRecord | undefined> {
    const _id = idOf(agent._id, trigger.id);
    const record = await this.#records.get(_id);
    if (isCurrent(record, agent, trigger)) return record;
    await this.follow(agent._id);
    const followed = await this.#records.get(_id);
    return followed?.account === accountOf(agent) ? followed : undefined;
  }

  due(now: Date, limit: number): Promise<TriggerRecord[]> {
    return this.#records.find({ where: { due_at: { $lte: now } }, sort: { due_at: 1 }, limit });
  }

  /** Resolves to false if another replica has moved it on, or its schedule has changed. */
  async advance({ _id, due_at }: TriggerRecord, next: Date | undefined): Promise<boolean> {
    return (await this.#records.update({ _id, due_at: due_at as Date }, { due_at: next })) === 1;
  }

  /** Makes an agent's records agree with the agent as it is stored. */
  async follow(agentId: string): Promise<void> {
    // In this order. The other way round, a trigger that was added in between would seem to have been removed.
    const records = await this.#records.find({ where: { _id: startingWith(`${agentId}/`) } });
    const [agent] = await this.#agents.find({ where: { _id: agentId }, fields: DEFINING });
    const triggers = triggersOf(agent);
    if (!triggers) return;
    const kept = records.filter((one) => agent && one.account === accountOf(agent) && triggers.has(one.trigger_id));
    for (const { _id, incarnation } of records.filter((record) => !kept.includes(record))) {
      await this.#records.delete({ _id, incarnation });
    }
    const recordFor = ({ id }: Trigger): TriggerRecord | undefined => kept.find(({ trigger_id }) => trigger_id === id);
    if (agent) await Promise.all([...triggers.values()].map((one) => this.#write(recordFor(one), agent, one)));
  }

  /** Finds what other writers of the database have changed, and what a crash cut off after a save. Two queries. */
  async sweep(): Promise<void> {
    const records = new Map((await this.#records.find({ where: {} })).map((record) => [record._id, record]));
    const agents = await this.#agents.find({ where: { triggers: { $exists: true } }, fields: DEFINING });
    const changed = new Set<string>();
    for (const some of chunksOf(agents, AT_ONCE)) {
      await setImmediate();
      for (const agent of some) {
        for (const [id, trigger] of triggersOf(agent) ?? []) {
          if (!isCurrent(records.get(idOf(agent._id, id)), agent, trigger)) changed.add(agent._id);
          records.delete(idOf(agent._id, id));
        }
      }
    }
    for (const { agent_id } of records.values()) changed.add(agent_id);
    for (const ids of chunksOf([...changed], AT_ONCE)) await Promise.all(ids.map((id) => this.follow(id)));
  }

  async #write(record: TriggerRecord | undefined, agent: Definition, trigger: Trigger): Promise<void> {
    if (isCurrent(record, agent, trigger)) return;
    const timetable = timetableOf(agent, trigger);
    const times = timetable !== record?.timetable && {
      timetable,
      due_at: timetable ? this.#firstTick(trigger) : undefined,
    };
    const fields = { ...times, callers: await this.#bind(handlesOf(trigger), record) };
    if (record) {
      const unchanged = { _id: record._id, timetable: record.timetable ?? { $exists: false } };
      await this.#records.update(unchanged, fields);
      return;
    }
    await this.#records.insert({
      _id: idOf(agent._id, trigger.id),
      agent_id: agent._id,
      trigger_id: trigger.id,
      account: accountOf(agent),
      incarnation: randomBytes(16).toString("base64url"),
      ...fields,
    });
  }

  #firstTick(trigger: Trigger): Date | undefined {
    const { schedule = "", time_zone } = trigger;
    const fault = zoneFault(time_zone) ?? cronFault(schedule, this.parts.settings.HARNESS_ENGINE_SUBMINUTE_SCHEDULES);
    return fault ? undefined : nextTick(trigger, new Date());
  }

  /** A name that no account has is bound to nobody. */
  async #bind(handles: string[], record: TriggerRecord | undefined): Promise<TriggerRecord["callers"]> {
    if (handles.length === 0) return undefined;
    const found = await this.parts.accounts.serviceAccounts({ handle: { $in: handles } });
    const subjects = new Map([...found.map(({ handle, _id }) => [handle, _id] as const), ...(record?.callers ?? [])]);
    return handles.map((handle) => [handle, subjects.get(handle) ?? ""]);
  }
}
