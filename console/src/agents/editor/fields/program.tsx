import { Button, Code, Group, TagsInput, Text, Textarea } from "@mantine/core";
import type { ReactNode } from "react";
import { selectionOf, withKey } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

/** In the place of a prompt. */
export function Program(): ReactNode {
  const { draft, change, readOnly } = useEditor();
  const program = draft.program ?? { command: "" };
  const rules = draft.interrupt_on.program ?? {};
  const gated = Object.keys(rules).filter((name) => rules[name]);

  function gate(names: string[]): void {
    const kept = Object.entries(rules).filter(([name, rule]) => !rule || names.includes(name));
    const added = names.filter((name) => !gated.includes(name)).map((name) => [name, true]);
    const next = kept.length + added.length > 0 ? Object.fromEntries([...kept, ...added]) : undefined;
    change({ interrupt_on: withKey(draft.interrupt_on, "program", next) ?? {} });
  }

  return (
    <Section
      title="Program"
      description="It reads the conversation as JSON on standard input, and what it prints is the answer."
      field="program"
    >
      <Text size="sm">
        {program.code
          ? "It has a folder of code, which a save here keeps. To change it"
          : "To give it a folder of code"}
        , use <Code>harness-engine agents apply</Code>.
      </Text>
      <Textarea
        label="Command"
        required
        className="monospace"
        placeholder="python agent.py"
        autosize
        value={program.command}
        onChange={({ target }) => change({ program: { ...program, command: target.value } })}
      />
      <Textarea
        label="Setup"
        description="Runs once for each version of the code, and its result is kept."
        className="monospace"
        placeholder="pip install -r requirements.txt"
        autosize
        value={program.setup ?? ""}
        onChange={({ target }) => change({ program: { ...program, setup: target.value || undefined } })}
      />
      <TagsInput
        label="Its own tools that wait for approval"
        description="By the name that its model sees, or * for all of them."
        value={gated}
        onChange={gate}
      />
      {!readOnly && (
        <Group>
          <Button variant="default" onClick={() => change({ program: null, harness: selectionOf("native") })}>
            Use a prompt instead
          </Button>
        </Group>
      )}
    </Section>
  );
}
