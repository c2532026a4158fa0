import { isCoding } from "@engine/domain/coding.ts";
import { Group, NativeSelect, Textarea, TextInput } from "@mantine/core";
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

function Shell(): ReactNode {
  const { draft, change } = useEditor();
  return (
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
  );
}

function Repository(): ReactNode {
  const { draft, change } = useEditor();
  const workspace = draft.workspace ?? { persistence: "none" };
  const { url = "", ref = "" } = workspace.repository ?? {};
  function setRepository(url: string, ref: string): void {
    change({ workspace: { ...workspace, repository: url || ref ? { url, ref: ref || undefined } : undefined } });
  }
  return (
    <>
      <Group gap="sm">
        <TextInput
          label="Repository"
          flex="3 1 16rem"
          placeholder="https://git.example.com/shop.git"
          value={url}
          onChange={({ target }) => setRepository(target.value.trim(), ref)}
        />
        <TextInput
          label="Branch, tag or commit"
          flex="1 1 10rem"
          placeholder="The default branch"
          value={ref}
          onChange={({ target }) => setRepository(url, target.value.trim())}
        />
      </Group>
      <Textarea
        label="Setup"
        description="Runs after the clone. Later conversations start from its result."
        className="monospace"
        placeholder="npm ci"
        autosize
        value={workspace.setup ?? ""}
        onChange={({ target }) => change({ workspace: { ...workspace, setup: target.value || undefined } })}
      />
    </>
  );
}

export function Workspace(): ReactNode {
  const isCoder = isCoding(useEditor().draft);
  return (
    <Section
      title="Workspace"
      description={
        isCoder
          ? "What each conversation begins with, in an isolated sandbox."
          : "Lets the agent run commands on its files, in an isolated sandbox."
      }
      field="workspace"
      shows={({ field_path }) => !field_path.startsWith(`${NETWORK}.`)}
    >
      {isCoder ? <Repository /> : <Shell />}
      <Network />
    </Section>
  );
}
