// Tells an agent's `notify` of an event that has no turn. There is no run to fail, so nobody would hear of it otherwise.

import { agentOfAccount } from "../domain/service-accounts.ts";
import { chainHeaders } from "../domain/triggers.ts";
import type { Notifications } from "../notifications/notifications.ts";
import { type AgentReader, agentIfAny } from "../store/agent-reader.ts";
import type { TriggerEvent } from "./events.ts";

const TITLES = { failed: "could not start", delayed: "has yet to start" };

export class TriggerNotices {
  constructor(private readonly parts: { agents: AgentReader; notifications: Pick<Notifications, "enqueue"> }) {}

  /**
   * Call it before the outcome is stored. After a crash in between, the event is handled again, and a notice with the
   * same `key` adds nothing.
   */
  async tell(outcome: keyof typeof TITLES, event: TriggerEvent, reason: string, key = event._id): Promise<void> {
    const { _id: event_id, agent_id, trigger_id: id, account, chain } = event;
    const agent_name = (await agentIfAny(this.parts.agents, agent_id))?.name ?? agent_id;
    const notice = {
      key: `${key}/${outcome}`,
      event: "failed",
      type: `trigger.${outcome}`,
      at: new Date(),
      headers: chainHeaders({ trigger: { id, chain } }),
      data: { agent_id, agent_name, trigger: { id, event_id }, reason },
      title: `${agent_name}: ${id} ${TITLES[outcome]}`,
      lines: [reason],
      link: { label: "See its history", path: `/triggers/${encodeURIComponent(agent_id)}/${id}` },
    };
    await this.parts.notifications.enqueue("agent", agent_id, notice, agentOfAccount(account)?.incarnation);
  }
}
