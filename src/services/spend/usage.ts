import type { Access } from "../../access/access.ts";
import { csvHeader, csvLines } from "../../common/csv.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { type Amounts, addAmounts, NANO, namedAmounts } from "../../spend/ledger/amounts.ts";
import type { Ledger } from "../../spend/ledger/ledger.ts";
import { dayOf, daysBetween, monthOf } from "../../spend/periods.ts";
import { tabulate } from "../../spend/report.ts";
import { userKey } from "../../spend/spenders.ts";
import type { Holders } from "./holders.ts";
import {
  type Grouping,
  type UsageQuery,
  type UsageReport,
  type UsageRow,
  type UsageTotals,
  usageTotalsSchema,
} from "./schemas.ts";

const MAX_DAYS = 400;

export interface UsageParts {
  access: Pick<Access, "isAdmin">;
  ledger: Pick<Ledger, "read">;
  holders: Holders;
}

function totalsOf(amounts: Amounts): UsageTotals {
  const { nano_usd, ...counts } = namedAmounts(amounts);
  return { ...counts, cost_usd: nano_usd === 0 && counts.unpriced_calls > 0 ? null : nano_usd / NANO };
}

const byKey = (one: UsageRow, other: UsageRow): number => (one.key < other.key ? -1 : 1);
const dearestFirst = (one: UsageRow, other: UsageRow): number =>
  (other.cost_usd ?? 0) - (one.cost_usd ?? 0) || other.calls - one.calls || byKey(one, other);

function requireRange(from: string, to: string): void {
  const days = daysBetween(from, to) + 1;
  if (days >= 1 && days <= MAX_DAYS) return;
  const fault = days < 1 ? `\`from\` (${from}) is after \`to\` (${to})` : `A report covers at most ${MAX_DAYS} days`;
  throw new EngineError(400, fault, { code: "invalid_range" });
}

/** Shows admins everyone's usage, and anyone else their own and that of the agents they manage. */
export class UsageReports {
  constructor(private readonly parts: UsageParts) {}

  async report(caller: Caller, query: UsageQuery): Promise<UsageReport> {
    const { access, ledger, holders } = this.parts;
    const { group_by, to = dayOf(), from = `${monthOf(to)}-01` } = query;
    requireRange(from, to);
    const only = (await access.isAdmin(caller))
      ? undefined
      : { user: userKey(caller.subject), agents: await holders.managedBy(caller) };
    const sums = await tabulate(ledger, { by: group_by, from, to, only });
    const label = await this.#labeller(group_by, [...sums.keys()]);
    const rows = [...sums].map(([key, amounts]) => Object.assign(label(key), totalsOf(amounts)));
    rows.sort(group_by === "day" ? byKey : dearestFirst);
    const total = totalsOf([...sums.values()].reduce((sum, amounts) => addAmounts(sum, amounts), []));
    return { group_by, from, to, covers: only ? "own" : "everyone", rows, total };
  }

  async #labeller(
    grouping: Grouping,
    keys: string[],
  ): Promise<(key: string) => Pick<UsageRow, "key" | "name" | "deleted">> {
    const { holders } = this.parts;
    if (grouping === "user") {
      const users = await holders.users(keys);
      return (key) => {
        const user = users.get(key);
        return user ? { key: user.subject, name: user.name } : { key, name: key, deleted: true };
      };
    }
    if (grouping !== "agent") return (key) => ({ key, name: key });
    const agents = await holders.agents(keys);
    return (key) => {
      const { id = key, name } = agents.get(key) ?? {};
      return { key: id, name: name ?? id, ...(key && name === undefined && { deleted: true }) };
    };
  }
}

export function usageCsv({ group_by, rows }: UsageReport): string {
  const columns = usageTotalsSchema.keyof().options;
  const nameOf = ({ name, deleted }: UsageRow): string => (deleted ? `${name} (deleted)` : name);
  const cells = rows.map((row) => [row.key, nameOf(row), ...columns.map((column) => row[column])]);
  return csvHeader([group_by, "name", ...columns]) + csvLines(cells);
}
