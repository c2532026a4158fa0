import { Checkbox } from "@mantine/core";
import type { ReactNode } from "react";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

export function RequiredCases(): ReactNode {
  const { draft, change } = useEditor();
  return (
    <Section
      title="Required cases"
      description="A change is then saved without going live, run on the cases, and promoted."
      field="require_cases"
    >
      <Checkbox
        label="Its cases must pass before a change goes live"
        checked={draft.require_cases ?? false}
        onChange={({ currentTarget }) => change({ require_cases: currentTarget.checked || null })}
      />
    </Section>
  );
}
