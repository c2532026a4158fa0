import { isCoding } from "@engine/domain/coding.ts";
import { Button, Group, Textarea } from "@mantine/core";
import { Sparkles } from "lucide-react";
import { lazy, type ReactNode, Suspense } from "react";
import { api, type SuggestedText } from "../../../api.ts";
import { FailedRuns } from "../../../runs/failed-runs.tsx";
import { Fold } from "../../../ui/fold.tsx";
import { Problem } from "../../../ui/states.tsx";
import { useAction } from "../../../ui/use-action.ts";
import { useDraft } from "../../../ui/use-draft.ts";
import { DraftDiff } from "../draft-diff.tsx";
import { OutputSchema } from "../fields/output-schema.tsx";
import { Program } from "../fields/program.tsx";
import { issueLabel } from "../labels.ts";
import { IssueLine, Section, useIssues, useTextField } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

const Markdown = lazy(async () => ({ default: (await import("../../../markdown/markdown.tsx")).Markdown }));

const BRIEF =
  "You write system prompts for AI agents. Reply with the new prompt alone, in Markdown. Keep any {{ template }} tags.";

function Suggestion(): ReactNode {
  const { draft, stored, change } = useEditor();
  const { value: wish, set: setWish, discard } = useDraft(`suggestion for ${stored?._id}`, "");
  const { mutate, reset, data, error, isPending } = useAction({
    async mutationFn() {
      const { name, description, system_prompt, model } = draft;
      const user_message = `Agent: ${name}\nPurpose: ${description}\nRequest: ${wish || "Improve it."}\n\nCurrent prompt:\n${system_prompt}`;
      const body = { system_prompt: BRIEF, user_message, model };
      return (await api.request<SuggestedText>("POST", "/api/v1/assistant/suggest", { body })).content;
    },
  });

  function accept(system_prompt: string): void {
    change({ system_prompt });
    reset();
    discard();
  }

  return (
    <Section
      title="Ask for a suggestion"
      description="The agent's model writes one. Your prompt changes only if you accept it."
    >
      <Group gap="xs" align="flex-start">
        <Textarea
          aria-label="What to change"
          placeholder="Such as: make it ask before it changes anything"
          autosize
          flex="1 1 14rem"
          value={wish}
          onChange={({ target }) => setWish(target.value)}
        />
        <Button variant="default" leftSection={<Sparkles />} loading={isPending} onClick={() => mutate()}>
          Suggest
        </Button>
      </Group>
      <Problem error={error} />
      {data !== undefined && (
        <>
          <DraftDiff before={draft} after={{ ...draft, system_prompt: data }} />
          <Group gap="xs">
            <Button size="xs" onClick={() => accept(data)}>
              Accept
            </Button>
            <Button size="xs" variant="default" onClick={reset}>
              Discard
            </Button>
          </Group>
        </>
      )}
    </Section>
  );
}

function ProgramFailures(): ReactNode {
  const { stored, readOnly } = useEditor();
  if (!stored || readOnly) return null;
  return (
    <Section title="Failed runs" description="The latest, of any user, with what the program logged.">
      <FailedRuns agentId={stored._id} />
    </Section>
  );
}

export function InstructionsStep(): ReactNode {
  const { draft, readOnly, warnings } = useEditor();
  // The input shows a blocker, but has no place for its fix.
  const issues = useIssues("system_prompt").filter((issue) => warnings.includes(issue) || issue.fix_id);
  if (draft.harness.id === "program") {
    return (
      <>
        <Program />
        <OutputSchema />
        <ProgramFailures />
      </>
    );
  }
  return (
    <>
      <Section
        title="Instructions"
        description="Markdown, with Jinja for templates. They stay the same on every harness."
      >
        <Textarea
          label="System prompt"
          required={!isCoding(draft)}
          description={isCoding(draft) && "Optional. It is added to the program's own prompt."}
          className="monospace"
          placeholder="You are…"
          autosize
          minRows={10}
          maxRows={28}
          {...useTextField("system_prompt")}
        />
        {issues.map((issue) => (
          <IssueLine key={issue.message} issue={issue} title={issueLabel(issue)} />
        ))}
      </Section>
      <div className="panel">
        <Fold summary="Preview">
          <Suspense>
            <Markdown text={draft.system_prompt || "*Nothing to show yet.*"} />
          </Suspense>
        </Fold>
      </div>
      {!readOnly && <Suggestion />}
      <OutputSchema />
    </>
  );
}
