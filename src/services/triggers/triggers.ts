// An agent's triggers for those who may edit it: their next times, their history, and Run now.

import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import type { Lender } from "../../access/secrets/lender.ts";
import type { Value } from "../../agents/jinja/values.ts";
import { nextTicks } from "../../agents/triggers/schedule.ts";
import { triggerFaults } from "../../agents/validation/triggers.ts";
import { EngineError } from "../../common/errors.ts";
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import { type Trigger, webhookPath } from "../../domain/triggers.ts";
import type { RunRecords } from "../../journal/records.ts";
import type { Settings } from "../../settings/settings.ts";
import { type AgentReader, agentIfAny, agentNotFound } from "../../store/agent-reader.ts";
import { requireOn } from "../../triggers/dispatcher.ts";
import type { TriggerEvent, TriggerEvents } from "../../triggers/events.ts";
import type { Intake, Target } from "../../triggers/intake.ts";
import type { TriggerRegistry } from "../../triggers/registry.ts";
import { matching, type Page, type Paging, pageFrom, pageOf, type Search, windowOf } from "../paging.ts";
import type { Runs } from "../runs/runs.ts";
import { latestRunOfTurn } from "../runs/turn-state.ts";
import type { EventView, TriggerView } from "./schemas.ts";
import { senderName } from "./sender-name.ts";
import { signingSecret, triggerNotFound } from "./webhooks.ts";

export interface TriggersParts {
  access: Pick<Access, "require" | "list">;
  accounts: Pick<Accounts, "removals" | "user">;
  agents: AgentReader;
  lender: Lender;
  registry: TriggerRegistry;
  events: TriggerEvents;
  intake: Intake;
  records: RunRecords;
  runs: Pick<Runs, "view">;
  settings: Settings;
}

export interface TriggerName {
  agent_id: string;
  trigger_id: string;
}

function noteOf({ note, obstacle, missed_from }: TriggerEvent): string | null {
  const missed = missed_from && `The engine missed the ticks from ${missed_from.toISOString()} on. This is the latest.`;
  return [obstacle, note, missed].filter(Boolean).join(" ") || null;
}

export class Triggers {
  constructor(private readonly parts: TriggersParts) {}

