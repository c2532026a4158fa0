// Schedules and webhooks as part of the chaos run: no tick and no accepted event may be lost or doubled.
import { setTimeout as sleep } from "node:timers/promises";
import { MAX_CONTINUATIONS } from "../../src/runtime/crashes.ts";
import { saveAgent } from "../programs/sites.ts";
import { tally } from "../support/workload/checker.ts";
import type { Process } from "./faults.ts";
import { createDice } from "./support.ts";

export const TRIGGER_ENV = {
  HARNESS_ENGINE_SUBMINUTE_SCHEDULES: "true",
  HARNESS_ENGINE_TRIGGER_EVENTS_PER_MINUTE: "1000",
};

const TICK_SECONDS = 2;
const SENDERS = 3;
const PATIENCE_SECONDS = 60;

/** The message is a plan for the workload's model, with one call that the checker would notice twice. */
const planOf = (id) => `{"id": "${id}", "gapMs": 200, "steps": [[{"tool": "note", "id": "${id}.call", "ms": 100} ]] }`;

const TRIGGERS = [
  {
    id: "ticks",
    schedule: `*/${TICK_SECONDS} * * * * *`,
    message: planOf("tick{{ trigger.time | replace('-', '') | replace(':', '') }}"),
  },
  {
    id: "events",
    webhook: { callers: ["user-alice"] },
    conversation: "{{ body.group }}",
    message: planOf("{{ body.id }}"),
  },
];

export async function startTriggers(stack, replicas: Process[], notify) {
  const fields = { harness: { id: "native" }, allowed_tools: { bank: true }, triggers: TRIGGERS, notify };
  const { agent_id } = await saveAgent(replicas[0], { system_prompt: "You are an example.", ...fields });
  /** By what was sent: the ids that the engine gave it, one for each 202. */
  const accepted = new Map<string, string[]>();
  const find = (collection, where) => stack.store.collection(collection).find({ where: { agent_id, ...where } });

  /** Like a real sender, it repeats a delivery until that is accepted, and sometimes once more. */
  async function send(name: string, isOver: () => boolean): Promise<void> {
    const dice = createDice(name);
    for (let serial = 0; !isOver(); serial++) {
      const id = `${name}e${serial}`;
      const body = { id, group: dice.chance(0.2) ? `${name}g${Math.floor(serial / 20)}` : "" };
      const answers: string[] = [];
      for (const wanted = dice.chance(0.3) ? 2 : 1; answers.length < wanted; await sleep(dice.between(100, 1500))) {
        const sending = dice
          .pick(replicas)
          .as("alice")
          .request("POST", `/api/v1/triggers/${agent_id}/events`, body, { "idempotency-key": id });
        const answer = await sending.catch(() => undefined);
        if (answer?.status === 202) answers.push(answer.body.data.id);
      }
      accepted.set(id, answers);
    }
  }

  /** Each tick follows the last, or says from which tick on the engine missed them. */
  function lostTicks(events): string[] {
    const ticks = events.filter(({ tick_at }) => tick_at).sort((one, other) => one.tick_at - other.tick_at);
    return ticks
      .slice(1)
      .flatMap(({ tick_at, missed_from = tick_at }, at) =>
        missed_from - ticks[at].tick_at <= TICK_SECONDS * 1000 ? [] : [`Ticks lost before ${tick_at.toISOString()}`],
      );
  }

  /** `lostTicks` sees only the gaps between ticks, so it would pass a schedule that a fault had stopped for good. */
  async function hasStopped(): Promise<boolean> {
    const since = new Date();
    while (Date.now() - since.getTime() < PATIENCE_SECONDS * 1000) {
      if ((await find("harness_trigger_events", { tick_at: { $gt: since } })).length > 0) return false;
      await sleep(500);
    }
    return true;
  }

  async function violations(): Promise<string[]> {
    const stopped = (await hasStopped()) ? ["The schedule no longer ticks"] : [];
    const off = { triggers: TRIGGERS.map((one) => (one.schedule ? { ...one, schedule: "0 0 1 1 *" } : one)) };
    await stack.store.collection("dynamic_agents").update({ _id: agent_id }, off);
    const hasEnded = (run) => run.status && (!run.continues || run.continued_by);
    await stack.until(async () => {
      await sleep(1000);
      const waiting = await find("harness_trigger_events", { status: "waiting" });
      return waiting.length === 0 && (await find("harness_journal", {})).every(hasEnded);
    });
    const [events, runs] = [await find("harness_trigger_events", {}), await find("harness_journal", {})];
    console.log("Of triggers:", {
      events: tally(events.map(({ source, status }) => `${source} ${status}`)),
      runs: tally(runs.map(({ status, error_code }) => error_code ?? status)),
    });
    const wrongTurns = events.flatMap(({ _id, status, run_id, note }) => {
      const begun = runs.filter(({ client_request_id }) => client_request_id === _id).map((run) => run.run_id);
      if (status === "failed" || begun.join() !== (run_id ?? ""))
        return [`${_id} is ${status} with [${begun}]: ${note}`];
      const turn = runs.filter((run) => run_id && (run.turn_id ?? run.run_id) === run_id);
      const isAbandoned = turn.every(({ error_code }) => error_code === "thread_durability_uncertain");
      return run_id && isAbandoned && turn.length !== MAX_CONTINUATIONS + 1 ? [`${_id} was not continued`] : [];
    });
    const started = new Set(events.filter(({ status }) => status === "started").map(({ _id }) => _id));
    const wrongEvents = [...accepted].flatMap(([sent, ids]) =>
      new Set(ids).size === 1 && started.has(ids[0]) ? [] : [`${sent} was lost or doubled: ${ids}`],
    );
    const count = (source) => events.filter((event) => event.source === source && event.run_id).length;
    return [
      ...(count("webhook") === accepted.size ? [] : [`${accepted.size} events began ${count("webhook")} turns`]),
      ...(count("schedule") > 0 && accepted.size > 0 ? [] : ["A trigger began no turn, so nothing is shown"]),
      ...[...wrongTurns, ...wrongEvents, ...lostTicks(events), ...stopped],
    ];
  }

  /** How each of its runs ended, but for the crashes that were continued, of which nobody is told. */
  async function endings() {
    const runs = await find("harness_journal", {});
    return runs
      .filter(({ continues }) => !continues)
      .map(({ run_id, status }) => ({ id: run_id, ending: `run.${status}` }));
  }

  const run = (isOver: () => boolean) =>
    Promise.all(Array.from({ length: SENDERS }, (_, at) => send(`w${at}`, isOver)));
  return { run, violations, endings };
}
