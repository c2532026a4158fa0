import { type SetStateAction, useMemo, useSyncExternalStore } from "react";
import { useMe } from "../shell/session.tsx";
import { readDraft, watchDrafts, writeDraft } from "./drafts.ts";

export interface Draft<Value> {
  value: Value;
  set(next: SetStateAction<Value>): void;
  /** Sets some fields of an object. */
  change(fields: Partial<Value>): void;
  /** Back to the initial value. Call it once the value is saved. */
  discard(): void;
  /** Whether it holds what was typed before this component was shown. */
  isRestored: boolean;
}

/**
 * `useState` for what a user types. It outlives Escape, a change of page and a reload, and ends with the tab or at
 * sign-out. `name` says what it is a draft of, such as `skill ${id}`.
 *
 * The value is stored as JSON. `storable` takes out what must not or cannot be stored, such as a secret or a `File`.
 * That part still outlives all but a reload.
 */
export function useDraft<Value>(
  name: string,
  initial: Value,
  storable: (value: Value) => Value = (value) => value,
): Draft<Value> {
  const key = `typed ${useMe().subject} ${name}`;
  const read = (): Value | undefined => readDraft(key) as Value | undefined;
  const typed = useSyncExternalStore(watchDrafts, read);
  const opened = useMemo(() => ({ withDraft: readDraft(key) !== undefined }), [key]);

  function set(next: SetStateAction<Value>): void {
    const value = next instanceof Function ? next(read() ?? initial) : next;
    writeDraft(key, value, storable(value));
  }

  return {
    value: typed ?? initial,
    set,
    change: (fields) => set((before) => ({ ...before, ...fields })),
    discard() {
      opened.withDraft = false;
      writeDraft(key, undefined);
    },
    isRestored: opened.withDraft && typed !== undefined,
  };
}

/** What a page's dialog is open on, if it is open. After a reload it is open again, with its draft in it. */
export function useOpenDialog<Subject>(name: string): [Subject | undefined, (subject: Subject | undefined) => void] {
  const { value, set } = useDraft<Subject | undefined>(`dialog ${name}`, undefined);
  return [value, set];
}
