import { Group, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { ReactNode } from "react";

export function useTitle(title: string): void {
  useDocumentTitle(`${title} · Harness Engine`);
}

interface Props {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, description, actions, children }: Props): ReactNode {
  useTitle(title);
  return (
    <Stack className="page">
      <Group justify="space-between" align="flex-start">
        <Stack gap={2} flex="1 1 16rem">
          <Title order={1}>{title}</Title>
          <Text c="dimmed" size="sm" component="div">
            {description}
          </Text>
        </Stack>
        <Group gap="xs">{actions}</Group>
      </Group>
      {children}
    </Stack>
  );
}
