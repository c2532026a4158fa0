import { Alert, Button, Checkbox, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { CodeBlock } from "../markdown/code-block.tsx";
import { type Access, AccessFields } from "../ui/access-fields.tsx";
import { Dialog, FormDialog } from "../ui/form-dialog.tsx";
import { asText, inWords } from "../ui/format.ts";
import { useTeams } from "../ui/lookups.ts";
import { Loaded } from "../ui/states.tsx";
import { useDraft } from "../ui/use-draft.ts";
import { clashesOf, type Edit, NO_EDIT, rebased, withChanges } from "./edit.ts";
import type { Item, Registry } from "./registry.ts";

interface Props<Values, Fields, View> {
  registry: Registry<Values, Fields, View>;
  onSaved(saved: Item): void;
  onClose(): void;
}

function Clash({ label, theirs, takeTheirs }: { label: string; theirs: unknown; takeTheirs(): void }): ReactNode {
  return (
    <Alert color="yellow" p="sm" title={`Someone else also changed ${label}`}>
      <Stack gap="xs">
        <CodeBlock label={`Their ${label}`} code={asText(theirs ?? null)} />
        <Button size="xs" variant="default" mr="auto" onClick={takeTheirs}>
          Use their {label}
        </Button>
      </Stack>
    </Alert>
  );
}

export function EditDialog<Values extends object, Fields, View extends Item>({
  registry,
  item,
  onSaved,
  onClose,
}: Props<Values, Fields, View> & { item?: View }): ReactNode {
  const { kind, noun, calls, sharing, valuesOf, fieldsOf, labels, storable = (values) => values, Form } = registry;
  const [stored, setStored] = useState(item);
  const [clashes, setClashes] = useState<(keyof Values & string)[]>([]);
  const [confirmedTeam, setConfirmedTeam] = useState<string>();
  // With the time in its name, a draft does not pass to a later item that is given the same id.
  const draft = useDraft<Edit<Values>>(`${kind} ${item?._id} ${item?.created_at}`, NO_EDIT, (edit) => ({
    ...edit,
    changes: storable(edit.changes),
    before: storable(edit.before),
  }));
  const storedValues = valuesOf(stored);
  const value: Values & Access = { ...storedValues, ...draft.value.changes };
  const change = (changes: Partial<Values>): void =>
    draft.set((edit) => withChanges(edit, changes, storedValues, stored?.version));

  const team = useTeams().data?.find(({ slug }) => slug === value.owner_team_slug);
  const isGivenAway = stored !== undefined && team?.user_role === null && team.slug !== stored.owner_team_slug;

  async function save(): Promise<View> {
    if (!stored) return calls.create(fieldsOf(value));
    const latest = await calls.get(stored._id);
    if (latest.created_at !== stored.created_at) throw new Error(`This ${noun} was deleted, and another has its ID.`);
    const theirs = valuesOf(latest);
    const found = latest.version === draft.value.version ? [] : clashesOf(draft.value, theirs);
    setStored(latest);
    setClashes(found);
    if (found.length > 0) {
      draft.set((edit) => rebased(edit, theirs, latest.version));
      throw new Error("Nothing was saved. Save again to keep what the form shows.");
    }
    const checks = { expected_revision: latest.version, confirm_not_member: isGivenAway };
    return calls.update(latest._id, { ...fieldsOf({ ...theirs, ...draft.value.changes }), ...checks });
  }

  function takeTheirs(name: keyof Values): void {
    change({ [name]: storedValues[name] } as Partial<Values>);
    setClashes(clashes.filter((other) => other !== name));
  }

  return (
    <FormDialog
      title={`${stored ? "Edit" : "New"} ${noun}`}
      size="lg"
      action="Save"
      changes={[kind]}
      draft={draft}
      submit={() => save().then(onSaved)}
      onClose={onClose}
    >
      {(error) => (
        <>
          <Form value={value} isNew={!stored} error={error} change={change} />
          {sharing && (
            <AccessFields
              shareable={sharing === "teams"}
              value={value}
              error={error}
              onChange={(access) => change(access as Partial<Values>)}
            />
          )}
          {isGivenAway && (
            <Checkbox
              required
              label={`Hand it to ${team.name}, though I am not in that team.`}
              checked={confirmedTeam === team.slug}
              onChange={({ target }) => setConfirmedTeam(target.checked ? team.slug : undefined)}
            />
          )}
          {clashes.map((name) => (
            <Clash
              key={name}
              label={labels?.[name] ?? inWords(name)}
              theirs={storedValues[name]}
              takeTheirs={() => takeTheirs(name)}
            />
          ))}
        </>
      )}
    </FormDialog>
  );
}

/** A list leaves out long fields, and may be old. */
export function EditStored<Values extends object, Fields, View extends Item>({
  id,
  ...props
}: Props<Values, Fields, View> & { id: string }): ReactNode {
  const { kind, noun, calls } = props.registry;
  const query = useQuery({ queryKey: [kind, "editing", id], queryFn: () => calls.get(id), gcTime: 0 });
  if (query.data) return <EditDialog item={query.data} {...props} />;
  return (
    <Dialog title={`Edit ${noun}`} size="lg" onClose={props.onClose}>
      <Loaded query={query}>{() => null}</Loaded>
    </Dialog>
  );
}
