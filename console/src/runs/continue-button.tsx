import { Button, Group, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Play } from "lucide-react";
import type { ReactNode } from "react";
import { api, type RunView } from "../api.ts";
import { Problem } from "../ui/states.tsx";

export const canContinue = (errorCode: string | null | undefined): boolean =>
  errorCode === "thread_durability_uncertain";

export function ContinueButton({
  runId,
  onContinued,
}: {
  runId: string;
  onContinued(run: RunView): unknown;
}): ReactNode {
  const { mutate, isPending, error } = useMutation({
    mutationFn: () => api.runs.continue(runId),
    onSuccess: onContinued,
  });
  return (
    <Stack gap="xs">
      <Group gap="sm">
        <Button leftSection={<Play />} loading={isPending} onClick={() => mutate()}>
          Continue
        </Button>
        <Text size="sm" c="dimmed">
          It carries on from the last stored step. No tool call is repeated.
        </Text>
      </Group>
      <Problem error={error} />
    </Stack>
  );
}
