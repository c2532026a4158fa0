import { Select, Text, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { type AvailableSubagents, api } from "../../../api.ts";
import { binder } from "../../../ui/bind.ts";
import { ItemList } from "../../../ui/item-list.tsx";
import { Problem } from "../../../ui/states.tsx";
import { useSearch } from "../../../ui/use-search.ts";
import { withTool } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

function AddSubagent(): ReactNode {
  const { draft, stored, change } = useEditor();
  const { subagents } = draft;
  const search = useSearch(["agents", "subagents", stored?._id], (text) =>
    api.request<AvailableSubagents>("GET", "/api/dynamic-agents/available-subagents", {
      query: { id: stored?._id, search: text, limit: 25 },
    }),
  );
  const offered =
    search.query.data?.agents.filter(({ id }) => !subagents.some(({ agent_id }) => agent_id === id)) ?? [];

  function add(agent_id: string): void {
    const { name = agent_id, description = "" } = offered.find(({ id }) => id === agent_id) ?? {};
    change({ subagents: [...subagents, { agent_id, name, description }], ...withTool(draft, "task") });
  }

  return (
    <>
      <Problem error={search.query.error} retry={search.query.refetch} />
      <Select
        aria-label="Add a subagent"
        placeholder="Add a subagent"
        maw={320}
        searchable
        nothingFoundMessage="No other agent found"
        value={null}
        data={offered.map(({ id, name }) => ({ value: id, label: name }))}
        onSearchChange={search.setText}
        onOptionSubmit={add}
      />
    </>
  );
}

export function Subagents(): ReactNode {
  const { draft, readOnly, change } = useEditor();
  return (
    <Section
      title="Subagents"
      description="Other agents that this one can hand work to. Adding one turns on the tool task."
      field="subagents"
    >
      {draft.subagents.length > 0 && (
        <ItemList noun="subagent" items={draft.subagents} onChange={(subagents) => change({ subagents })}>
          {(subagent, changeOne) => (
            <>
              <Text size="sm" fw={600}>
                {subagent.agent_id}
              </Text>
              <div className="inputs">
                <TextInput
                  label="Name"
                  description="What the instructions may call it"
                  {...binder(subagent, changeOne)("name")}
                />
                <TextInput
                  label="When to use it"
                  description="The model chooses by this"
                  {...binder(subagent, changeOne)("description")}
                />
              </div>
            </>
          )}
        </ItemList>
      )}
      {!readOnly && <AddSubagent />}
    </Section>
  );
}
