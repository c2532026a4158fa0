// The page that MCP servers, skills and models share: a searchable list, with a dialog to add or change one.
import { ActionIcon, Badge, Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type LucideIcon, Pencil, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Page as Slice } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { DeleteButton } from "../ui/delete-button.tsx";
import { Dialog, FormDialog } from "../ui/form-dialog.tsx";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { Loaded } from "../ui/states.tsx";

interface Item {
  _id: string;
  name: string;
  version: number;
  config_driven?: boolean;
  permissions: { can_manage: boolean };
}

export interface FormProps<Fields> {
  value: Fields;
  isNew: boolean;
  change(fields: Partial<Fields>): void;
}

export interface Registry<Fields, View> {
  /** Its key in the cache. */
  kind: string;
  title: string;
  noun: string;
  description: string;
  icon: LucideIcon;
  adminsOnly?: boolean;
  calls: {
    list(query: { page: number }): Promise<Slice<View>>;
    get(id: string): Promise<View>;
    create(fields: Fields): Promise<unknown>;
    update(id: string, fields: Fields & { expected_revision: number }): Promise<unknown>;
    delete(id: string): Promise<unknown>;
  };
  fieldsOf(stored: View | undefined): Fields;
  Form(props: FormProps<Fields>): ReactNode;
  summary(item: View): { badges?: ReactNode; description: string; actions?: ReactNode };
}

interface EditProps<Fields, View> {
  registry: Registry<Fields, View>;
  onClose(): void;
}

function EditDialog<Fields, View extends Item>({
  registry,
  item,
  onClose,
}: EditProps<Fields, View> & { item?: View }): ReactNode {
  const { kind, noun, calls, Form } = registry;
  const [stored] = useState(item);
  const [value, setValue] = useState(registry.fieldsOf(stored));
  const save = (): Promise<unknown> =>
    stored ? calls.update(stored._id, { ...value, expected_revision: stored.version }) : calls.create(value);
  return (
    <FormDialog
      title={`${stored ? "Edit" : "New"} ${noun}`}
      size="lg"
      action="Save"
      changes={[kind]}
      submit={save}
      onClose={onClose}
    >
      <Form value={value} isNew={!stored} change={(fields) => setValue((before) => ({ ...before, ...fields }))} />
    </FormDialog>
  );
}

/** A list leaves out long fields, and may be old. */
function EditStored<Fields, View extends Item>({ id, ...props }: EditProps<Fields, View> & { id: string }): ReactNode {
  const { kind, noun, calls } = props.registry;
  const query = useQuery({ queryKey: [kind, "editing", id], queryFn: () => calls.get(id), gcTime: 0 });
  if (query.data) return <EditDialog item={query.data} {...props} />;
  return (
    <Dialog title={`Edit ${noun}`} size="lg" onClose={props.onClose}>
      <Loaded query={query}>{() => null}</Loaded>
    </Dialog>
  );
}

export function RegistryPage<Fields, View extends Item>({ registry }: { registry: Registry<Fields, View> }): ReactNode {
  const { kind, title, noun, description, icon, adminsOnly, calls } = registry;
  const { is_admin, read_only } = useMe();
  const list = useList(kind, calls.list);
  const [editing, setEditing] = useState<{ id?: string }>();
  const dialog = { registry, onClose: () => setEditing(undefined) };
  const add = !read_only && (is_admin || !adminsOnly) && (
    <Button leftSection={<Plus />} onClick={() => setEditing({})}>
      New {noun}
    </Button>
  );

  function row(item: View): ReactNode {
    const { _id: id, name, config_driven, permissions } = item;
    const { badges, description, actions } = registry.summary(item);
    const changes = permissions.can_manage && !config_driven && (
      <>
        <ActionIcon aria-label={`Edit ${name}`} title="Edit" onClick={() => setEditing({ id })}>
          <Pencil />
        </ActionIcon>
        <DeleteButton
          name={name}
          consequence={`Agents can no longer be given this ${noun}.`}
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
      />
    );
  }

  return (
    <Page title={title} description={description} actions={add}>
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
