import type { RunSummary, RunView } from "../api.ts";

export const isLive = ({ status }: RunView): boolean => status === "queued" || status === "running";

export const millisecondsOf = (run: RunView): number => Date.parse(run.updated_at) - Date.parse(run.created_at);

/** A run that paused and has been answered no longer waits for anyone. */
export const shownStatus = ({ status, waiting }: RunView): string =>
  status === "paused" && !waiting ? "answered" : status;

export const ownerOf = ({ owner_name, owner_subject }: RunSummary): string => owner_name ?? owner_subject;
