import { Group, SimpleGrid, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { UsageReport } from "../api.ts";
import { count, dotted } from "../ui/format.ts";
import { costOf, measureFor, percentOf, whole } from "./figures.ts";

function daysOf({ from, to }: UsageReport): string[] {
  const days: string[] = [];
  for (const day = new Date(from); day <= new Date(to); day.setUTCDate(day.getUTCDate() + 1)) {
    days.push(day.toISOString().slice(0, 10));
  }
  return days;
}

function Figure({ name, value }: { name: string; value: string }): ReactNode {
  return (
    <div>
      <Text size="xs" c="dimmed">
        {name}
      </Text>
      <Text size="xl" fw={600}>
        {value}
      </Text>
    </div>
  );
}

/** The totals of a report by day, and a bar for each day. */
export function DailyChart({ report }: { report: UsageReport }): ReactNode {
  const { total, rows, from, to } = report;
  const measure = measureFor(total);
  const byDay = new Map(rows.map((row) => [row.key, row]));
  const most = Math.max(0, ...rows.map(measure.of));
  const caption = `${measure.name} by day, up to ${measure.show(most)}`;
  return (
    <Stack className="panel" p="md" gap="xs">
      <SimpleGrid cols={{ base: 2, sm: 4 }} mb="xs">
        <Figure name="Cost" value={costOf(total)} />
        <Figure name="Model calls" value={whole(total.calls)} />
        <Figure name="Tokens in" value={whole(total.input_tokens)} />
        <Figure name="Tokens out" value={whole(total.output_tokens)} />
      </SimpleGrid>
      <Text size="xs" c="dimmed">
        {dotted(
          caption,
          total.unpriced_calls > 0 && `${count(total.unpriced_calls, "call")} with no known price`,
          total.estimated_calls > 0 && `${count(total.estimated_calls, "call")} estimated`,
        )}
      </Text>
      <div className="usage-chart" role="img" aria-label={caption}>
        {daysOf(report).map((day) => {
          const row = byDay.get(day);
          return (
            <div key={day} title={dotted(day, row && costOf(row), count(row?.calls ?? 0, "call"))}>
              <span style={{ height: percentOf(row ? measure.of(row) : 0, most) }} />
            </div>
          );
        })}
      </div>
      <Group justify="space-between" fz="xs" c="dimmed">
        <span>{from}</span>
        <span>{to}</span>
      </Group>
    </Stack>
  );
}
