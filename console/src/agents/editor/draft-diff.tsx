import { Text, Title } from "@mantine/core";
import { diffLines } from "diff";
import { memo } from "react";
import { asText } from "../../ui/format.ts";
import { changedFields, type EditedAgent } from "./draft.ts";
import { fieldLabel } from "./labels.ts";

/** Past this many differing lines, the old text is shown whole and then the new. */
const MOST_EDITS = 500;

function linesOf(value: unknown): string {
  if (value == null || value === "") return "";
  return `${asText(value)}\n`;
}

export const DraftDiff = memo(({ before, after }: { before: EditedAgent; after: EditedAgent }) => {
  const fields = changedFields(before, after);
  if (fields.length === 0)
    return (
      <Text size="sm" c="dimmed">
        No field differs.
      </Text>
    );
  return fields.map((name) => {
    const [old, now] = [linesOf(before[name]), linesOf(after[name])];
    const pieces = diffLines(old, now, { maxEditLength: MOST_EDITS }) ?? [
      { value: old, removed: true, added: false },
      { value: now, removed: false, added: true },
    ];
    return (
      <div key={name}>
        <Title order={3} mb={4}>
          {fieldLabel(name)}
        </Title>
        <div className="panel diff">
          {[...pieces.entries()].map(([at, { value, added, removed }]) => {
            const Piece = added ? "ins" : removed ? "del" : "div";
            return <Piece key={at}>{value}</Piece>;
          })}
        </div>
      </div>
    );
  });
});
