import { applyFixes } from "@engine/agents/validation/fixes.ts";
import { Alert } from "@mantine/core";
import type { ReactNode } from "react";
import type { Fix, Report } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { count } from "../../ui/format.ts";
import { draftOf, type EditedAgent } from "./draft.ts";
import { fieldLabel } from "./labels.ts";
import { useEditor } from "./use-editor.ts";
import { pinnedLosses, useReport } from "./use-report.ts";

/** The fixes that remove blockers. What only causes a warning is left to the user. */
export function safeFixes(report: Report | undefined): Fix[] {
  return report?.allowed_fixes.filter(({ id }) => report.errors.some(({ fix_id }) => fix_id === id)) ?? [];
}

interface Props {
  /** What the fixes are for. */
  draft: EditedAgent;
  fixes: Fix[];
  apply(): void;
  onClose(): void;
}

export function FixesDialog({ draft, fixes, apply, onClose }: Props): ReactNode {
  const { stored } = useEditor();
  const outcome = useReport(draftOf(applyFixes(draft, fixes)), stored?._id, stored !== undefined);
  const losses = pinnedLosses(outcome.report);
  return (
    <FormDialog
      title="Apply safe fixes?"
      action={`Make ${count(fixes.length, "change")}`}
      submit={apply}
      onClose={onClose}
    >
      Only the draft changes. Nothing is stored until you save.
      <ul className="bullets">
        {fixes.map(({ id, field_path, description }) => (
          <li key={id}>
            <strong>{fieldLabel(field_path)}:</strong> {description}
          </li>
        ))}
      </ul>
      {losses && (
        <Alert color="yellow" p="sm">
          {losses.message}
        </Alert>
      )}
    </FormDialog>
  );
}
