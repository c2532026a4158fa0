// Sends a draft once, also when the connection fails between the request and its answer.

import { type ApiError, isOutage } from "@engine/client/errors.ts";
import { randomId } from "@engine/client/random-id.ts";
import { Patience } from "@engine/client/retry.ts";
import { useEffect, useRef, useState } from "react";
import { useAction } from "../../ui/use-action.ts";
import { type Draft, useDraft } from "../../ui/use-draft.ts";
import type { DraftFiles } from "./draft-files.ts";

export interface Typed {
  text: string;
  /** The engine runs a message once under one id, however often it arrives. A change to the draft drops the id. */
  requestId?: string;
  /** It has gone out, and the engine has not said that it was taken or refused. */
  isUnconfirmed?: boolean;
}

export interface Message {
  message: string;
  files: { name: string; mime_type: string; data?: string }[];
  client_request_id: string;
  /** `steer` joins a run that is live, and is refused by a turn that is paused. `reject` abandons the pause. */
  on_conflict: "steer" | "reject";
}

export type Send = (message: Message, signal: AbortSignal) => Promise<unknown>;

export interface Sending {
  start(onConflict: Message["on_conflict"]): void;
  /** Forgets the error of the last try. */
  reset(): void;
  giveUp(): void;
  isPending: boolean;
  isRetrying: boolean;
  error: Error | null;
}

export const useMessageDraft = (draftKey: string): Draft<Typed> => useDraft(`message ${draftKey}`, { text: "" });

export function useSending(typed: Draft<Typed>, files: DraftFiles, send: Send): Sending {
  const [isRetrying, setRetrying] = useState(false);
  const attempts = useRef(new AbortController());
  const hasLeft = useRef(false);
  useEffect(() => {
    hasLeft.current = false;
    return () => {
      hasLeft.current = true;
    };
  }, []);

  async function deliver(on_conflict: Message["on_conflict"]): Promise<void> {
    const { text, requestId = randomId(), isUnconfirmed = false } = typed.value;
    typed.change({ requestId, isUnconfirmed: true });
    const attached = files.list.map(({ name, mime_type, data }) => ({ name, mime_type, data }));
    attempts.current = new AbortController();
    const { signal } = attempts.current;
    const patience = new Patience(Infinity, signal);
    for (let mayHaveArrived = isUnconfirmed; ; mayHaveArrived = true) {
      try {
        await send({ message: text, files: attached, client_request_id: requestId, on_conflict }, signal);
        // The user may have left and come back meanwhile, and begun another message.
        typed.set((now) => (now.requestId === requestId ? { text: "" } : now));
        return files.remove(files.list);
      } catch (error) {
        if (!isOutage(error)) typed.change({ isUnconfirmed: mayHaveArrived });
        // Nothing is sent behind the back of someone who has gone to another page.
        if (!isOutage(error) || hasLeft.current) throw error;
        setRetrying(true);
        await patience.wait(error as ApiError);
      }
    }
  }

  const { mutate, reset, isPending, error } = useAction({ mutationFn: deliver, onSettled: () => setRetrying(false) });
  return {
    start: mutate,
    reset: () => void (isPending || reset()),
    giveUp: () => attempts.current.abort(),
    isPending,
    isRetrying,
    error: error?.name === "AbortError" ? null : error,
  };
}
