import type { Approvers } from "@engine/domain/approvers.ts";
import { Checkbox, NumberInput, TagsInput } from "@mantine/core";
import type { ReactNode } from "react";

interface Props {
  value: Approvers | null | undefined;
  /** Undefined once nothing is set. */
  onChange(value: Approvers | undefined): void;
}

/** Who decides on the calls of an agent, or of an MCP server. */
export function ApproverInputs({ value, onChange }: Props): ReactNode {
  function change(fields: Approvers): void {
    const set = Object.entries({ ...value, ...fields }).filter(([, given]) => given !== undefined);
    onChange(set.length > 0 ? Object.fromEntries(set) : undefined);
  }
  const list = (field: "teams" | "users") => ({
    value: value?.[field] ?? [],
    onChange: (names: string[]) => change({ [field]: names.length > 0 ? names : undefined }),
  });
  return (
    <>
      <TagsInput label="Teams that approve" description="Press Enter after each slug." {...list("teams")} />
      <TagsInput label="Users who approve" description="Press Enter after each email." {...list("users")} />
      <NumberInput
        label="Seconds until an approval expires"
        description="Its calls are then rejected."
        placeholder="Never"
        min={1}
        allowDecimal={false}
        allowNegative={false}
        hideControls
        value={value?.expires_seconds ?? ""}
        onChange={(seconds) => change({ expires_seconds: seconds === "" ? undefined : Number(seconds) })}
      />
      <Checkbox
        label="The requester may approve their own calls"
        checked={value?.self !== false}
        onChange={({ target }) => change({ self: target.checked ? undefined : false })}
      />
    </>
  );
}
