import { StageButton } from "./stage-button.tsx";
import { TryDialog } from "./try-dialog.tsx";
import "./editor.css";
import { Badge, Button, Group, Tabs } from "@mantine/core";
import { FlaskConical, History, MessageSquare } from "lucide-react";
import { type ComponentType, type ReactNode, useRef, useState } from "react";
import { Link } from "react-router";
import { useMe } from "../../shell/session.tsx";
import { DraftNotice } from "../../ui/draft-notice.tsx";
import { count, dotted } from "../../ui/format.ts";
import { Page } from "../../ui/page.tsx";
import { casesPath, newChatPath, releasesPath } from "../../ui/paths.ts";
import { STEP_IDS, STEP_LABELS, type StepId } from "./labels.ts";
import { LeaveGuard } from "./leave-guard.tsx";
import { SaveButton } from "./save-button.tsx";
import { AdvancedStep } from "./steps/advanced.tsx";
import { BasicStep } from "./steps/basic.tsx";
import { InstructionsStep } from "./steps/instructions.tsx";
import { SkillsStep } from "./steps/skills.tsx";
import { ToolsStep } from "./steps/tools.tsx";
import { Summary } from "./summary.tsx";
import type { Opening } from "./use-edit.ts";
import { EditorContext, useEditorState } from "./use-editor.ts";
import { type Steps, useSteps } from "./use-steps.ts";
import { VersionsDialog } from "./versions.tsx";

const PANELS: Record<StepId, ComponentType<{ steps: Steps }>> = {
  basic: BasicStep,
  instructions: InstructionsStep,
  tools: ToolsStep,
  skills: SkillsStep,
  advanced: AdvancedStep,
};

export function Wizard({ opening }: { opening: Opening }): ReactNode {
  const { agent: opened } = opening;
  const { read_only } = useMe();
  const readOnly = opened ? !opened.permissions.can_write || opened.config_driven : read_only;
  const editor = useEditorState(opening, readOnly);
  const steps = useSteps(editor.checkNow);
  const [showsVersions, setShowsVersions] = useState(false);
  const [isTrying, setTrying] = useState(false);
  const summary = useRef<HTMLElement>(null);
  const panel = useRef<HTMLDivElement>(null);

  const { stored, blockers } = editor;
  const blockersOf = (step: StepId): number => blockers.filter(({ step_id }) => step_id === step).length;
  const at = STEP_IDS.indexOf(steps.step);
  const Panel = PANELS[steps.step];

  function turn(by: 1 | -1): void {
    const isBlocked = by > 0 && editor.validation.report && blockersOf(steps.step) > 0;
    if (isBlocked) {
      summary.current?.focus();
      return;
    }
    steps.open(STEP_IDS[at + by] as StepId);
    panel.current?.focus();
    panel.current?.closest("main")?.scrollTo(0, 0);
  }

  const actions = stored && (
    <>
      {/* Where CAIPE owns the grants, no agent says who may edit it, so the request decides. */}
      {(stored.permissions.can_write || read_only) && (
        <Button variant="default" leftSection={<History />} onClick={() => setShowsVersions(true)}>
          Versions
        </Button>
      )}
      {!readOnly && (
        <Button variant="default" leftSection={<FlaskConical />} onClick={() => setTrying(true)}>
          Try the draft
        </Button>
      )}
      {stored.permissions.can_write && (
        <>
          <Button variant="default" component={Link} to={casesPath(stored._id)}>
            Cases
          </Button>
          <Button variant="default" component={Link} to={releasesPath(stored._id)}>
            Releases
          </Button>
        </>
      )}
      <Button variant="default" leftSection={<MessageSquare />} component={Link} to={newChatPath(stored._id)}>
        Chat
      </Button>
    </>
  );
  const description = stored
    ? dotted(stored._id, `version ${stored.version}`, readOnly && "read only")
    : "It needs a name and instructions. The rest can wait.";

  return (
    <EditorContext value={editor}>
      <Page title={stored ? (stored.name ?? stored._id) : "New agent"} description={description} actions={actions}>
        <DraftNotice draft={editor.kept} />
        <Tabs className="wizard" value={steps.step} onChange={(step) => steps.open(step as StepId)}>
          <Tabs.List aria-label="Steps">
            {STEP_IDS.map((id, index) => (
              <Tabs.Tab
                key={id}
                value={id}
                rightSection={
                  blockersOf(id) > 0 && (
                    <Badge color="red" size="sm" role="img" aria-label={count(blockersOf(id), "blocker")}>
                      {blockersOf(id)}
                    </Badge>
                  )
                }
              >
                {index + 1}. <span className="step-label">{STEP_LABELS[id]}</span>
              </Tabs.Tab>
            ))}
          </Tabs.List>
          <Tabs.Panel ref={panel} value={steps.step} tabIndex={-1} className="wizard-step">
            <Panel steps={steps} />
          </Tabs.Panel>
          <div className="wizard-side">
            {/* The summary changes height as the draft is checked. Above the buttons, it would move Save from under a click. */}
            <Group gap="xs">
              <Button variant="default" disabled={at === 0} onClick={() => turn(-1)}>
                Back
              </Button>
              <Button variant="default" disabled={at === STEP_IDS.length - 1} onClick={() => turn(1)}>
                Next
              </Button>
              {!readOnly && <SaveButton onRefused={() => summary.current?.focus()} />}
            </Group>
            <Summary ref={summary} steps={steps} />
            {stored && !readOnly && <StageButton id={stored._id} />}
          </div>
        </Tabs>
      </Page>
      {stored && showsVersions && <VersionsDialog id={stored._id} onClose={() => setShowsVersions(false)} />}
      {stored && isTrying && <TryDialog id={stored._id} onClose={() => setTrying(false)} />}
      <LeaveGuard />
    </EditorContext>
  );
}
