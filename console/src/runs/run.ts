import type { RunSummary, RunView } from "../api.ts";

export const isLive = ({ status }: RunView): boolean => status === "queued" || status === "running";

export const millisecondsOf = (run: RunView): number => Date.parse(run.updated_at) - Date.parse(run.created_at);

export const ownerOf = ({ owner_name, owner_subject }: RunSummary): string => owner_name ?? owner_subject;
