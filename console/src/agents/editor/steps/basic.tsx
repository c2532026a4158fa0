import { Checkbox, Group, NativeSelect, Switch, Textarea, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { AccessFields } from "../../../ui/access-fields.tsx";
import { AgentAvatar, THEMES } from "../../../ui/agent-avatar.tsx";
import { inWords } from "../../../ui/format.ts";
import { withKey } from "../draft.ts";
import { HarnessCards } from "../fields/harness-cards.tsx";
import { ModelPicker } from "../fields/model-picker.tsx";
import { IssueLine, Section, useIssues, useTextField } from "../section.tsx";
import { useEditor } from "../use-editor.ts";
import type { Steps } from "../use-steps.ts";

export function BasicStep({ steps }: { steps: Steps }): ReactNode {
  const { draft, stored, change, isGivenAway, confirmed, confirm } = useEditor();
  const theme = String(draft.ui?.gradient_theme ?? "");
  const themes = [...new Set(["", ...THEMES.keys(), theme])].map((value) => ({
    value,
    label: inWords(value) || "Automatic",
  }));
  const accessIssues = [...useIssues("visibility"), ...useIssues("shared_with_teams")];
  const team = draft.owner_team_slug ?? undefined;
  return (
    <>
      <Section title="Identity">
        <Group align="flex-start" gap="sm">
          <TextInput label="Name" required flex="1 1 14rem" {...useTextField("name")} />
          <NativeSelect
            label="Theme"
            w={170}
            leftSection={<AgentAvatar agent={{ id: stored?._id ?? "", name: draft.name, ui: draft.ui }} size={20} />}
            leftSectionPointerEvents="none"
            data={themes}
            value={theme}
            onChange={({ target }) => change({ ui: withKey(draft.ui, "gradient_theme", target.value || undefined) })}
          />
        </Group>
        <Textarea
          label="Description"
          placeholder="What people can ask it for"
          autosize
          maxRows={6}
          {...useTextField("description")}
        />
        <Switch
          label="Enabled"
          checked={draft.enabled}
          onChange={({ target }) => change({ enabled: target.checked })}
        />
      </Section>
      <Section
        title="Access"
        description="The owner team can change the agent. Teams that it is shared with can chat with it."
      >
        {accessIssues.map((issue) => (
          <IssueLine key={issue.field_path} issue={issue} title="Access" />
        ))}
        <div data-field="visibility">
          <AccessFields shareable value={draft} onChange={change} />
        </div>
        {isGivenAway && (
          <div data-field="owner_team_slug">
            <Checkbox
              label={`Hand it to ${team}, though I am not in that team.`}
              checked={confirmed.team === team}
              onChange={({ target }) => confirm({ team: target.checked ? team : undefined })}
            />
          </div>
        )}
      </Section>
      <HarnessCards steps={steps} />
      <ModelPicker />
    </>
  );
}
