import type { ReactNode } from "react";
import type { Fix, Report } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { count } from "../../ui/format.ts";
import { fieldLabel } from "./labels.ts";

/** The fixes that remove blockers. What only causes a warning is left to the user. */
export function safeFixes(report: Report | undefined): Fix[] {
  return report?.allowed_fixes.filter(({ id }) => report.errors.some(({ fix_id }) => fix_id === id)) ?? [];
}

export function FixesDialog({ fixes, apply, onClose }: { fixes: Fix[]; apply(): void; onClose(): void }): ReactNode {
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
    </FormDialog>
  );
}
