// A rollout sends a share of an agent's new conversations to another of its versions.
import { z } from "zod";

export const rolloutSchema = z.object({
  version: z.int(),
  percent: z.number(),
  /** Names what runs: that version, as it was checked for whoever began the rollout. See `Snapshots`. */
  snapshot: z.string(),
  /** The `stampOf` the live version that it was begun beside. */
  beside: z.string(),
  started_at: z.string(),
});

export type Rollout = z.output<typeof rolloutSchema>;

interface Stamped {
  version?: number;
  updated_at?: Date | string;
  harness_rollout?: unknown;
}

export const stampOf = ({ version = 1, updated_at = "" }: Stamped): string =>
  `${version}@${Number(new Date(updated_at))}`;

/** Any save that goes live ends it, by whichever writer: the save may take away what the other version still has. */
export function activeRollout(agent: Stamped): Rollout | undefined {
  const rollout = agent.harness_rollout as Rollout | undefined;
  return rollout && rollout.beside === stampOf(agent) ? rollout : undefined;
}
