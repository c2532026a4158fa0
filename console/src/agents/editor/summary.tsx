// Everything that stands between the draft and a save, each with a link to its field.

import { Anchor, Button, Group, Loader, Stack, Text } from "@mantine/core";
import { CircleAlert, CircleCheck, Lock } from "lucide-react";
import { type ReactNode, type Ref, useState } from "react";
import { hasCode, type Issue } from "../../api.ts";
import { count, dotted } from "../../ui/format.ts";
import { Problem } from "../../ui/states.tsx";
import { FixesDialog, safeFixes } from "./fixes-dialog.tsx";
import { issueLabel, issueText, STEP_LABELS } from "./labels.ts";
import { IssueIcon } from "./section.tsx";
import { type Editor, useEditor } from "./use-editor.ts";
import type { Steps } from "./use-steps.ts";

function verdict({ readOnly, validation, blockers, warnings, stored, isDirty, saving }: Editor): [ReactNode, string] {
  if (readOnly) return [<Lock key="icon" />, "You can read this agent, but not change it"];
  if (validation.error) return [<CircleAlert key="icon" />, "Saving has to wait"];
  if (!validation.report) return [<Loader key="icon" size={16} />, "Checking…"];
  const warned = warnings.length > 0 && count(warnings.length, "warning");
  if (blockers.length > 0)
    return [<CircleAlert key="icon" />, dotted(`${count(blockers.length, "thing")} to fix before saving`, warned)];
  if (saving.error) return [<CircleAlert key="icon" />, "Not saved"];
  return [
    <CircleCheck key="icon" />,
    dotted(stored && !isDirty ? `Saved as version ${stored.version}` : "Ready to save", warned),
  ];
}

export function Summary({ ref, steps }: { ref: Ref<HTMLElement>; steps: Steps }): ReactNode {
  const editor = useEditor();
  const { validation, blockers, warnings, saving } = editor;
  const [isFixing, setFixing] = useState(false);
  const [icon, words] = verdict(editor);
  const fixes = safeFixes(validation.report);

  const item = (issue: Issue): ReactNode => (
    <li key={issue.field_path + issue.message} className="issue" data-warning={warnings.includes(issue) || undefined}>
      <IssueIcon isWarning={warnings.includes(issue)} />
      <div>
        <Anchor component="button" type="button" ta="left" onClick={() => steps.reveal(issue)}>
          {STEP_LABELS[issue.step_id]}: {issueLabel(issue)}
        </Anchor>
        <Text inherit>{issueText(issue)}</Text>
      </div>
    </li>
  );

  return (
    <Stack
      component="section"
      ref={ref as Ref<HTMLDivElement>}
      className="panel summary"
      aria-label="Summary"
      tabIndex={-1}
      gap="sm"
      p="sm"
    >
      <Group id="save-status" role="status" gap="xs" wrap="nowrap" fz="sm" fw={600}>
        {icon}
        {words}
      </Group>
      <Problem error={validation.error} title="The draft cannot be checked" retry={validation.retry} />
      {!hasCode(saving.error, "REVISION_CONFLICT") && blockers.length === 0 && (
        <Problem error={saving.error} title="Your draft is still here" />
      )}
      {blockers.length + warnings.length > 0 && <ul className="issues">{[...blockers, ...warnings].map(item)}</ul>}
      {fixes.length > 0 && (
        <Button variant="light" size="xs" onClick={() => setFixing(true)}>
          Apply safe fixes
        </Button>
      )}
      {isFixing && (
        <FixesDialog
          draft={editor.draft}
          fixes={fixes}
          apply={() => editor.fix(fixes)}
          onClose={() => setFixing(false)}
        />
      )}
    </Stack>
  );
}
