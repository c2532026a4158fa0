import { MultiSelect, TagsInput, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode, useState } from "react";
import { api, type SharingChange } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { useTeams } from "../../ui/lookups.ts";
import { Loaded } from "../../ui/states.tsx";
import type { DialogProps } from "./dialogs.tsx";

const LEVELS = [
  ["view", "read"],
  ["comment", "read and chat"],
] as const;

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
    const lacks = (guest: { permission: string }): boolean => !has(guest);
    return (
      <Fragment key={permission}>
        <TagsInput
          label={`People who can ${may}`}
          placeholder="Email address"
          splitChars={[",", ";", " "]}
          value={users.filter(has).map(({ email }) => email)}
          onChange={(emails) =>
            onChange({ teams, users: [...users.filter(lacks), ...emails.map((email) => ({ email, permission }))] })
          }
        />
        {slugs.length > 0 && (
          <MultiSelect
            label={`Teams that can ${may}`}
            searchable
            data={slugs}
            value={teams.filter(has).map(({ slug }) => slug)}
            onChange={(chosen) =>
              onChange({ users, teams: [...teams.filter(lacks), ...chosen.map((slug) => ({ slug, permission }))] })
            }
          />
        )}
      </Fragment>
    );
  });
}

export function ShareDialog({ subject: { id }, onClose }: DialogProps): ReactNode {
  const stored = useQuery({ queryKey: ["sharing", id], queryFn: () => api.conversations.sharing(id), gcTime: 0 });
  const [edited, setEdited] = useState<SharingChange>();
  return (
    <FormDialog
      title="Share"
      action="Save"
      changes={["conversations"]}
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
              setEdited({ ...guests, expected_revision: edited?.expected_revision ?? sharing.version })
            }
          />
        )}
      </Loaded>
    </FormDialog>
  );
}
