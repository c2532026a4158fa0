import { Autocomplete, Text, Textarea, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import type { AgentView } from "../../../api.ts";
import { useSecretReferences } from "../../../secrets/lookups.ts";
import { binder } from "../../../ui/bind.ts";
import { ItemList } from "../../../ui/item-list.tsx";
import { isWithin } from "../labels.ts";
import { IssueLine, useIssues } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

type Entry = NonNullable<AgentView["workspace"]["network"]>[number];

/** An entry as it is being typed, which may have blank lines, and headers that have no name yet. */
interface Host {
  host: string;
  headers: { name: string; value: string }[];
  unattended: string;
}

export const NETWORK = "workspace.network";

function toHost(entry: Entry): Host {
  const { host, headers = {}, unattended = [] } = typeof entry === "string" ? { host: entry } : entry;
  return {
    host,
    headers: Object.entries(headers).map(([name, value]) => ({ name, value })),
    unattended: unattended.join("\n"),
  };
}

/** Undefined while nothing has been typed. */
function toEntry(typed: Host): Entry | undefined {
  const host = typed.host.trim();
  const pairs = typed.headers
    .map(({ name, value }) => [name.trim(), value.trim()])
    .filter((pair) => pair.some(Boolean));
  const unattended = typed.unattended.split("\n").flatMap((line) => line.trim() || []);
  if (pairs.length + unattended.length === 0) return host || undefined;
  return {
    host,
    ...(pairs.length > 0 && { headers: Object.fromEntries(pairs) }),
    ...(unattended.length > 0 && { unattended }),
  };
}

const toNetwork = (hosts: Host[]): Entry[] => hosts.flatMap((host) => toEntry(host) ?? []);

function Headers({ headers, onChange }: Pick<Host, "headers"> & { onChange(next: Host["headers"]): void }): ReactNode {
  const references = useSecretReferences();
  const secrets = [...references.map((reference) => `Bearer ${reference}`), ...references];
  return (
    <ItemList noun="header" items={headers} blank={{ name: "", value: "" }} onChange={onChange}>
      {(header, change) => {
        const name = header.name.trim();
        const isReplaced = name && headers.findLast((other) => other.name.trim() === name) !== header;
        return (
          <div className="inputs">
            <TextInput
              label="Header"
              placeholder="Authorization"
              {...binder(header, change)("name")}
              error={isReplaced && "A later header has this name, so this one is not saved."}
            />
            <Autocomplete
              label="Value"
              placeholder={`Bearer \${secret:NAME}`}
              data={secrets}
              limit={20}
              value={header.value}
              onChange={(value) => change({ value })}
            />
          </div>
        );
      }}
    </ItemList>
  );
}

export function Network(): ReactNode {
  const { draft, change } = useEditor();
  const issues = useIssues(NETWORK);
  const [typed, setTyped] = useState<Host[]>([]);
  const listed = (draft.workspace?.network ?? []).map(toHost);
  // The draft wins when something else has changed it, such as going back to a version.
  const hosts = JSON.stringify(toNetwork(typed)) === JSON.stringify(toNetwork(listed)) ? typed : listed;
  const saved = hosts.filter(toEntry);

  function setHosts(next: Host[]): void {
    const network = toNetwork(next);
    setTyped(next);
    change({ workspace: { persistence: "none", ...draft.workspace, network: network.length ? network : undefined } });
  }

  return (
    <>
      <Text size="sm" c="dimmed">
        The sandbox can reach only the hosts listed here. Their headers are added on the way out, so it never sees a
        secret. Only an admin can list a host that is not public. An agent that runs no commands does not use them.
      </Text>
      <ItemList noun="host" items={hosts} blank={{ host: "", headers: [], unattended: "" }} onChange={setHosts}>
        {(host, changeHost) => (
          <>
            <TextInput label="Host" placeholder="pypi.org" inputMode="url" {...binder(host, changeHost)("host")} />
            <Headers headers={host.headers} onChange={(headers) => changeHost({ headers })} />
            {(host.headers.length > 0 || host.unattended) && (
              <Textarea
                label="Writes that need no approval"
                description="One to a line. Any other request that changes something waits for approval."
                placeholder="POST /quotes"
                autosize
                {...binder(host, changeHost)("unattended")}
              />
            )}
            {issues
              .filter(({ field_path }) => isWithin(field_path, `${NETWORK}.${saved.indexOf(host)}`))
              .map((issue) => (
                <IssueLine key={issue.field_path + issue.message} issue={issue} title="Workspace" />
              ))}
          </>
        )}
      </ItemList>
    </>
  );
}
