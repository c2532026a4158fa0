// A conversation with a coding harness has a second tab. Which one is open is in the address.
import type { ReactNode } from "react";
import { Link, useSearchParams } from "react-router";

export const useIsOnChanges = (): boolean => useSearchParams()[0].get("tab") === "changes";

export function ChatTabs({ isWaiting }: { isWaiting: boolean }): ReactNode {
  const isOnChanges = useIsOnChanges();
  const search = new URLSearchParams(useSearchParams()[0]);
  search.delete("tab");
  const toChanges = new URLSearchParams([...search, ["tab", "changes"]]);
  return (
    <nav className="tabs" aria-label="Chat and changes">
      <Link to={{ search: `${search}` }} aria-current={isOnChanges ? undefined : "page"}>
        Chat{isOnChanges && isWaiting && " (waits for you)"}
      </Link>
      <Link to={{ search: `${toChanges}` }} aria-current={isOnChanges ? "page" : undefined}>
        Changes
      </Link>
    </nav>
  );
}
