import { Table } from "@mantine/core";
import type { ReactNode } from "react";

interface Props {
  label: string;
  headings: string[];
  className?: string;
  children: ReactNode;
}

/** A table that scrolls sideways on a narrow screen, also by keyboard. */
export function Grid({ label, headings, className, children }: Props): ReactNode {
  return (
    <div className="panel">
      <Table.ScrollContainer minWidth={480} type="native" tabIndex={0} role="region" aria-label={label}>
        <Table className={className} horizontalSpacing="md">
          <Table.Thead>
            <Table.Tr>
              {headings.map((heading, at) => (
                <Table.Th key={at}>{heading}</Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>{children}</Table.Tbody>
        </Table>
      </Table.ScrollContainer>
    </div>
  );
}
