import { NativeSelect } from "@mantine/core";
import type { ReactNode } from "react";
import type { AgentView } from "../../../api.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";
import { NETWORK, Network } from "./network.tsx";

type Persistence = AgentView["workspace"]["persistence"];

const CHOICES: { value: Persistence; label: string }[] = [
  { value: "none", label: "No shell" },
  { value: "run", label: "A new sandbox for each message" },
  { value: "thread", label: "One sandbox for the conversation" },
];

export function Workspace(): ReactNode {
  const { draft, change } = useEditor();
  return (
    <Section
      title="Workspace"
      description="Lets the agent run commands on its files, in an isolated sandbox."
      field="workspace"
      shows={({ field_path }) => !field_path.startsWith(`${NETWORK}.`)}
    >
      <div className="inputs">
        <NativeSelect
          label="Shell"
          data={CHOICES}
          value={draft.workspace?.persistence ?? "none"}
          onChange={({ target }) =>
            change({ workspace: { ...draft.workspace, persistence: target.value as Persistence } })
          }
        />
      </div>
      <Network />
    </Section>
  );
}
