import { Autocomplete, Checkbox, NativeSelect, TagsInput, Textarea, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { type AgentView, api } from "../../../api.ts";
import { useSecretReferences } from "../../../secrets/lookups.ts";
import { ItemList } from "../../../ui/item-list.tsx";
import { issueText, isWithin } from "../labels.ts";
import { Section, useIssues } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

type Trigger = NonNullable<AgentView["triggers"]>[number];
type Verify = NonNullable<Trigger["webhook"]>["verify"];
type TextField = "id" | "schedule" | "time_zone" | "when" | "conversation" | "message";

const KINDS: { value: "schedule" | Verify; label: string }[] = [
  { value: "schedule", label: "A schedule" },
  { value: "bearer", label: "A webhook, with an API key" },
  { value: "github", label: "A webhook, signed by GitHub" },
  { value: "slack", label: "A webhook, signed by Slack" },
  { value: "standard", label: "A webhook, signed as Standard Webhooks" },
];
const ZONES = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];
const DAILY = { schedule: "0 8 * * 1-5", time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone };

/** The changes that make a trigger one of this kind. What the kind has no use for goes. */
function asKind({ webhook }: Trigger, kind: string): Partial<Trigger> {
  if (kind === "schedule") return { ...DAILY, webhook: undefined, when: undefined };
  const secret = kind === "bearer" ? undefined : webhook?.secret;
  return { schedule: undefined, time_zone: undefined, webhook: { verify: kind as Verify, secret } };
}

/** Whether one of a trigger's inputs is there to show an issue with this field. */
function hasInput({ webhook }: Trigger, field: string): boolean {
  const ofKind = webhook
    ? ["when", `webhook.${webhook.verify === "bearer" ? "callers" : "secret"}`]
    : ["schedule", "time_zone"];
  return ["id", "message", "conversation", ...ofKind].some((name) => isWithin(field, name));
}

interface InputProps {
  trigger: Trigger;
  change(fields: Partial<Trigger>): void;
  errorOn(field: string): string | undefined;
}

function SenderInput({ trigger: { webhook }, change, errorOn }: InputProps): ReactNode {
  const secrets = useSecretReferences();
  const accounts = useQuery({
    queryKey: ["keys", "handles"],
    queryFn: () => api.serviceAccounts.list({ page_size: 100 }),
  });
  if (!webhook) return null;
  return webhook.verify === "bearer" ? (
    <TagsInput
      label="Service accounts that may call it"
      description="Those who may edit the agent always may."
      placeholder="team/name"
      data={accounts.data?.items.map(({ handle }) => handle)}
      value={webhook.callers ?? []}
      error={errorOn("webhook.callers")}
      onChange={(callers) => change({ webhook: { ...webhook, callers: callers.length > 0 ? callers : undefined } })}
    />
  ) : (
    <Autocomplete
      label="Signing secret"
      placeholder={`\${secret:NAME}`}
      data={secrets}
      limit={20}
      value={webhook.secret ?? ""}
      error={errorOn("webhook.secret")}
      onChange={(secret) => change({ webhook: { ...webhook, secret: secret.trim() || undefined } })}
    />
  );
}

function TriggerInputs(props: InputProps): ReactNode {
  const { trigger, change, errorOn } = props;
  const { webhook } = trigger;
  const bind = (field: TextField) => ({
    value: trigger[field] ?? "",
    error: errorOn(field),
    spellCheck: field === "message",
    onChange: ({ target: { value } }: { target: { value: string } }) =>
      change({ [field]: field === "id" || field === "schedule" ? value : value || undefined }),
  });
  return (
    <>
      <div className="inputs">
        <TextInput label="Trigger ID" placeholder="morning" {...bind("id")} />
        <NativeSelect
          label="Started by"
          data={KINDS}
          value={webhook?.verify ?? "schedule"}
          onChange={({ target }) => change(asKind(trigger, target.value))}
        />
      </div>
      {webhook ? (
        <>
          <SenderInput {...props} />
          <TextInput label="Only when" placeholder={'body.status == "firing"'} {...bind("when")} />
        </>
      ) : (
        <div className="inputs">
          <TextInput label="Cron line" description="Minute, hour, day, month, weekday." {...bind("schedule")} />
          <Autocomplete
            label="Time zone"
            description="By default UTC."
            data={ZONES}
            limit={20}
            {...bind("time_zone")}
            onChange={(zone) => change({ time_zone: zone || undefined })}
          />
        </div>
      )}
      <Textarea
        label="Message"
        description={
          webhook ? "A template that can read body and headers. Left empty, it is the whole body." : undefined
        }
        autosize
        {...bind("message")}
      />
      <TextInput
        label="Conversation"
        description="Events for which this template gives the same text share a conversation. Left empty, each has its own."
        {...bind("conversation")}
      />
      <Checkbox
        label="Turned on"
        checked={trigger.enabled !== false}
        onChange={({ target }) => change({ enabled: target.checked ? undefined : false })}
      />
    </>
  );
}

export function Triggers(): ReactNode {
  const { draft, change } = useEditor();
  const issues = useIssues("triggers");
  const triggers = draft.triggers ?? [];
  function isOnInput(path: string): boolean {
    const [, at, ...field] = path.split(".");
    const trigger = triggers[Number(at)];
    return trigger !== undefined && hasInput(trigger, field.join("."));
  }
  return (
    <Section
      title="Triggers"
      description="Turns that begin with nobody typing. They act as the agent's own service account, and belong to its editors."
      field="triggers"
      shows={({ field_path }) => !isOnInput(field_path)}
    >
      <ItemList<Trigger>
        noun="trigger"
        items={triggers}
        blank={{ id: "", ...DAILY }}
        onChange={(next) => change({ triggers: next.length > 0 ? next : null })}
      >
        {(trigger, changeTrigger, at) => (
          <TriggerInputs
            trigger={trigger}
            change={changeTrigger}
            errorOn={(field) =>
              issues.filter((one) => isWithin(one.field_path, `triggers.${at}.${field}`)).map(issueText)[0]
            }
          />
        )}
      </ItemList>
      <Checkbox
        label="After a crash, continue people's turns too"
        description="Triggered turns are always continued, up to three times."
        checked={draft.on_crash === "continue"}
        onChange={({ target }) => change({ on_crash: target.checked ? "continue" : null })}
      />
    </Section>
  );
}
