import { Autocomplete, Checkbox, Group, NativeSelect, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import type { AgentFields } from "../../../api.ts";
import { useSecretValues } from "../../../secrets/lookups.ts";
import { ItemList } from "../../../ui/item-list.tsx";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

type Target = NonNullable<AgentFields["notify"]>[number];

const EVENTS = { paused: "Waits", completed: "Finishes", failed: "Fails", cancelled: "Is cancelled" };
const FORMATS = [
  { value: "slack", label: "Slack" },
  { value: "teams", label: "Microsoft Teams" },
  { value: "standard", label: "Standard Webhooks" },
];
const BLANK: Target = { on: ["paused", "failed"], url: "", format: "slack" };
const SECRET = `\${secret:NAME}`;

function TargetInputs({ target, change }: { target: Target; change(fields: Partial<Target>): void }): ReactNode {
  const secrets = useSecretValues().filter((value) => value.startsWith("$"));
  return (
    <>
      <div className="inputs">
        <Autocomplete
          label="URL"
          placeholder={SECRET}
          data={secrets}
          limit={20}
          value={target.url}
          onChange={(url) => change({ url })}
        />
        <NativeSelect
          label="Format"
          data={FORMATS}
          value={target.format}
          onChange={({ target: { value } }) => change({ format: value as Target["format"], secret: undefined })}
        />
      </div>
      {target.format === "standard" && (
        <Autocomplete
          label="Signing secret"
          placeholder={SECRET}
          data={secrets}
          limit={20}
          value={target.secret ?? ""}
          onChange={(secret) => change({ secret: secret || undefined })}
        />
      )}
      {(target.url.startsWith("$") || target.host) && (
        <TextInput
          label="Only to this host"
          description="Optional. If the URL's host is private, an admin must name it here."
          value={target.host ?? ""}
          onChange={({ target: { value } }) => change({ host: value || undefined })}
        />
      )}
      <Checkbox.Group label="When a run" value={target.on} onChange={(on) => change({ on: on as Target["on"] })}>
        <Group mt={4}>
          {Object.entries(EVENTS).map(([value, label]) => (
            <Checkbox key={value} value={value} label={label} />
          ))}
        </Group>
      </Checkbox.Group>
    </>
  );
}

export function Notify(): ReactNode {
  const { draft, change } = useEditor();
  return (
    <Section
      title="Notifications"
      description="Where news of every user's runs is posted, with the calls or the answer."
      field="notify"
    >
      <ItemList
        noun="notification"
        items={draft.notify ?? []}
        blank={BLANK}
        onChange={(notify) => change({ notify: notify.length > 0 ? notify : null })}
      >
        {(target, changeTarget) => <TargetInputs target={target} change={changeTarget} />}
      </ItemList>
    </Section>
  );
}
