import { Autocomplete, Checkbox, Group, NativeSelect, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import type { AgentFields } from "../api.ts";
import { useSecretValues } from "../secrets/lookups.ts";
import { ItemList } from "./item-list.tsx";

type Target = NonNullable<AgentFields["notify"]>[number];

const EVENTS = { paused: "Waits", completed: "Finishes", failed: "Fails", cancelled: "Is cancelled" };
const FORMATS = [
  { value: "slack", label: "Slack" },
  { value: "teams", label: "Microsoft Teams" },
  { value: "standard", label: "Standard Webhooks" },
];
const SECRET = `\${secret:NAME}`;

interface TargetProps {
  target: Target;
  change(fields: Partial<Target>): void;
  /** For an MCP server, which has no other event to choose. */
  onlyPauses?: boolean;
}

function TargetInputs({ target, change, onlyPauses }: TargetProps): ReactNode {
  const secrets = useSecretValues().filter((value) => value.startsWith("$"));
  return (
    <>
      <div className="inputs">
        <Autocomplete
          label="URL"
          placeholder={SECRET}
          data={secrets}
          limit={20}
          value={target.url}
          onChange={(url) => change({ url })}
        />
        <NativeSelect
          label="Format"
          data={FORMATS}
          value={target.format}
          onChange={({ target: { value } }) => change({ format: value as Target["format"], secret: undefined })}
        />
      </div>
      {target.format === "standard" && (
        <Autocomplete
          label="Signing secret"
          placeholder={SECRET}
          data={secrets}
          limit={20}
          value={target.secret ?? ""}
          onChange={(secret) => change({ secret: secret || undefined })}
        />
      )}
      {(target.url.startsWith("$") || target.host) && (
        <TextInput
          label="Only to this host"
          description="Optional. If the URL's host is private, an admin must name it here."
          value={target.host ?? ""}
          onChange={({ target: { value } }) => change({ host: value || undefined })}
        />
      )}
      {!onlyPauses && (
        <Checkbox.Group label="When a run" value={target.on} onChange={(on) => change({ on: on as Target["on"] })}>
          <Group mt={4}>
            {Object.entries(EVENTS).map(([value, label]) => (
              <Checkbox key={value} value={value} label={label} />
            ))}
          </Group>
        </Checkbox.Group>
      )}
    </>
  );
}

interface NotifyProps<Chosen> extends Pick<TargetProps, "onlyPauses"> {
  value: Chosen[];
  onChange(targets: Chosen[]): void;
}

export function NotifyInputs<Chosen extends Target>({ value, onChange, onlyPauses }: NotifyProps<Chosen>): ReactNode {
  const blank: Target = { on: onlyPauses ? ["paused"] : ["paused", "failed"], url: "", format: "slack" };
  return (
    <ItemList<Target> noun="notification" items={value} blank={blank} onChange={(next) => onChange(next as Chosen[])}>
      {(target, change) => <TargetInputs target={target} change={change} onlyPauses={onlyPauses} />}
    </ItemList>
  );
}
