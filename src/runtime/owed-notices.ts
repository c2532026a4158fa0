// Who is to be told that a run has ended or paused. This goes into the outbox of the run's closing entry.
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import { incarnationOf } from "../domain/incarnation.ts";
import { chainHeaders } from "../domain/triggers.ts";
import type { FollowUp, OwedNotice } from "../journal/outbox.ts";
import type { Ending, Run } from "./run.ts";

/** What a notice says of the trigger that began its turn. */
export function originOf({ trigger }: Pick<Caller, "trigger"> = {}): Pick<OwedNotice, "headers" | "trigger"> {
  return { headers: chainHeaders({ trigger }), trigger: trigger && { id: trigger.id, event_id: trigger.eventId } };
}

/** An agent hears how its own runs end, and of each pause that it causes as a subagent. */
export function noticesOf({ plan, askers, toldServers }: Run, ending: Ending): FollowUp[] {
  const { status } = ending;
  const { record, agent, edited, caller } = plan;
  if (record.evaluation_id) return [];
  // Nobody can answer the question of a run that has no conversation to go on in.
  if (status === "paused" && record.throwaway) return [];
  // A client answers the calls of its own tools, so no person is needed.
  if (status === "paused" && ending.interrupt.type === "client_tools") return [];
  const asks = ({ notify = [] }: Agent): boolean => notify.some(({ on }) => on.includes(status));
  const told = (status === "paused" ? askers : [agent, edited ?? agent]).filter(asks);
  const agents = [...new Map(told.map((one) => [one._id, { id: one._id, incarnation: incarnationOf(one) }])).values()];
  const servers = status === "paused" ? toldServers : [];
  if (agents.length + servers.length === 0) return [];
  return [{ kind: "notify", recordId: record._id, agents, servers, ...originOf(caller) }];
}
