// npm run chaos -- [--seed N] [--runs N] [--faults N] [--programs N] [--spare-replicas] [--without-fencing]

import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startMongo } from "../support/mongod.ts";
import { startStack } from "../support/stack.ts";
import { outcomeOf, runsOf, tally, violations } from "../support/workload/checker.ts";
import { startProgramSites } from "../support/workload/programs.ts";
import { User } from "../support/workload/user.ts";
import { type Agent, type Plan, startWorld } from "../support/workload/world.ts";
import { type Process, replicaFaults, surroundingFaults } from "./faults.ts";
import { startNotified } from "./notifications.ts";
import { checkAudit, checkLedger } from "./records.ts";
import { createDice, type Dice, options, randomPlan, randomProgramPlan } from "./support.ts";
import { startTriggers, TRIGGER_ENV } from "./triggers.ts";

const { runs: wantedRuns = 10_000, faults: wantedFaults = 200, "without-fencing": withoutFencing } = options;
/** No replica is killed, stopped or frozen, so no run may lose its lease. */
const sparesReplicas = options["spare-replicas"];
const USERS = 60;
/** So many more talk to an agent that has `notify`. */
const NOTIFIED_USERS = 6;
/** So many more talk to a program. Each of their conversations starts a worker, and each turn a process. */
const PROGRAM_USERS = options.programs ?? 6;
/** Half of the agents have these. Many plans ask for more. */
const LIMITS = { calls: 3, notes: 1 };
const HABITS = { chat: 0.3, cancel: 0.08, reconnect: 0.15, reject: 0.2, approveTwice: 0.3, walkAway: 0.1 };

