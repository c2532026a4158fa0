// The subcommands of `agents` that choose which version runs.
import type { Client, Release } from "../client/index.ts";
import { formatUsd } from "../common/usd.ts";
import { UsageError } from "./command.ts";
import type { Subcommand } from "./subcommands.ts";
import { print, printJson, printTable, remark } from "./terminal.ts";
import { versionOf } from "./values.ts";

type Releasing = Subcommand<{ json?: boolean }>;

function summaryOf(id: string, { live_version, rollout, versions }: Release): string {
  const restores = versions.find(({ state }) => state === "live")?.restores;
  const share = rollout ? `, and version ${rollout.version} gets ${rollout.percent}% of new conversations` : "";
  return `${id}: version ${live_version} is live${restores ? `, a copy of version ${restores}` : ""}${share}\n`;
}

/** `most` is how many operands may follow the agent's id. */
function releasing(
  most: number,
  act: (client: Client, id: string, rest: string[]) => Promise<Release>,
  show?: (release: Release) => void,
): Releasing {
  return {
    operands: [1, 1 + most],
    async run(client, { json }, id, ...rest) {
      const release = await act(client, id, rest);
      if (json) printJson(release);
      else {
        print(summaryOf(id, release));
        show?.(release);
      }
      if (release.lifted?.length) remark(`That has lifted these guards: ${release.lifted.join(", ")}.`, "yellow");
    },
  };
}

function printVersions({ versions, since }: Release): void {
  const rows = versions.map(({ version, state, runs, errors, up, down, usage: { cost_usd } }) => [
    ...[version, state, runs, errors, up, down].map(String),
    ...(cost_usd === undefined ? ["", ""] : [formatUsd(cost_usd), formatUsd(cost_usd / runs)]),
  ]);
  printTable(["VERSION", "STATE", "RUNS", "ERRORS", "UP", "DOWN", "COST", "PER RUN"], rows);
  print(`Since ${since}.\n`, "dim");
}

export const RELEASE_COMMANDS: Record<string, Releasing> = {
  versions: releasing(0, ({ agents }, id) => agents.release(id), printVersions),
  promote: releasing(1, ({ agents }, id, [version]) => agents.promote(id, { version: versionOf(version) })),
  rollback: releasing(1, ({ agents }, id, [version]) => agents.rollBack(id, { version: versionOf(version) })),
  rollout: releasing(2, ({ agents }, id, [written, share = ""]) => {
    const version = versionOf(written);
    if (!version || !/^\d+(\.\d+)?%?$/.test(share)) throw new UsageError("Write it as: agents rollout ID VERSION 10%");
    return agents.rollOut(id, { version, percent: Number.parseFloat(share) });
  }),
};
