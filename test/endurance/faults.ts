// What can go wrong around the replicas. Each fault resolves once it is over and all is mended.
import { setTimeout as sleep } from "node:timers/promises";
import type { Mongo } from "../support/mongod-servers.mjs";
import type { Stack } from "../support/stack.ts";
import type { World } from "../support/workload/world.ts";
import type { Dice } from "./support.ts";

export type Process = Awaited<ReturnType<Stack["spawn"]>>;
type Faults = Record<string, () => Promise<void>>;

/** `spawn` starts the process that takes the place of one that has gone. */
export function replicaFaults(dice: Dice, replicas: Process[], spawn: () => Promise<Process>): Faults {
  async function replace(signal: NodeJS.Signals): Promise<void> {
    const index = dice.between(0, replicas.length - 1);
    await replicas[index].kill(signal);
    replicas[index] = await spawn();
  }
  return {
    "kill -9": () => replace("SIGKILL"),
    SIGTERM: () => replace("SIGTERM"),
    async freeze() {
      const { child } = dice.pick(replicas);
      child.kill("SIGSTOP");
      await sleep(dice.pick([1500, 4500, 7000, 9000]));
      child.kill("SIGCONT");
    },
  };
}

export function surroundingFaults(dice: Dice, mongo: Mongo, world: World): Faults {
  async function failCommands(probability: number, failCommands: string[], how: object): Promise<void> {
    const data = { appName: "harness-engine", failCommands, ...how };
    const setMode = (mode: unknown) =>
      Promise.all(
        mongo.members.map(({ client }) =>
          client.db("admin").command({ configureFailPoint: "failCommand", mode, data }),
        ),
      );
    await setMode({ activationProbability: probability });
    await sleep(dice.between(500, 4000));
    await setMode("off");
  }
  const writes = ["insert", "update", "delete"];
  return {
    async "step-down"() {
      // Refused while no secondary has caught up.
      const stepDown = () => mongo.client.db("admin").command({ replSetStepDown: 3, secondaryCatchUpPeriodSecs: 2 });
      while (!(await stepDown().catch(() => sleep(500))));
    },
    "cut database connections": () =>
      failCommands(dice.pick([0.1, 1]), [...writes, "find", "aggregate"], { closeConnection: true }),
    "writes applied but unconfirmed": () =>
      failCommands(0.3, writes, { writeConcernError: { code: 64, errmsg: "waiting for replication timed out" } }),
    // Longer than the engine waits for an answer.
    "writes that land late": () => failCommands(0.02, writes, { blockConnection: true, blockTimeMS: 14_000 }),
    async "cut MCP connections"() {
      if (dice.chance(0.5)) world.mcp.forgetSessions();
      world.mcp.dropConnections();
    },
    async "model failures"() {
      const failures = [{ status: 500 }, { status: 429 }, { cutAfter: 1 }, { cutAfter: 1, cutBy: "error" }, {}];
      world.spoil = () => dice.pick(failures);
      await sleep(dice.between(300, 2000));
      world.spoil = undefined;
    },
  };
}
