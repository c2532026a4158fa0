import { useWindowEvent } from "@mantine/hooks";
import type { ReactNode } from "react";
import { useBlocker } from "react-router";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { useEditor } from "./use-editor.ts";

export function LeaveGuard(): ReactNode {
  const { isDirty } = useEditor();
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) => isDirty && currentLocation.pathname !== nextLocation.pathname,
  );
  useWindowEvent("beforeunload", (event) => isDirty && event.preventDefault());
  if (blocker.state !== "blocked") return null;
  return (
    <FormDialog title="Leave without saving?" action="Leave" danger submit={blocker.proceed} onClose={blocker.reset}>
      Your changes to this agent will be lost.
    </FormDialog>
  );
}
