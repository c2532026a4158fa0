import { useWindowEvent } from "@mantine/hooks";
import { type ReactNode, useEffect } from "react";
import { useBlocker, useLocation, useNavigate, useParams } from "react-router";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { agentPath } from "../../ui/paths.ts";
import { useEditor } from "./use-editor.ts";

export function LeaveGuard(): ReactNode {
  const { isDirty, stored } = useEditor();
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) => isDirty && currentLocation.pathname !== nextLocation.pathname,
  );
  // A draft outlives a reload but not its tab, and a page cannot tell which of the two is coming.
  useWindowEvent("beforeunload", (event) => isDirty && event.preventDefault());

  // A new agent moves to its own address once it is saved. This comes after the blocker, which would else stop it.
  const navigate = useNavigate();
  const { search } = useLocation();
  const createdId = useParams().id || isDirty ? undefined : stored?._id;
  useEffect(() => {
    if (createdId) void navigate(agentPath(createdId) + search, { replace: true });
  }, [createdId, navigate, search]);

  if (blocker.state !== "blocked") return null;
  return (
    <FormDialog title="Leave without saving?" action="Leave" submit={blocker.proceed} onClose={blocker.reset}>
      Your changes do not apply until you save them. They stay as a draft until you close this tab.
    </FormDialog>
  );
}
