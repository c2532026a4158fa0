import { Table, Text } from "@mantine/core";
import { ChartColumn } from "lucide-react";
import type { ReactNode } from "react";
import type { UsageReport } from "../api.ts";
import { inWords } from "../ui/format.ts";
import { Grid } from "../ui/grid.tsx";
import { Empty } from "../ui/states.tsx";
import { costOf, measureFor, percentOf, whole } from "./figures.ts";

const SHOWN_ROWS = 100;

export function Breakdown({ report: { group_by, rows, total } }: { report: UsageReport }): ReactNode {
  if (rows.length === 0)
    return (
      <div className="panel">
        <Empty icon={ChartColumn} title="No model calls in this period" />
      </div>
    );
  const measure = measureFor(total);
  const shown = rows.slice(0, SHOWN_ROWS);
  const most = Math.max(...shown.map(measure.of));
  return (
    <>
      <Grid
        className="usage-table"
        label={`Usage by ${group_by}`}
        headings={[inWords(group_by), "Calls", "Tokens in", "Tokens out", "Cost"]}
      >
        {shown.map((row, index) => (
          <Table.Tr key={index}>
            <Table.Td w="45%">
              {row.name || `No ${group_by}`}
              {row.deleted && " (deleted)"}
              <div className="usage-share" style={{ width: percentOf(measure.of(row), most) }} />
            </Table.Td>
            <Table.Td>{whole(row.calls)}</Table.Td>
            <Table.Td>{whole(row.input_tokens)}</Table.Td>
            <Table.Td>{whole(row.output_tokens)}</Table.Td>
            <Table.Td>{costOf(row)}</Table.Td>
          </Table.Tr>
        ))}
      </Grid>
      {rows.length > SHOWN_ROWS && (
        <Text size="sm" c="dimmed">
          The first {SHOWN_ROWS} of {whole(rows.length)}. The CSV has them all.
        </Text>
      )}
    </>
  );
}
