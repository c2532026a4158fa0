import { ActionIcon, Button, Group, Stack } from "@mantine/core";
import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";

interface Props<Item> {
  /** What one item is called. */
  noun: string;
  items: Item[];
  /** What the Add button adds. Without it, there is no such button. */
  blank?: Item;
  onChange(items: Item[]): void;
  children(item: Item, change: (fields: Partial<Item>) => void, at: number): ReactNode;
}

/** Edits a list of like things, each with its own inputs. */
export function ItemList<Item extends object>({ noun, items, blank, onChange, children }: Props<Item>): ReactNode {
  return (
    <Stack gap="xs" align="flex-start">
      {[...items.entries()].map(([at, item]) => (
        <Group
          key={at}
          className="panel"
          role="group"
          aria-label={`${noun} ${at + 1}`}
          w="100%"
          p="sm"
          gap="xs"
          wrap="nowrap"
          align="flex-start"
        >
          <Stack gap="xs" flex={1} miw={0}>
            {children(item, (fields) => onChange(items.with(at, { ...item, ...fields })), at)}
          </Stack>
          <ActionIcon
            aria-label={`Remove ${noun} ${at + 1}`}
            title="Remove"
            onClick={() => onChange(items.toSpliced(at, 1))}
          >
            <X />
          </ActionIcon>
        </Group>
      ))}
      {blank && (
        <Button size="xs" variant="default" leftSection={<Plus />} onClick={() => onChange([...items, blank])}>
          Add {noun}
        </Button>
      )}
    </Stack>
  );
}
