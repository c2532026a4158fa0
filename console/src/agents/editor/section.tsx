// A part of a step. Whether it works, and what is wrong with it, comes from the validation report alone.
import { Button, Group, Text, Title } from "@mantine/core";
import { CircleAlert, TriangleAlert } from "lucide-react";
import { type ReactNode, useId } from "react";
import type { Issue } from "../../api.ts";
import { Status } from "../../ui/status.tsx";
import { issueLabel, issueText, isWithin } from "./labels.ts";
import { useEditor } from "./use-editor.ts";

export function useIssues(field: string): Issue[] {
  const { blockers, warnings } = useEditor();
  return [...blockers, ...warnings].filter(({ field_path }) => isWithin(field_path, field));
}

/** The props of an input that is a field by itself. One that is still blank is not marked wrong: the summary asks for it. */
export function useTextField(field: "name" | "description" | "system_prompt"): object {
  const { draft, change, warnings } = useEditor();
  // A name that is taken only warns on a rename, but belongs on its field all the same.
  const issue = useIssues(field).find((found) => !warnings.includes(found) || found.code === "name_taken");
  return {
    value: draft[field],
    onChange: ({ target }: { target: { value: string } }) => change({ [field]: target.value }),
    error: draft[field] && issue && issueText(issue),
    wrapperProps: { "data-field": field },
  };
}

export function IssueIcon({ isWarning }: { isWarning: boolean }): ReactNode {
  return isWarning ? (
    <TriangleAlert role="img" aria-label="Warning" />
  ) : (
    <CircleAlert role="img" aria-label="Blocker" />
  );
}

export function IssueLine({ issue, title }: { issue: Issue; title: string }): ReactNode {
  const { validation, warnings, fix } = useEditor();
  const remedy = validation.latest?.allowed_fixes.find(({ id }) => id === issue.fix_id);
  const isWarning = warnings.includes(issue);
  const label = issueLabel(issue);
  return (
    <div className="issue" data-warning={isWarning || undefined}>
      <IssueIcon isWarning={isWarning} />
      <Group gap="4px 8px">
        {label !== title && `${label}: `}
        {issueText(issue)}
        {remedy && (
          <Button size="compact-xs" variant="default" disabled={!validation.report} onClick={() => fix([remedy])}>
            {remedy.description}
          </Button>
        )}
      </Group>
    </div>
  );
}

interface Props {
  title: string;
  description?: string;
  /** The part of the agent that it edits. */
  field?: string;
  /** Which of that field's issues it shows, if not all. */
  shows?(issue: Issue): boolean;
  children: ReactNode;
}

export function Section({ title, description, field = "", shows = () => true, children }: Props): ReactNode {
  const { validation, readOnly } = useEditor();
  const id = useId();
  const issues = useIssues(field).filter(shows);
  const use = validation.latest?.capabilities.find(
    ({ name, field_path }) => name !== "model_provider" && isWithin(field_path, field),
  );
  // What is set stays editable, so that it can be taken away.
  const isClosed = use && !use.required && (use.level === "unsupported" || use.level === "unavailable");
  return (
    <fieldset
      className="section"
      data-field={field || undefined}
      tabIndex={-1}
      disabled={readOnly || isClosed}
      aria-labelledby={id}
      aria-describedby={`${id}-why`}
    >
      <div id={`${id}-why`}>
        <Group gap="xs">
          <Title order={2} id={id}>
            {title}
          </Title>
          {use && <Status is={use.level} label={use.level === "emulated" ? "Emulated by the engine" : undefined} />}
        </Group>
        <Text size="sm" c="dimmed">
          {isClosed ? `Not on this harness. ${use.message}` : description}
        </Text>
      </div>
      {issues.map((issue) => (
        <IssueLine key={issue.field_path + issue.message} issue={issue} title={title} />
      ))}
      {children}
    </fieldset>
  );
}
