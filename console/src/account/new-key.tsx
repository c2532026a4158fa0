// Making an API key, for a person or for a service account.
import { Alert, NativeSelect, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import type { NewApiKey } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { binder } from "../ui/bind.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { useDraft } from "../ui/use-draft.ts";

interface Props {
  title: string;
  /** In days. The third is chosen at first. */
  lifetimes: number[];
  create(body: { name: string; expires_in_days: number }): Promise<NewApiKey>;
  onMade(secret: string): void;
  onClose(): void;
}

export function NewKeyDialog({ title, lifetimes, create, onMade, onClose }: Props): ReactNode {
  const draft = useDraft(title, { name: "", days: `${lifetimes[2]}` });
  async function submit(): Promise<void> {
    onMade((await create({ name: draft.value.name, expires_in_days: Number(draft.value.days) })).key);
  }
  return (
    <FormDialog title={title} action="Create" changes={["keys"]} draft={draft} submit={submit} onClose={onClose}>
      {(error) => {
        const bind = binder(draft.value, draft.change, error);
        return (
          <>
            <TextInput
              label="Name"
              placeholder="What will use it"
              required
              data-autofocus
              maxLength={100}
              {...bind("name")}
            />
            <NativeSelect
              label="Expires after"
              data={lifetimes.map((days) => ({ value: `${days}`, label: `${days} days` }))}
              {...bind("days")}
            />
          </>
        );
      }}
    </FormDialog>
  );
}

export function MadeKey({ secret, onClose }: { secret: string; onClose(): void }): ReactNode {
  return (
    <Alert
      color="teal"
      title="Copy your key now. It will not be shown again."
      withCloseButton
      closeButtonLabel="Hide the key"
      onClose={onClose}
    >
      <CodeBlock label="API key" code={secret} />
    </Alert>
  );
}
