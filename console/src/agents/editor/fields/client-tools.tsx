import { Checkbox } from "@mantine/core";
import type { ReactNode } from "react";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

export function ClientTools(): ReactNode {
  const { draft, change } = useEditor();
  return (
    <Section
      title="Tools of a client"
      description="An app that calls this agent may offer tools that it runs itself. The agent reads whatever they return."
      field="client_tools"
    >
      <Checkbox
        label="Take tools from a client"
        checked={draft.client_tools ?? false}
        onChange={({ currentTarget }) => change({ client_tools: currentTarget.checked || null })}
      />
    </Section>
  );
}
