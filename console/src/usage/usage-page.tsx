import { Group, NativeSelect } from "@mantine/core";
import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router";
import { api, type Grouping, type UsageQuery, type UsageReport } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { CsvButton } from "../ui/csv-button.tsx";
import { inWords } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Loaded, Problem } from "../ui/states.tsx";
import { AllowedModels } from "./allowed-models.tsx";
import { Breakdown } from "./breakdown.tsx";
import { Budgets } from "./budgets.tsx";
import { DailyChart } from "./daily-chart.tsx";
import "./usage.css";

const GROUPINGS: Grouping[] = ["agent", "user", "team", "model", "day"];

function periods(): Record<string, { label: string; from: string; to: string }> {
  const now = new Date();
  const day = (months: number, date: number): string =>
    new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + months, date)).toISOString().slice(0, 10);
  const today = now.getUTCDate();
  return {
    month: { label: "This month", from: day(0, 1), to: day(1, 0) },
    "last-month": { label: "Last month", from: day(-1, 1), to: day(0, 0) },
    today: { label: "Today", from: day(0, today), to: day(0, today) },
    "30-days": { label: "Last 30 days", from: day(0, today - 29), to: day(0, today) },
    "90-days": { label: "Last 90 days", from: day(0, today - 89), to: day(0, today) },
  };
}

function useReport(query: Required<UsageQuery>): UseQueryResult<UsageReport> {
  return useQuery({
    queryKey: ["usage", query],
    queryFn: () => api.usage.report(query),
    placeholderData: keepPreviousData,
  });
}

export function UsagePage(): ReactNode {
  const { is_admin } = useMe();
  const [search, setSearch] = useSearchParams();
  const choices = periods();
  const period = Object.keys(choices).find((name) => name === search.get("period")) ?? "month";
  const group_by = GROUPINGS.find((name) => name === search.get("by")) ?? "agent";
  const { from = "", to = "" } = choices[period] ?? {};
  const daily = useReport({ group_by: "day", from, to });
  const grouped = useReport({ group_by, from, to });
  const choose = (changes: Record<string, string>): void =>
    setSearch({ period, by: group_by, ...changes }, { replace: true });
  return (
    <Page
      title="Usage"
      description={`${is_admin ? "Everyone's model calls" : "Your model calls, and those of the agents that you manage"}. Days are in UTC.`}
      actions={<CsvButton path="/api/v1/usage" query={{ group_by, from, to }} />}
    >
      <Group gap="xs">
        <NativeSelect
          label="Period"
          value={period}
          data={Object.entries(choices).map(([value, { label }]) => ({ value, label }))}
          onChange={({ target }) => choose({ period: target.value })}
        />
        <NativeSelect
          label="Group by"
          value={group_by}
          data={GROUPINGS.map((value) => ({ value, label: inWords(value) }))}
          onChange={({ target }) => choose({ by: target.value })}
        />
      </Group>
      <Loaded query={daily}>
        {(report) => (
          <>
            <Problem error={daily.error} title="These figures may be out of date" retry={daily.refetch} />
            <DailyChart report={report} />
            <Loaded query={grouped} compact>
              {(rows) => <Breakdown report={rows} />}
            </Loaded>
            <Budgets />
            <AllowedModels />
          </>
        )}
      </Loaded>
    </Page>
  );
}
