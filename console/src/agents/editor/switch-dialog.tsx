// What a change of harness would do to the draft, shown before it is made.
import { applyFixes } from "@engine/agents/validation/fixes.ts";
import { Button, Group, Stack, Title } from "@mantine/core";
import { type ReactNode, useState } from "react";
import type { Descriptor, Issue, Report } from "../../api.ts";
import { Dialog } from "../../ui/form-dialog.tsx";
import { Loaded } from "../../ui/states.tsx";
import { draftOf, type EditedAgent } from "./draft.ts";
import { POLICIES } from "./fields/conversation-policy.tsx";
import { FixesDialog, safeFixes } from "./fixes-dialog.tsx";
import { fieldLabel, issueLabel, issueText, isWithin } from "./labels.ts";
import { useEditor } from "./use-editor.ts";
import { useReport } from "./use-report.ts";
import type { Steps } from "./use-steps.ts";

/** Unlike a blank name, say, which is a fault on any harness. */
const isOfHarness = ({ code }: Issue): boolean => /^harness_|_option$/.test(code);

function modelIn(report: Report | undefined): string {
  const model = report?.resolved_model;
  return model ? `${model.id} (${model.provider})` : "one that is not set up";
}

function Differences({ report, next }: { report: Report; next: EditedAgent }): ReactNode {
  const { draft, stored, validation } = useEditor();
  const blockers = report.errors.filter(isOfHarness);
  // A blank in the agent's model is filled differently on each harness, and some harnesses call a model of their own.
  const [model, nextModel] = [modelIn(validation.latest), modelIn(report)];
  const isModelChanged = model !== nextModel && !blockers.some((issue) => isWithin(issue.field_path, "model"));
  const usedAs = (level: string): string[] =>
    report.capabilities
      .filter(
        (use) =>
          use.required && use.level === level && !blockers.some((issue) => isWithin(issue.field_path, use.field_path)),
      )
      .filter(({ name }) => name !== "model_provider" || !isModelChanged)
      .map(({ field_path }) => fieldLabel(field_path));
  const describe = (issue: Issue): string => `${issueLabel(issue)}: ${issueText(issue)}`;
  const options = ({ harness }: EditedAgent): string[] =>
    Object.entries(harness.options).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  const groups = {
    Incompatible: blockers.map(describe),
    Changed: isModelChanged ? [`Model: from ${model} to ${nextModel}`] : [],
    Warnings: report.warnings.map(describe),
    Kept: ["Name, sharing and instructions", ...usedAs("native")],
    "Kept, emulated by the engine": usedAs("emulated"),
    "Options parked until you switch back, save or leave": options(draft),
    "Options restored": options(next),
    Conversations: stored ? [POLICIES[next.harness.conversation_policy].promise] : [],
  };
  return Object.entries(groups).map(
    ([title, lines]) =>
      lines.length > 0 && (
        <div key={title}>
          <Title order={3}>{title}</Title>
          <ul className="bullets" aria-label={title}>
            {[...new Set(lines)].map((line) => (
              <li key={line}>{line}</li>
            ))}
          </ul>
        </div>
      ),
  );
}

export function SwitchDialog({
  harness,
  steps,
  onClose,
}: {
  harness: Descriptor;
  steps: Steps;
  onClose(): void;
}): ReactNode {
  const { stored, draftOn, switchTo } = useEditor();
  const [next] = useState(draftOn(harness.id));
  const [isFixing, setFixing] = useState(false);
  const { report, error, retry } = useReport(next, stored?._id);
  const fixes = safeFixes(report);
  const blocker = report?.errors.find(isOfHarness);

  function accept(draft: EditedAgent, first?: Issue): void {
    switchTo(draft);
    onClose();
    if (first) steps.reveal(first);
  }

  if (isFixing)
    return (
      <FixesDialog
        draft={next}
        fixes={fixes}
        apply={() => accept(draftOf(applyFixes(next, fixes)))}
        onClose={onClose}
      />
    );
  return (
    <Dialog title={`Switch to ${harness.display_name}?`} size="lg" onClose={onClose}>
      <Stack gap="sm" fz="sm">
        <Loaded query={{ data: report, error, refetch: retry }} compact>
          {(current) => <Differences report={current} next={next} />}
        </Loaded>
        <Group justify="flex-end" gap="xs" mt="xs">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button
            variant={fixes.length > 0 ? "default" : "filled"}
            disabled={!report}
            onClick={() => accept(next, blocker)}
          >
            {blocker ? "Review issues" : "Switch"}
          </Button>
          {fixes.length > 0 && <Button onClick={() => setFixing(true)}>Apply safe fixes</Button>}
        </Group>
      </Stack>
    </Dialog>
  );
}
