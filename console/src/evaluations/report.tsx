import { describeRate } from "@engine/domain/evaluation-words.ts";
import { Table } from "@mantine/core";
import type { ReactNode } from "react";
import type { Evaluation } from "../api.ts";
import { cost, dotted, duration, tokens } from "../ui/format.ts";
import { Grid } from "../ui/grid.tsx";

export function Report({ variants }: Pick<Evaluation, "variants">): ReactNode {
  const headings = ["Variant", "Pass rate (95%)", "Passed", "Failed", "Errors", "Cost", "Tokens", "Median time"];
  return (
    <Grid label="Variants" headings={headings}>
      {variants.map((variant, at) => (
        <Table.Tr key={at}>
          <Table.Td>
            <b>{variant.label}</b>
            <div>{dotted(variant.harness_id, variant.model.id)}</div>
          </Table.Td>
          <Table.Td>{describeRate(variant)}</Table.Td>
          <Table.Td>{variant.passed}</Table.Td>
          <Table.Td>{variant.failed}</Table.Td>
          <Table.Td>{variant.errors}</Table.Td>
          <Table.Td>{cost(variant.usage)}</Table.Td>
          <Table.Td>{tokens(variant.usage)}</Table.Td>
          <Table.Td>{variant.median_ms !== null && duration(variant.median_ms)}</Table.Td>
        </Table.Tr>
      ))}
    </Grid>
  );
}
