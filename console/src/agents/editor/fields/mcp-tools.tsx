import { Anchor, Checkbox, Stack, Switch, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { useProbe } from "../../../admin/probe.ts";
import { api } from "../../../api.ts";
import { Fold } from "../../../ui/fold.tsx";
import { count } from "../../../ui/format.ts";
import { SearchInput } from "../../../ui/search-input.tsx";
import { Loaded, Loading, Problem } from "../../../ui/states.tsx";
import { useSearch } from "../../../ui/use-search.ts";
import { withKey } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

type Grant = boolean | string[] | undefined;
const SHOWN = 20;

/** An empty list would grant every tool, so unticking the last one takes the server away. */
function ToolChoice({ id, only, grant }: { id: string; only?: string[]; grant(tools: Grant): void }): ReactNode {
  const probe = useProbe(id);
  const descriptions = new Map(probe.data?.map(({ name, description }) => [name, description]));
  const names = [...new Set([...descriptions.keys(), ...(only ?? [])])];
  const ticked = only ?? names;
  const set = (tools: string[]): void => grant(tools.length > 0 ? tools : undefined);
  return (
    <Stack gap="xs">
      {probe.isPending && <Loading rows={1} height={24} />}
      <Problem error={probe.error} retry={probe.refetch} />
      <Checkbox
        label="Every tool, also those that the server adds later"
        checked={!only}
        disabled={names.length === 0}
        onChange={({ target }) => (target.checked ? grant(true) : set(names))}
      />
      {names.map((name) => (
        <Checkbox
          key={name}
          label={name}
          description={descriptions.get(name)?.slice(0, 200)}
          checked={ticked.includes(name)}
          onChange={({ target }) => set(target.checked ? [...ticked, name] : ticked.filter((other) => other !== name))}
        />
      ))}
    </Stack>
  );
}

function Server({ id, name, description }: { id: string; name: string; description?: string }): ReactNode {
  const {
    draft: { allowed_tools },
    change,
  } = useEditor();
  const granted = allowed_tools[id];
  const only = Array.isArray(granted) && granted.length > 0 ? granted : undefined;
  const grant = (tools: Grant): void => change({ allowed_tools: withKey(allowed_tools, id, tools) });
  return (
    <li data-field={`allowed_tools.${id}`}>
      <Switch
        label={name}
        description={description}
        checked={Boolean(granted)}
        onChange={({ target }) => grant(target.checked || undefined)}
      />
      {granted && (
        <Fold summary={only ? count(only.length, "tool") : "All of its tools"}>
          <ToolChoice id={id} only={only} grant={grant} />
        </Fold>
      )}
    </li>
  );
}

export function McpTools(): ReactNode {
  const { draft } = useEditor();
  const search = useSearch(["servers", "choices"], (text) => api.mcpServers.list({ search: text, page_size: SHOWN }));
  const { data } = search.query;
  const listed = (data?.items ?? []).map(({ _id: id, name, description }) => ({ id, name, description }));
  const unlisted = Object.keys(draft.allowed_tools).filter((id) => !listed.some((server) => server.id === id));
  const servers = [...unlisted.map((id) => ({ id, name: id })), ...listed];
  return (
    <Section title="MCP tools" description="A whole server, or some of its tools." field="allowed_tools">
      {(data?.has_more || search.text) && <SearchInput label="Search MCP servers" search={search} />}
      {servers.length > 0 && (
        <ul className="panel rows">
          {servers.map((server) => (
            <Server key={server.id} {...server} />
          ))}
        </ul>
      )}
      <Loaded query={search.query} compact>
        {({ total }) =>
          total === 0 && (
            <Text size="sm" c="dimmed">
              No server found.{" "}
              <Anchor href={`${import.meta.env.BASE_URL}servers`} target="_blank">
                Add one in a new tab
              </Anchor>
              .
            </Text>
          )
        }
      </Loaded>
    </Section>
  );
}