test(withoutFencing ? "without fencing, the checker finds a call made twice" : "the promises hold", async () => {
  const began = new Date();
  const mongo = await startMongo("three-members");
  const sites = await startProgramSites();
  const stack = await startStack({
    ...sites.env,
    ...TRIGGER_ENV,
    MONGODB_URI: mongo.uri,
    HARNESS_ENGINE_DRAIN_SECONDS: "2",
    HARNESS_ENGINE_ADMIN_GROUPS: "admins",
  });
  const world = await startWorld(stack);
  onTestFinished(async () => {
    await stack.close();
    await Promise.all([world.mcp.close(), mongo.stop(), sites.close()]);
  });
  const agents = [...world.agents, ...(await world.addAgents(LIMITS))];
  const everyProcess: Process[] = [];
  async function spawn(): Promise<Process> {
    const preload = `--import ${new URL("without-fencing.mjs", import.meta.url)}`;
    everyProcess.push(await stack.spawn(withoutFencing ? { NODE_OPTIONS: preload } : {}));
    return everyProcess.at(-1);
  }
  const replicas = [await spawn(), await spawn(), await spawn()];
  const program = await sites.addAgent(world, replicas[0]);
  const notified = await startNotified(replicas[0]);
  onTestFinished(notified.close);
  const triggers = await startTriggers(stack, replicas, notified.notify);

  const seen = { conversations: [], approvals: new Map(), calls: world.calls };
  const faults: string[] = [];
  const callsMadeTwice = () => violations(seen).filter((violation) => violation.startsWith("Call made twice"));
  const programCalls = () => world.calls.filter(({ id }) => id.startsWith("p"));
  let over = false;

  async function chat(name: string, among: Agent[], planOf: (dice: Dice, id: string) => Plan): Promise<void> {
    for (let serial = 0; !over; serial++) {
      const id = `${name}c${serial}`;
      const dice = createDice(id);
      const plans = Array.from({ length: dice.between(1, 6) }, (_, turn) => planOf(dice, `${id}t${turn}`));
      const habits = {
        url: () => dice.pick(replicas).url,
        does: (what) => dice.chance(HABITS[what]),
        delay: () => dice.between(0, 800),
      };
      await new User(id, dice.pick(among), habits, seen).converse(plans);
    }
  }

  async function inject(name: string, kindsOf): Promise<void> {
    const kinds = kindsOf(createDice(`${name} details`));
    const dice = createDice(name);
    while (!over) {
      await sleep(dice.between(1000, 6000));
      const kind = dice.pick(Object.keys(kinds));
      await kinds[kind]();
      faults.push(kind);
    }
  }

  async function watch(): Promise<void> {
    for (let second = 1; !over; second++) {
      await sleep(1000);
      const runs = runsOf(seen).length;
      if (second % 60 === 0) console.log(`${runs} runs, ${faults.length} faults`);
      const hasProgramPaid = PROGRAM_USERS === 0 || programCalls().some(({ tool }) => tool === "pay");
      const isEnough = runs >= wantedRuns && faults.length >= wantedFaults && hasProgramPaid;
      over = isEnough || (withoutFencing && callsMadeTwice().length > 0);
    }
  }

  const chatting = Promise.all([
    ...Array.from({ length: USERS }, (_, index) => chat(`u${index}`, agents, (dice, id) => randomPlan(dice, id, 2))),
    ...Array.from({ length: NOTIFIED_USERS }, (_, index) =>
      chat(`n${index}`, [notified.agent], (dice, id) => randomPlan(dice, id, 2)),
    ),
    ...Array.from({ length: PROGRAM_USERS }, (_, index) => chat(`p${index}`, [program], randomProgramPlan)),
  ]);
  await Promise.all([
    watch(),
    withoutFencing || triggers.run(() => over),
    sparesReplicas || inject("replicas", (dice) => replicaFaults(dice, replicas, spawn)),
    inject("surroundings", (dice) => surroundingFaults(dice, mongo, world)),
    // Without its fence a journal is soon beyond repair, and users would only wait to give up.
    withoutFencing ? void chatting.catch(() => {}) : chatting,
  ]);

  const logged = everyProcess.flatMap(({ log }) => log().match(/(?<="msg":")[A-Z][^"]*/g) ?? []);
  const runs = runsOf(seen);
  console.log({ seed: options.seed ?? 1, runs: runs.length, faults: faults.length, toolCalls: world.calls.length });
  console.log({ faults: tally(faults), outcomes: tally(runs.map(outcomeOf)), logged: tally(logged) });
  const programRuns = runsOf({ conversations: seen.conversations.filter(({ id }) => id.startsWith("p")) });
  console.log("Of programs:", {
    outcomes: tally(programRuns.map(outcomeOf)),
    calls: tally(programCalls().map(({ tool, wire }) => `${tool} by ${wire}`)),
  });
  if (withoutFencing) {
    console.log(callsMadeTwice());
    expect(callsMadeTwice()).not.toEqual([]);
    return;
  }
  // A run in which nothing was ever approved, or no limit was reached, would prove nothing about those.
  expect(runs.map(outcomeOf)).toContain("run_limit_exceeded");
  expect(world.calls.map(({ tool }) => tool)).toContain("pay");
  if (sparesReplicas) expect(runs.map(outcomeOf)).not.toContain("thread_durability_uncertain");
  expect.soft(await triggers.violations()).toEqual([]);
  const chatRuns = runsOf({ conversations: seen.conversations.filter(({ id }) => id.startsWith("n")) });
  expect(chatRuns).not.toEqual([]);
  const notifiedRuns = [
    ...chatRuns.map(({ id, replay }) => ({ id, ending: replay.at(-1)?.event })),
    ...(await triggers.endings()),
  ];
  await expect.poll(() => notified.faults(notifiedRuns), { timeout: 120_000, interval: 500 }).toEqual([]);
  console.log(`${notifiedRuns.length} notifications arrived, each under one id`);
  const admin = replicas[0].as("admin", { groups: ["admins"] });
  const users = USERS + NOTIFIED_USERS + PROGRAM_USERS;
  await checkLedger(admin, world, began, (tally(faults)["kill -9"] ?? 0) * users);
  await checkAudit(admin, seen);
  // Only a signal, or the end of its hand-over, may end a replica.
  const crashed = everyProcess
    .filter(({ child, log }) => child.exitCode !== null && !log().includes('"Stopped"'))
    .map(({ log }) => log().slice(-2000));
  expect({ violations: violations(seen), malformedHistories: stack.model.refused, crashed }).toEqual({
    violations: [],
    malformedHistories: [],
    crashed: [],
  });
});