  /** Of one agent, or of all that the caller may edit. By agent, and then as the agent lists them. */
  async list(caller: Caller, query: Search & { agent_id?: string }): Promise<Page<TriggerView>> {
    const { access, agents } = this.parts;
    type Listed = Pick<Agent, "_id" | "name" | "triggers">;
    const listed: Listed[] = query.agent_id
      ? [await this.#editable(caller, query.agent_id)]
      : (
          await access.list<Listed>(caller, "write", "agent", {
            where: { triggers: { $exists: true } },
            sort: { name: 1, _id: 1 },
            fields: ["name", "triggers"],
          })
        ).items;
    const all = listed.flatMap(({ _id, name, triggers }) =>
      [triggers ?? []].flat().map((one) => ({ _id, name, id: one?.id })),
    );
    const names = matching(all, query, ({ _id, name, id }) => [`${_id}/${id} ${name}`]);
    const view = async ({ _id, name, id }: (typeof names)[number]): Promise<TriggerView> => {
      const agent = await agentIfAny({ get: agents.reread }, _id);
      const trigger = agent?.triggers?.find((one) => one.id === id);
      if (agent && trigger) return this.#view(agent, trigger);
      const broken = { path: null, next_times: [], faults: ["The agent is invalid."], last_event: null };
      return { id: String(id), agent_id: _id, agent_name: String(name), ...broken };
    };
    return pageFrom(names, query, (some) => Promise.all(some.map(view)));
  }

  async get(caller: Caller, name: TriggerName): Promise<TriggerView> {
    const { agent, trigger } = await this.#target(caller, name);
    return this.#view(agent, trigger);
  }

  /** Newest first. */
  async history(caller: Caller, name: TriggerName, paging: Paging): Promise<Page<EventView>> {
    const { events } = this.parts;
    const { record } = await this.#target(caller, name);
    const [found, total] = await Promise.all([events.list(record, windowOf(paging)), events.count(record)]);
    return pageOf(await Promise.all(found.map((event) => this.#viewEvent(event))), total, paging);
  }

  /** As if the schedule had ticked, or the webhook had been sent `body`. A repeat of `key` starts nothing. */
  async runNow(caller: Caller, name: TriggerName, { body, key }: { body?: unknown; key?: string }): Promise<EventView> {
    const { accounts, intake, events } = this.parts;
    const target = await this.#target(caller, name);
    await requireOn(accounts, target);
    if (body !== undefined && !target.trigger.webhook) {
      throw new EngineError(422, "Only a webhook takes a body", { code: "invalid_field", data: { field: "body" } });
    }
    const { event, attempted } = await intake.take(target, {
      source: "manual",
      sender: caller.subject,
      key: key ? ["manual", caller.subject, key] : undefined,
      payload: target.trigger.webhook && { body: (body ?? {}) as Value, headers: {} },
    });
    await attempted;
    return this.#viewEvent((await events.get(event._id)) ?? event);
  }

  async #editable(caller: Caller, id: string): Promise<Agent> {
    const agent = await this.parts.agents.reread(id);
    if (!agent) throw agentNotFound(id);
    await this.parts.access.require(caller, "write", "agent", agent);
    return agent;
  }

  async #target(caller: Caller, { agent_id, trigger_id }: TriggerName): Promise<Target> {
    const agent = await this.#editable(caller, agent_id);
    const trigger = agent.triggers?.find(({ id }) => id === trigger_id);
    const record = trigger && (await this.parts.registry.recordOf(agent, trigger));
    if (!trigger || !record) throw triggerNotFound(agent_id, trigger_id);
    return { agent, trigger, record };
  }

  async #view(agent: Agent, trigger: Trigger): Promise<TriggerView> {
    const { registry, events } = this.parts;
    const record = await registry.recordOf(agent, trigger);
    const [last] = record ? await events.list(record, { skip: 0, limit: 1 }) : [];
    return {
      ...trigger,
      agent_id: agent._id,
      agent_name: agent.name,
      path: trigger.webhook ? webhookPath(agent._id, trigger.id) : null,
      next_times: record?.due_at ? nextTicks(trigger, new Date(), 3) : [],
      faults: record ? await this.#faults({ agent, trigger, record }) : [],
      last_event: last ? await this.#viewEvent(last) : null,
    };
  }

  async #faults(target: Target): Promise<string[]> {
    const { accounts, lender, settings } = this.parts;
    const { agent, trigger, record } = target;
    const faults = triggerFaults(trigger, settings).map(({ field, message }) => `${field}: ${message}`);
    await requireOn(accounts, target).catch((error: unknown) => {
      if (!(error instanceof EngineError)) throw error;
      faults.push(`${error.message}.`);
    });
    const { refusal } = trigger.webhook?.secret ? await signingSecret(lender, agent, trigger) : { refusal: undefined };
    if (refusal) faults.push(`${refusal}, so every request is refused.`);
    for (const [handle, subject] of record.callers ?? []) {
      if (await accounts.user(subject)) continue;
      faults.push(
        `The caller ${handle} has been deleted. To let another in by that name, remove it, save, and add it.`,
      );
    }
    return faults;
  }

  async #viewEvent(event: TriggerEvent): Promise<EventView> {
    const { accounts, records, runs } = this.parts;
    const { _id: id, status, source, created_at } = event;
    const [run, sender] = await Promise.all([
      event.run_id ? latestRunOfTurn(records, event.run_id) : undefined,
      senderName(accounts, event.sender),
    ]);
    return {
      ...{ id, status, source, created_at, note: noteOf(event), tick_at: event.tick_at ?? null },
      sender,
      conversation_id: event.conversation_id ?? null,
      run_id: run?.run_id ?? null,
      run_status: run ? (await runs.view(run)).status : null,
    };
  }
}
