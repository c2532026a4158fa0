import { useEffect, useRef } from "react";
import { useLocation } from "react-router";
import type { History } from "../api.ts";
import type { Thread } from "./thread.ts";

/** Goes to the turn that the address names after its `#`, reading earlier pages until it is there. */
export function useSoughtTurn(thread: Thread, { turns, before }: History): void {
  const { hash, key } = useLocation();
  const reached = useRef<string>(undefined);
  useEffect(() => {
    if (!hash || reached.current === key) return;
    const turn = turns.some(({ id }) => `#${id}` === hash) && document.getElementById(hash.slice(1));
    if (!turn) {
      // A failure is shown by the button for earlier messages, when the user scrolls up to it.
      if (before) thread.loadEarlier().catch(() => {});
      return;
    }
    reached.current = key;
    document.querySelector("[data-sought]")?.removeAttribute("data-sought");
    turn.toggleAttribute("data-sought");
    turn.scrollIntoView();
    turn.focus({ preventScroll: true });
  }, [thread, turns, before, hash, key]);
}
