// An open conversation: its stored turns, and the live run followed from where they end. Sending a message, answering
// an approval and reloading the page all end in the same step, `sync`.

import { isUnavailable } from "@engine/client/errors.ts";
import { EventFold } from "@engine/domain/event-fold.ts";
import { replaceEqualDeep } from "@tanstack/react-query";
import { api, type History, hasStatus, type Part, refresh } from "../api.ts";

const TURNS_PER_PAGE = 20;
const PAINT_MILLISECONDS = 40;
const POLL_MILLISECONDS = 1500;
const RETRY_MILLISECONDS = 2000;

/** True if a conversation has been deleted, or is no longer shared with the user. */
export const isGone = (error: unknown): boolean => hasStatus(error, 403, 404);

export interface ThreadState {
  history?: History;
  error: Error | null;
  reconnecting: boolean;
}

/** Keeps the earlier turns that are already shown, if the fresh ones follow on from them. */
function merged(shown: History | undefined, fresh: History): History {
  const at = shown?.turns.findIndex(({ id }) => id === fresh.turns[0]?.id) ?? -1;
  if (!shown || at < 0) return fresh;
  const latest = replaceEqualDeep(shown.turns.slice(at), fresh.turns);
  return { ...fresh, before: shown.before, turns: [...shown.turns.slice(0, at), ...latest] };
}

export class Thread {
  #state: ThreadState = { error: null, reconnecting: false };
  /** Apart from the state, so that a token renders the last turn and nothing else. */
  #liveParts: Part[] | undefined;
  #fold: EventFold | undefined;
  readonly #listeners = new Set<() => void>();
  #paintTimer: number | undefined;
  #following = new AbortController();

  constructor(
    readonly target: { conversation_id: string; agent_id: string },
    /** A turn on the branch to read. Without one, it reads the latest. */
    public branch?: string,
  ) {}

  readonly state = (): ThreadState => this.#state;

  /** The last turn's parts, once the live run has added to them. */
  readonly liveParts = (): Part[] | undefined => this.#liveParts;

  /** It reads and follows for as long as anyone listens. */
  readonly subscribe = (listener: () => void): (() => void) => {
    if (this.#listeners.add(listener).size === 1) void this.sync();
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size === 0) this.#following.abort();
    };
  };

  /** Resolves once the latest turns are shown, or the failure is. It then follows a live run, or tries again. */
  readonly sync = async (): Promise<void> => {
    this.#following.abort();
    if (this.#listeners.size === 0) return;
    this.#following = new AbortController();
    const { signal } = this.#following;
    const fail = (error: unknown): void => {
      if (signal.aborted) return;
      this.#show({ error: error as Error, reconnecting: isUnavailable(error) });
      if (isGone(error)) void refresh("conversations");
      else if (hasStatus(error, 401)) void refresh("me");
      // For as long as the page is open: otherwise it would go on showing a run that has long ended.
      if (!isGone(error)) setTimeout(() => signal.aborted || this.sync(), RETRY_MILLISECONDS);
    };
    try {
      const fresh = await this.#read();
      signal.throwIfAborted();
      this.#fold = this.#liveParts = undefined;
      if (fresh.interrupt?.interrupt_id !== this.#state.history?.interrupt?.interrupt_id) void refresh("approvals");
      this.#show({ history: merged(this.#state.history, fresh), error: null, reconnecting: false });
      if (fresh.live_run) this.#follow(fresh.live_run, signal).catch(fail);
    } catch (error) {
      fail(error);
    }
  };

  readonly loadEarlier = async (): Promise<void> => {
    const before = this.#state.history?.before;
    if (!before) return;
    const earlier = await this.#read(before);
    const { history } = this.#state;
    if (history?.before !== before) return;
    this.#show({ history: { ...history, before: earlier.before, turns: [...earlier.turns, ...history.turns] } });
  };

  /** For a request that starts or ends a run. A refusal may mean that another tab was first, so it syncs too. */
  async after(request: Promise<unknown>): Promise<void> {
    await request.finally(this.sync);
    void refresh("conversations");
  }

  #read(before?: string): Promise<History> {
    const { conversation_id, agent_id } = this.target;
    return api.conversations.history(conversation_id, { agent_id, before, branch: this.branch, limit: TURNS_PER_PAGE });
  }

  async #follow({ run_id, after, mine }: NonNullable<History["live_run"]>, signal: AbortSignal): Promise<void> {
    if (mine) {
      const onConnection = (connected: boolean): void => this.#show({ reconnecting: !connected });
      const fold = new EventFold(this.#state.history?.turns.at(-1)?.parts);
      for await (const event of api.runs.follow(run_id, { after, signal, onConnection })) {
        fold.add(event);
        this.#fold = fold;
        // Tokens come faster than anyone reads, so they are painted in batches.
        this.#paintTimer ??= window.setTimeout(() => this.#paint(), PAINT_MILLISECONDS);
      }
      void refresh("files");
    } else await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (!signal.aborted) await this.sync();
  }

  #show(change: Partial<ThreadState>): void {
    this.#state = { ...this.#state, ...change };
    this.#paint();
  }

  #paint(): void {
    clearTimeout(this.#paintTimer);
    this.#paintTimer = undefined;
    this.#liveParts = this.#fold && [...this.#fold.parts];
    for (const listener of this.#listeners) listener();
  }
}
