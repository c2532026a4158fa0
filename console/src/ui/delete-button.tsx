import { ActionIcon } from "@mantine/core";
import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Dependency } from "../api.ts";
import { DependantList, useDependants } from "./dependants.tsx";
import { FormDialog } from "./form-dialog.tsx";

interface Props {
  name: string;
  verb?: string;
  consequence: string;
  /** For what agents can use. Those that do are named before it can be deleted. */
  dependency?: Dependency;
  changes: string[];
  remove(): Promise<unknown>;
}

export function DeleteButton({ name, verb = "Delete", consequence, dependency, changes, remove }: Props): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const dependants = useDependants(isAsking ? dependency : undefined);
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
          disabled={dependants.isLoading}
          changes={changes}
          submit={remove}
          onClose={() => setAsking(false)}
        >
          <div>{consequence} This cannot be undone.</div>
          {dependency && <DependantList query={dependants} />}
        </FormDialog>
      )}
    </>
  );
}
