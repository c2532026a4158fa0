import { Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Descriptor } from "../../../api.ts";
import { CodeBlock } from "../../../markdown/code-block.tsx";
import { asJson } from "../../../ui/format.ts";
import { withKey } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";
import { type Setting, SettingInput } from "./setting-input.tsx";

/** Free text could name a command, a path or a secret, so only numbers, switches and choices get an input. */
function settingsOf(descriptor: Descriptor | undefined): Setting[] {
  const { properties = {} } = (descriptor?.options_schema ?? {}) as { properties?: Record<string, Setting> };
  return Object.entries(properties)
    .map(([name, schema]) => ({ ...schema, name }))
    .filter((setting) => setting.enum || ["number", "integer", "boolean"].includes(setting.type));
}

export function HarnessOptions({ descriptor }: { descriptor?: Descriptor }): ReactNode {
  const {
    draft: { harness },
    change,
  } = useEditor();
  const settings = settingsOf(descriptor);
  const others = Object.entries(harness.options).filter(([key]) => !settings.some(({ name }) => name === key));
  const set = (name: string, value: unknown): void =>
    change({ harness: { ...harness, options: withKey(harness.options, name, value) } });
  return (
    <Section
      title="Harness options"
      description={`These apply to ${descriptor?.display_name ?? harness.id} alone.`}
      field="harness.options"
    >
      <div className="inputs">
        {settings.map((setting) => (
          <div key={setting.name} data-field={`harness.options.${setting.name}`}>
            <SettingInput
              setting={setting}
              value={harness.options[setting.name]}
              onChange={(value) => set(setting.name, value)}
            />
          </div>
        ))}
        {descriptor && settings.length === 0 && <Text size="sm">It has none.</Text>}
      </div>
      {others.length > 0 && (
        <CodeBlock label="Stored options" language="json" code={asJson(Object.fromEntries(others))} />
      )}
    </Section>
  );
}
