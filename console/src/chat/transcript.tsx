import { ActionIcon, Button } from "@mantine/core";
import { useIntersection } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { ArrowDown, MessageSquare } from "lucide-react";
import {
  type MouseEvent,
  memo,
  type ReactNode,
  type RefObject,
  useEffect,
  useState,
  useSyncExternalStore,
} from "react";
import type { History, TurnView } from "../api.ts";
import { Empty, Problem } from "../ui/states.tsx";
import { ChatTurn } from "./chat-turn.tsx";
import type { Thread } from "./thread.ts";
import { useSoughtTurn } from "./use-sought-turn.ts";
import { ShownConversation } from "./user-message.tsx";

const AWAY_PIXELS = 200;
const ENTRIES_PER_GROUP = 64;

function Earlier({ load, root }: { load(): Promise<void>; root: HTMLElement | null }): ReactNode {
  const { ref, entry } = useIntersection({ root, rootMargin: "800px" });
  const { mutate, isPending, error } = useMutation({ mutationFn: load });
  useEffect(() => {
    if (entry?.isIntersecting) mutate();
  }, [entry, mutate]);
  return (
    <div ref={ref} className="earlier">
      <Problem error={error} />
      <Button variant="subtle" size="xs" loading={isPending} onClick={() => mutate()}>
        Show earlier messages
      </Button>
    </div>
  );
}

/** In groups, so that the browser has few boxes to watch for coming into sight. A turn's id begins with a number. */
const Settled = memo(({ turns }: { turns: TurnView[] }) => {
  const groups = Map.groupBy(turns.slice(0, -1), ({ id }) => Math.floor(Number.parseInt(id, 10) / ENTRIES_PER_GROUP));
  return [...groups].map(([key, group]) => (
    <div
      key={key}
      className="settled"
      data-skippable
      style={{ containIntrinsicHeight: `auto ${group.length * 12}rem` }}
    >
      {group.map((turn) => (
        <ChatTurn key={turn.id} turn={turn} />
      ))}
    </div>
  ));
});

function LastTurn({ thread, turn }: { thread: Thread; turn: TurnView }): ReactNode {
  const parts = useSyncExternalStore(thread.subscribe, thread.liveParts);
  return <ChatTurn turn={parts ? { ...turn, parts } : turn} />;
}

/** What unfolds would push its own heading up, since the bottom is what stays still. */
function holdStill({ target, currentTarget: scroller }: MouseEvent<HTMLElement>): void {
  const heading = (target as HTMLElement).closest(".fold > button");
  if (!heading) return;
  const { top } = heading.getBoundingClientRect();
  requestAnimationFrame(() => scroller.scrollBy(0, heading.getBoundingClientRect().top - top));
}

interface Props {
  ref: RefObject<HTMLElement | null>;
  thread: Thread;
  history: History;
  children: ReactNode;
}

/** It scrolls from the bottom, where `scrollTop` is 0, so the browser itself keeps the newest text in view. */
export function Transcript({ ref, thread, history, children }: Props): ReactNode {
  const { turns, before } = history;
  const [isAway, setAway] = useState(false);
  const last = turns.at(-1);
  useSoughtTurn(thread, history);
  return (
    <ShownConversation value={thread.target}>
      <section
        ref={ref}
        className="transcript"
        aria-label="Messages"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        tabIndex={0}
        onClickCapture={holdStill}
        onScroll={({ currentTarget }) => setAway(currentTarget.scrollTop < -AWAY_PIXELS)}
      >
        <div className="turns">
          {before && <Earlier key={before} load={thread.loadEarlier} root={ref.current} />}
          <Settled turns={turns} />
          {last ? (
            <LastTurn key={last.id} thread={thread} turn={last} />
          ) : (
            <Empty icon={MessageSquare} title="No messages yet" />
          )}
          {children}
        </div>
      </section>
      <div className="to-latest">
        {isAway && (
          <ActionIcon
            variant="default"
            radius="xl"
            size="lg"
            aria-label="Go to the latest message"
            onClick={() => ref.current?.scrollTo({ top: 0 })}
          >
            <ArrowDown />
          </ActionIcon>
        )}
      </div>
    </ShownConversation>
  );
}
