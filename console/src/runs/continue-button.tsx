import { Button, Group, Stack, Text } from "@mantine/core";
import { Play, RotateCw } from "lucide-react";
import type { ReactNode } from "react";
import { hasStatus } from "../api.ts";
import { Problem } from "../ui/states.tsx";
import { useAction } from "../ui/use-action.ts";

/** The engine was interrupted, and nothing went wrong with the answer itself. */
const INTERRUPTED = "thread_durability_uncertain";
/** Limits count over the whole turn, so it would fail again at once. */
const LIMIT_REACHED = "run_limit_exceeded";

/** A turn acts as the one who began it, so to anyone else its run is not found. */
const NOT_YOURS = new Error("This turn is someone else's, or too old to carry on. Send a message instead.");

interface Props {
  /** Why the turn's last run failed. */
  errorCode: string;
  carryOn(): Promise<unknown>;
}

export function ContinueButton({ errorCode, carryOn }: Props): ReactNode {
  const { mutate, isPending, error } = useAction({ mutationFn: () => carryOn() });
  if (errorCode === LIMIT_REACHED) {
    return (
      <Text size="sm" c="dimmed">
        To go on, send another message. Limits start anew with each.
      </Text>
    );
  }
  const wasInterrupted = errorCode === INTERRUPTED;
  return (
    <Stack gap="xs">
      <Group gap="sm">
        <Button leftSection={wasInterrupted ? <Play /> : <RotateCw />} loading={isPending} onClick={() => mutate()}>
          {wasInterrupted ? "Continue" : "Try again"}
        </Button>
        <Text size="sm" c="dimmed">
          It carries on from the last stored step. No tool call is repeated.
        </Text>
      </Group>
      <Problem error={hasStatus(error, 404) ? NOT_YOURS : error} />
    </Stack>
  );
}
