import { Checkbox, Group } from "@mantine/core";
import type { ReactNode } from "react";
import type { EditedAgent } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

type Overridable = NonNullable<EditedAgent["overridable"]>[number];

const LABELS: Record<Overridable, string> = {
  system_prompt: "System prompt",
  model: "Model",
  allowed_tools: "MCP tools",
  builtin_tools: "Built-in tools",
  interrupt_on: "Approvals",
  subagents: "Subagents",
  skills: "Skills",
  features: "Middleware",
  backend: "Backend",
};

export const OVERRIDABLE = Object.keys(LABELS) as Overridable[];

export function Overrides(): ReactNode {
  const { draft, change } = useEditor();

  function allow(names: string[]): void {
    const allowed = OVERRIDABLE.filter((name) => names.includes(name));
    change({ overridable: allowed.length === OVERRIDABLE.length ? null : allowed });
  }

  return (
    <Section
      title="Overrides"
      description="What an API request may change for one turn, with config_override. It can never weaken a guard."
      field="overridable"
    >
      <Checkbox.Group aria-label="May be overridden" value={draft.overridable ?? OVERRIDABLE} onChange={allow}>
        <Group gap="sm">
          {OVERRIDABLE.map((name) => (
            <Checkbox key={name} value={name} label={LABELS[name]} />
          ))}
        </Group>
      </Checkbox.Group>
    </Section>
  );
}
