import { Alert, MultiSelect, TagsInput, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode } from "react";
import { api, type SharingChange } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { useTeams } from "../../ui/lookups.ts";
import { Loaded } from "../../ui/states.tsx";
import { useDraft } from "../../ui/use-draft.ts";
import type { DialogProps } from "./dialogs.tsx";

const LEVELS = [
  ["view", "read"],
  ["comment", "read and chat"],
] as const;

const EMAIL = /^[^\s@]+@[^\s@]+$/;

type Permission = (typeof LEVELS)[number][0];

/** The guests once `named` are those with `permission`. Each guest has one level, so naming one here moves them. */
function withLevel<Guest extends { permission: Permission }>(
  guests: Guest[],
  nameOf: (guest: Guest) => string,
  permission: Permission,
  named: Guest[],
): Guest[] {
  const byName = new Map(named.map((guest) => [nameOf(guest), guest]));
  const others = guests.filter((guest) => guest.permission !== permission && !byName.has(nameOf(guest)));
  return [...others, ...byName.values()];
}

function Guests({
  sharing: { users, teams },
  onChange,
}: {
  sharing: SharingChange;
  onChange(sharing: SharingChange): void;
}): ReactNode {
  const slugs = [...new Set([...(useTeams().data ?? []), ...teams].map(({ slug }) => slug))];
  return LEVELS.map(([permission, may]) => {
    const has = (guest: { permission: string }): boolean => guest.permission === permission;
    function setPeople(emails: string[]): void {
      const named = emails.map((email) => ({ email: email.trim().toLowerCase(), permission }));
      onChange({ teams, users: withLevel(users, ({ email }) => email, permission, named) });
    }
    function setTeams(chosen: string[]): void {
      const named = chosen.map((slug) => ({ slug, permission }));
      onChange({ users, teams: withLevel(teams, ({ slug }) => slug, permission, named) });
    }
    const misspelt = users.filter(has).find(({ email }) => !EMAIL.test(email));
    return (
      <Fragment key={permission}>
        <TagsInput
          label={`People who can ${may}`}
          placeholder="Email address"
          splitChars={[",", ";", " "]}
          value={users.filter(has).map(({ email }) => email)}
          error={misspelt && `"${misspelt.email}" is not an email address.`}
          onChange={setPeople}
        />
        {slugs.length > 0 && (
          <MultiSelect
            label={`Teams that can ${may}`}
            searchable
            data={slugs}
            value={teams.filter(has).map(({ slug }) => slug)}
            onChange={setTeams}
          />
        )}
      </Fragment>
    );
  });
}

/** Sharing a conversation does not share its agent. */
function AgentCaveat({ agentId }: { agentId: string }): ReactNode {
  const { data: agent } = useQuery({
    queryKey: ["agents", "of chat", agentId],
    queryFn: () => api.agents.get(agentId),
  });
  if (!agent || agent.visibility === "global") return null;
  return (
    <Alert color="yellow" p="xs" role="status">
      {agent.name} is open only to {agent.visibility === "team" ? "some teams" : "its owner"}. A guest who may not use
      it can read here, but not chat.
    </Alert>
  );
}

export function ShareDialog({ subject: { id, agentId }, onClose }: DialogProps): ReactNode {
  const stored = useQuery({ queryKey: ["sharing", id], queryFn: () => api.conversations.sharing(id), gcTime: 0 });
  const draft = useDraft<SharingChange | null>(`sharing ${id}`, null);
  const edited = draft.value;
  const { users = [], teams = [] } = edited ?? stored.data ?? {};
  const someMayChat = [...users, ...teams].some(({ permission }) => permission === "comment");
  return (
    <FormDialog
      title="Share"
      action="Save"
      changes={["conversations"]}
      draft={draft}
      submit={() => edited && api.conversations.share(id, edited)}
      onClose={onClose}
    >
      <Text size="sm" c="dimmed">
        They will see every message, tool call and file. Those who can chat can also approve calls.
      </Text>
      <Loaded query={stored} compact>
        {(sharing) => (
          <Guests
            sharing={edited ?? sharing}
            onChange={(guests) =>
              draft.set({ ...guests, expected_revision: edited?.expected_revision ?? sharing.version })
            }
          />
        )}
      </Loaded>
      {someMayChat && <AgentCaveat agentId={agentId} />}
    </FormDialog>
  );
}
