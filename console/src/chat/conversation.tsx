import { Alert, Text, VisuallyHidden } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { lazy, type ReactNode, Suspense, useRef, useState, useSyncExternalStore } from "react";
import { api, type History, refresh, type TurnView } from "../api.ts";
import { ContinueButton } from "../runs/continue-button.tsx";
import { useTitle } from "../ui/page.tsx";
import { Loaded, Problem } from "../ui/states.tsx";
import { Branches } from "./branches/branches.tsx";
import { useBranch } from "./branches/use-branch.ts";
import { ChatHeader } from "./chat-header.tsx";
import { ChatTabs, useIsOnChanges } from "./chat-tabs.tsx";
import { Composer } from "./composer/composer.tsx";
import type { Message } from "./composer/use-sending.ts";
import type { Subject } from "./conversation-page.tsx";
import { FeedbackProvider } from "./feedback.tsx";
import { InterruptCard } from "./interrupt-card.tsx";
import { isGone, Thread } from "./thread.ts";
import { type LateAnswer, TooLate } from "./too-late.tsx";
import { Transcript } from "./transcript.tsx";
import { useOthersAnswer } from "./use-others-answer.ts";

const ChangesTab = lazy(() => import("./coding/changes.tsx"));

const ANNOUNCEMENTS: Record<TurnView["status"], string> = {
  running: "The agent is answering.",
  completed: "The agent has answered.",
  paused: "The agent waits for you.",
  cancelled: "The answer was stopped.",
  failed: "The answer failed.",
};

function hintOf({ interrupt, live_run }: History): string | undefined {
  if (interrupt?.interrupt_type === "tool_approval" && interrupt.approvers) return "A message withdraws the request";
  if (interrupt) return "Answer above, or send a message instead";
  return live_run?.mine === false ? "Someone else is being answered. Your message will wait its turn." : undefined;
}

export function Conversation({ subject }: { subject: Subject }): ReactNode {
  const { id, listed, agentId, agent } = subject;
  const branch = useBranch();
  const [thread] = useState(() => new Thread({ conversation_id: id, agent_id: agentId }, branch));
  const { history, error, reconnecting } = useSyncExternalStore(thread.subscribe, thread.state);
  const scroller = useRef<HTMLElement>(null);
  const input = useRef<HTMLTextAreaElement>(null);
  const [late, setLate] = useState<LateAnswer>();
  const isOnChanges = useIsOnChanges() && Boolean(history?.workspace);
  const name = agent?.name ?? "Deleted agent";
  useTitle(listed ? `${name}: ${listed.title}` : name);

  const [live, interrupt, last] = [history?.live_run, history?.interrupt, history?.turns.at(-1)];
  // Another tab, or someone that it is shared with, may have moved it on.
  useWindowEvent("focus", () => void (live || thread.sync()));
  const isForOthers = useOthersAnswer(thread, history);
  const canWrite = agent !== null && listed?.access_level !== "shared_readonly";

  async function act(request: Promise<unknown>): Promise<void> {
    setLate(undefined);
    await thread.after(request);
    scroller.current?.scrollTo({ top: 0 });
    // The button that was pressed has gone. On a touch screen the focus would bring up the keyboard.
    const isFocusLost = document.activeElement?.matches("body, :disabled");
    if (isFocusLost && matchMedia("(pointer: fine)").matches) input.current?.focus();
  }

  async function send(message: Message, signal: AbortSignal): Promise<void> {
    // The engine takes a message under any id, so it would begin a deleted conversation anew.
    // One that has no turns yet is known only by its place in the list.
    const must_exist = last !== undefined;
    try {
      if (listed && !must_exist) await api.conversations.get(id);
      await act(api.runs.start({ ...thread.target, ...message, branch, must_exist }, signal));
    } catch (error) {
      if (isGone(error)) void refresh("conversations");
      throw error;
    }
  }

  return (
    <div className="chat" data-on-changes={isOnChanges || undefined}>
      <ChatHeader subject={subject} name={name} harness={history?.harness_name ?? agent?.harness_name} />
      {history?.workspace && <ChatTabs isWaiting={Boolean(interrupt)} />}
      <Suspense>{history && isOnChanges && <ChangesTab subject={subject} history={history} />}</Suspense>
      <Loaded query={{ data: history, error, refetch: thread.sync }}>
        {(shown) => (
          <Branches thread={thread} history={shown} canWrite={canWrite} isListed={Boolean(listed)} act={act}>
            <FeedbackProvider
              conversationId={id}
              agentId={agentId}
              isOffered={agent !== null && !listed?.access_level?.startsWith("shared")}
            >
              <Transcript ref={scroller} thread={thread} history={shown}>
                {interrupt && (
                  <InterruptCard
                    key={interrupt.interrupt_id}
                    interrupt={interrupt}
                    disabled={!canWrite || isForOthers}
                    onTooLate={setLate}
                    answer={(resume_data) =>
                      act(api.runs.resume({ ...thread.target, interrupt_id: interrupt.interrupt_id, resume_data }))
                    }
                  />
                )}
                {canWrite && shown.is_latest && last?.run_id && last.error && (
                  <ContinueButton
                    key={last.run_id}
                    errorCode={last.error.code}
                    carryOn={() => act(api.runs.continue(last.run_id ?? ""))}
                  />
                )}
              </Transcript>
            </FeedbackProvider>
          </Branches>
        )}
      </Loaded>
      <div className="chat-foot">
        <VisuallyHidden role="status">{last && ANNOUNCEMENTS[last.status]}</VisuallyHidden>
        {history && reconnecting && (
          <Alert color="yellow" p="xs">
            The connection was lost. Trying again; nothing of the answer will be missed.
          </Alert>
        )}
        {late && <TooLate late={late} onClose={() => setLate(undefined)} />}
        {history && !reconnecting && <Problem error={error} title="This may be out of date" retry={thread.sync} />}
        {!canWrite && (
          <Text size="sm" c="dimmed" ta="center">
            {agent ? "This conversation is shared with you to read." : "This conversation's agent is gone."}
          </Text>
        )}
        {canWrite && history && (
          <Composer
            ref={input}
            draftKey={id}
            agentName={name}
            hint={hintOf(history)}
            isAnswering={live?.mine}
            interrupt={interrupt}
            stop={live?.mine ? () => act(api.runs.cancel(live.run_id)) : undefined}
            send={send}
          />
        )}
      </div>
    </div>
  );
}
