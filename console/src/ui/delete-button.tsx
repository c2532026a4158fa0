import { ActionIcon } from "@mantine/core";
import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { FormDialog } from "./form-dialog.tsx";

interface Props {
  name: string;
  verb?: string;
  consequence: string;
  changes: string[];
  remove(): Promise<unknown>;
}

export function DeleteButton({ name, verb = "Delete", consequence, changes, remove }: Props): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const label = `${verb} ${name}`;
  return (
    <>
      <ActionIcon aria-label={label} title={verb} onClick={() => setAsking(true)}>
        <Trash2 />
      </ActionIcon>
      {isAsking && (
        <FormDialog
          title={`${label}?`}
          action={verb}
          danger
          changes={changes}
          submit={remove}
          onClose={() => setAsking(false)}
        >
          {consequence} This cannot be undone.
        </FormDialog>
      )}
    </>
  );
}
