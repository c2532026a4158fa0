// What has become of a run's turn since that run ended.
import type { RunRecord, RunRecords } from "../../journal/records.ts";

/** The latest run of the turn that `runId` belongs to. Undefined if there is no such run. */
export async function latestRunOfTurn(records: Pick<RunRecords, "get">, runId: string): Promise<RunRecord | undefined> {
  const record = await records.get(runId);
  return (record?.continued_by && (await latestRunOfTurn(records, record.continued_by))) || record;
}
