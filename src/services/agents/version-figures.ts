// How each version of an agent has fared with real users.
import type { AgentDocument } from "../../agents/versions.ts";
import { addUsage, type Usage } from "../../domain/model.ts";
import { agentKey } from "../../domain/spend.ts";
import { ratingsIn } from "../../journal/ratings.ts";
import type { RunRecords } from "../../journal/records.ts";
import type { Store } from "../../store/store.ts";

const COUNTED_RUNS = 10_000;

interface Figures {
  runs: number;
  errors: number;
  up: number;
  down: number;
  usage: Usage;
}

/** Reads the newest runs and ratings once, and gives a function that sums them for one version. */
export async function readFigures(
  { store, records }: { store: Store; records: Pick<RunRecords, "find"> },
  agent: AgentDocument,
  since: Date,
): Promise<(version: number) => Figures> {
  const newest = { sort: { created_at: -1 }, limit: COUNTED_RUNS } as const;
  const created_at = { $gte: since };
  const [runs, ratings] = await Promise.all([
    records.find({
      where: { agent_id: agent._id, created_at, owner_subject: { $gt: "" }, evaluation_id: { $exists: false } },
      fields: ["agent_version", "status", "usage"],
      ...newest,
    }),
    ratingsIn(store).find({
      where: { agent: agentKey(agent), created_at },
      fields: ["agent_version", "value"],
      ...newest,
    }),
  ]);
  return (version) => {
    const own = runs.filter(({ agent_version }) => agent_version === version);
    const rated = (wanted: string): number =>
      ratings.filter((one) => one.agent_version === version && one.value === wanted).length;
    return {
      runs: own.length,
      errors: own.filter(({ status }) => status === "failed").length,
      up: rated("up"),
      down: rated("down"),
      usage: own.reduce<Usage>((total, { usage = {} }) => addUsage(total, usage), {}),
    };
  };
}
