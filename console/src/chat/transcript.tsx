import { ActionIcon, Button } from "@mantine/core";
import { useIntersection } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { ArrowDown, MessageSquare } from "lucide-react";
import { type MouseEvent, memo, type ReactNode, type RefObject, useEffect, useState } from "react";
import type { Turn } from "../api.ts";
import { Empty, Problem } from "../ui/states.tsx";
import { TurnView } from "./turn-view.tsx";

const AWAY_PIXELS = 200;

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

/** While an answer streams only the last turn changes, so React need not walk the others. */
const Settled = memo(
  ({ turns }: { turns: Turn[] }) => turns.map((turn) => <TurnView key={turn.id} turn={turn} />),
  (before, after) =>
    before.turns.length === after.turns.length && before.turns.every((turn, at) => turn === after.turns[at]),
);

/** What unfolds would push its own heading up, since the bottom is what stays still. */
function holdStill({ target, currentTarget: scroller }: MouseEvent<HTMLElement>): void {
  const heading = (target as HTMLElement).closest(".fold > button");
  if (!heading) return;
  const { top } = heading.getBoundingClientRect();
  requestAnimationFrame(() => scroller.scrollBy(0, heading.getBoundingClientRect().top - top));
}

interface Props {
  ref: RefObject<HTMLElement | null>;
  turns: Turn[];
  loadEarlier?(): Promise<void>;
  children: ReactNode;
}

/** It scrolls from the bottom, where `scrollTop` is 0, so the browser itself keeps the newest text in view. */
export function Transcript({ ref, turns, loadEarlier, children }: Props): ReactNode {
  const [isAway, setAway] = useState(false);
  const last = turns.at(-1);
  return (
    <>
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
          {loadEarlier && <Earlier key={turns[0]?.id} load={loadEarlier} root={ref.current} />}
          <div className="settled">
            <Settled turns={turns.slice(0, -1)} />
          </div>
          {last ? <TurnView key={last.id} turn={last} /> : <Empty icon={MessageSquare} title="No messages yet" />}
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
    </>
  );
}
