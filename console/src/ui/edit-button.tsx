import { ActionIcon } from "@mantine/core";
import { Pencil } from "lucide-react";
import type { ReactNode } from "react";

export function EditButton({ name, onClick }: { name: string; onClick(): void }): ReactNode {
  return (
    <ActionIcon aria-label={`Edit ${name}`} title="Edit" onClick={onClick}>
      <Pencil />
    </ActionIcon>
  );
}
