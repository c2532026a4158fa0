import { TURN_ID } from "@engine/domain/branches.ts";
import { useEffect } from "react";
import { useNavigate, useSearchParams } from "react-router";
import type { Thread } from "../thread.ts";

/** The turn whose branch is on show. It is in the address, so a reload or a link shows the same branch. */
export const useBranch = (): string | undefined => useSearchParams()[0].get("branch")?.match(TURN_ID)?.[0];

/** Keeps `thread` on that branch. The function goes to a turn on its branch, or with none to the latest branch. */
export function useShowBranch(thread: Thread): (turnId?: string) => void {
  const [query] = useSearchParams();
  const navigate = useNavigate();
  const branch = useBranch();
  useEffect(() => {
    if (thread.branch === branch) return;
    thread.branch = branch;
    void thread.sync();
  }, [thread, branch]);
  return (turnId) => {
    const search = new URLSearchParams(query);
    if (turnId) search.set("branch", turnId);
    else search.delete("branch");
    void navigate({ search: search.toString(), hash: turnId }, { replace: true });
  };
}
