import type { ReactNode } from "react";
import { ApproverInputs } from "../../../ui/approver-inputs.tsx";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

export function Approvers(): ReactNode {
  const { draft, change } = useEditor();
  return (
    <Section
      title="Approvers"
      description="Who decides on the calls that wait. They see the turn that asks, and need no access to the agent."
      field="approvers"
    >
      <ApproverInputs value={draft.approvers} onChange={(approvers) => change({ approvers: approvers ?? null })} />
    </Section>
  );
}
