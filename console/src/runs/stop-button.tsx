import { Button } from "@mantine/core";
import type { ReactNode } from "react";
import { api, type RunView, refresh } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { Problem } from "../ui/states.tsx";
import { useAction } from "../ui/use-action.ts";
import { isLive } from "./run.ts";

/** Shown for a live run, to its owner and to admins. `name` tells it from the others in a list. */
export function StopButton({ run, name }: { run: RunView; name?: string }): ReactNode {
  const { subject, is_admin } = useMe();
  const { mutate, isPending, error } = useAction({
    mutationFn: () => api.runs.cancel(run.run_id),
    onSuccess: () => refresh("runs"),
  });
  if (!isLive(run) || !(is_admin || subject === run.owner_subject)) return null;
  return (
    <>
      <Problem error={error} title="It was not stopped" />
      <Button
        variant="default"
        size={name ? "xs" : undefined}
        aria-label={name && `Stop ${name}`}
        loading={isPending}
        onClick={() => mutate()}
      >
        Stop
      </Button>
    </>
  );
}
