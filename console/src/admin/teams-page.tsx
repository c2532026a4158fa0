import { Button, MultiSelect, Text, TextInput } from "@mantine/core";
import { Plus, Users } from "lucide-react";
import type { ReactNode } from "react";
import { api, type TeamView } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { EditButton } from "../ui/edit-button.tsx";
import { fieldError } from "../ui/faults.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { count, dotted } from "../ui/format.ts";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { Problem } from "../ui/states.tsx";
import { useDraft, useOpenDialog } from "../ui/use-draft.ts";
import { useSearch } from "../ui/use-search.ts";
import { labelOf, PeopleTabs } from "./people.tsx";

function TeamDialog({ team, onClose }: { team?: TeamView; onClose(): void }): ReactNode {
  const before = team?.members.filter(({ role }) => role !== "issuer").map(labelOf) ?? [];
  const fromIssuer = (team?.members.length ?? 0) - before.length;
  // Who joins and who leaves, so that a member whom another admin adds meanwhile stays.
  const blank = { team: team?.name ?? "", add: [] as string[], remove: [] as string[] };
  const draft = useDraft(team ? `team ${team.name}` : "new team", blank);
  const { add, remove } = draft.value;
  const members = [...new Set([...before, ...add])].filter((member) => !remove.includes(member));
  const users = useSearch(["users", "choices"], (search) => api.users.list({ search, page_size: 50 }));
  const choices = users.query.data?.items.filter(({ role }) => role !== "issuer").map(labelOf) ?? [];

  function choose(chosen: string[]): void {
    draft.change({
      add: chosen.filter((member) => !before.includes(member)),
      remove: before.filter((member) => !chosen.includes(member)),
    });
  }

  return (
    <FormDialog
      title={team ? `Members of ${team.name}` : "New team"}
      action="Save"
      disabled={!team && members.length === 0}
      changes={["users", "teams", "me"]}
      draft={draft}
      submit={() => api.teams.update(draft.value)}
      onClose={onClose}
    >
      {(error) => (
        <>
          {!team && (
            <TextInput
              label="Name"
              description="Whatever is shared with a team of this name opens to its members."
              required
              data-autofocus
              value={draft.value.team}
              error={fieldError(error, "team")}
              onChange={({ target }) => draft.change({ team: target.value })}
            />
          )}
          <MultiSelect
            label="Members"
            description="A team exists for as long as someone is in it."
            searchable
            hidePickedOptions
            searchValue={users.text}
            onSearchChange={users.setText}
            filter={({ options }) => options}
            data={[...new Set([...choices, ...members])]}
            value={members}
            error={fieldError(error, "add") ?? fieldError(error, "remove")}
            onChange={choose}
          />
          <Problem error={users.query.error} title="Users could not be loaded" retry={users.query.refetch} />
          {fromIssuer > 0 && (
            <Text size="sm" c="dimmed">
              It also has {count(fromIssuer, "member")} from the identity provider, who can be changed only there.
            </Text>
          )}
        </>
      )}
    </FormDialog>
  );
}

export function TeamsPage(): ReactNode {
  const { is_admin, read_only } = useMe();
  const list = useList("teams", (query) => api.teams.list(query));
  const [editing, setEditing] = useOpenDialog<{ team?: TeamView }>("team");
  const add = is_admin && !read_only && (
    <Button leftSection={<Plus />} onClick={() => setEditing({})}>
      New team
    </Button>
  );
  return (
    <Page title="Users and teams" description="Agents, MCP servers and skills are shared with teams." actions={add}>
      <PeopleTabs />
      <SearchBox list={list} label="Search teams" />
      <Listing list={list} empty={{ icon: Users, title: "No teams yet" }}>
        {(team) => (
          <Row
            key={team.name}
            title={team.name}
            description={dotted(count(team.members.length, "member"), team.members.map(labelOf).join(", "))}
            actions={!read_only && <EditButton name={team.name} onClick={() => setEditing({ team })} />}
          />
        )}
      </Listing>
      {editing && <TeamDialog team={editing.team} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}
