// The page that MCP servers, skills and models share: a searchable list, with a dialog to add or change one.

import { Badge, Button } from "@mantine/core";
import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useMe } from "../shell/session.tsx";
import { DeleteButton } from "../ui/delete-button.tsx";
import { EditButton } from "../ui/edit-button.tsx";
import { plainWarning } from "../ui/faults.ts";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { useOpenDialog } from "../ui/use-draft.ts";
import { Warnings } from "../ui/warnings.tsx";
import type { Item, Registry } from "./registry.ts";
import { EditDialog, EditStored } from "./registry-dialog.tsx";

export function RegistryPage<Values extends object, Fields, View extends Item>({
  registry,
}: {
  registry: Registry<Values, Fields, View>;
}): ReactNode {
  const { kind, title, noun, description, icon, adminsOnly, calls } = registry;
  const { is_admin, read_only } = useMe();
  const list = useList(kind, calls.list);
  const [editing, setEditing] = useOpenDialog<{ id?: string }>(kind);
  const [saved, setSaved] = useState<Item>();
  const dialog = { registry, onSaved: setSaved, onClose: () => setEditing(undefined) };
  const add = !read_only && (is_admin || !adminsOnly) && (
    <Button leftSection={<Plus />} onClick={() => setEditing({})}>
      New {noun}
    </Button>
  );

  function row(item: View): ReactNode {
    const { _id: id, name, config_driven, permissions } = item;
    const { badges, description, actions, warnings } = registry.summary(item);
    const changes = permissions.can_manage && !config_driven && (
      <>
        <EditButton name={name} onClick={() => setEditing({ id })} />
        <DeleteButton
          name={name}
          consequence={registry.consequence}
          dependency={{ type: registry.type, id }}
          changes={[kind]}
          remove={() => calls.delete(id)}
        />
      </>
    );
    return (
      <Row
        key={id}
        title={name}
        description={description}
        badges={
          <>
            {badges}
            {config_driven && <Badge>From configuration</Badge>}
          </>
        }
        actions={
          <>
            {actions}
            {changes}
          </>
        }
      >
        {warnings && <Warnings warnings={warnings} />}
      </Row>
    );
  }

  return (
    <Page title={title} description={description} actions={add}>
      {saved?.warnings?.length ? (
        <Warnings warnings={[`${saved.name} is saved, but:`, ...saved.warnings.map(plainWarning)]} />
      ) : null}
      <SearchBox list={list} label={`Search ${noun}s`} />
      <Listing
        list={list}
        empty={{
          icon,
          title: `No ${noun}s yet`,
          description: add ? "Add the first one above." : "None is shared with you.",
        }}
      >
        {row}
      </Listing>
      {editing && (editing.id ? <EditStored id={editing.id} {...dialog} /> : <EditDialog {...dialog} />)}
    </Page>
  );
}
