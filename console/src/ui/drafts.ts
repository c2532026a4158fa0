// What was typed and not yet saved. It is held in memory, and copied to the tab's storage so that it outlives a reload.
import { parseJson, stringifyJson } from "@engine/common/exact-json.ts";

const inMemory = new Map<string, unknown>();
const tooLargeToStore = new Set<string>();
const listeners = new Set<() => void>();
const signOuts = new BroadcastChannel("sign-out");

export function watchDrafts(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function readDraft(key: string): unknown {
  if (!inMemory.has(key)) {
    const text = sessionStorage.getItem(key);
    inMemory.set(key, text === null ? undefined : parseJson(text));
  }
  return inMemory.get(key);
}

/** `storable` is the part of `value` that may be written to storage. Undefined removes the draft. */
export function writeDraft(key: string, value: unknown, storable: unknown = value): void {
  inMemory.set(key, value);
  tooLargeToStore.delete(key);
  sessionStorage.removeItem(key);
  try {
    if (value !== undefined) sessionStorage.setItem(key, stringifyJson(storable));
  } catch {
    tooLargeToStore.add(key);
  }
  for (const listener of listeners) listener();
}

function forgetHere(): void {
  inMemory.clear();
  tooLargeToStore.clear();
  sessionStorage.clear();
}

/** In this tab and in every other. */
export function forgetDrafts(): void {
  forgetHere();
  signOuts.postMessage(null);
}

signOuts.addEventListener("message", () => {
  forgetHere();
  location.reload();
});

addEventListener("beforeunload", (event) => {
  if (tooLargeToStore.size > 0) event.preventDefault();
});
