import type { ReactNode } from "react";
import { withKey } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";
import { SettingInput } from "./setting-input.tsx";

const SETTINGS = [
  { name: "max_run_seconds", label: "Seconds", minimum: 1 },
  { name: "max_tool_calls", label: "Tool calls", minimum: 0 },
  { name: "max_run_tokens", label: "Tokens", minimum: 1 },
] as const;

export function Limits(): ReactNode {
  const { draft, change } = useEditor();

  function set(name: string, value: unknown): void {
    const limits = withKey<unknown>(draft.limits, name, value);
    change({ limits: Object.keys(limits).length > 0 ? limits : null });
  }

  return (
    <Section title="Limits" description="The most that one run may use, with its subagents." field="limits">
      <div className="inputs">
        {SETTINGS.map((setting) => (
          <SettingInput
            key={setting.name}
            setting={{ ...setting, type: "integer" }}
            value={draft.limits?.[setting.name]}
            onChange={(value) => set(setting.name, value)}
          />
        ))}
      </div>
    </Section>
  );
}
