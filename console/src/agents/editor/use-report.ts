import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { api, cache, type Issue, type Report, refresh } from "../../api.ts";
import { useCatalog } from "../../ui/lookups.ts";
import type { EditedAgent } from "./draft.ts";

export interface Validation {
  /** Only ever of this very draft, under the catalog that is shown. */
  report?: Report;
  /** The last one, which may be of an earlier draft. It keeps the layout still, and decides nothing. */
  latest?: Report;
  error: Error | null;
  retry(): void;
  /** Takes the report that came with a refused save. */
  adopt(report: Report): void;
}

/** What conversations that stay on the agent's old harness would lose, if anything. */
export function pinnedLosses(report: Report | undefined): Issue | undefined {
  return report?.warnings.find(({ code }) => code === "pinned_conversations_affected");
}

export function reportOn(agent_config: EditedAgent, agent_id?: string, signal?: AbortSignal): Promise<Report> {
  return api.agents.validate({ agent_config, agent_id, validation_context: agent_id ? "update" : "create" }, signal);
}

/** The draft is part of the query's key, so a reply cannot land on another, and a superseded request is aborted. */
export function useReport(draft: EditedAgent, agentId: string | undefined, enabled = true): Validation {
  const catalog = useCatalog();
  const revision = catalog.data?.catalog_revision;
  const queryKey = ["report", agentId, revision, draft];
  const { data, error, isPlaceholderData } = useQuery({
    queryKey,
    queryFn: ({ signal }) => reportOn(draft, agentId, signal),
    enabled: enabled && revision !== undefined,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });

  const answer = isPlaceholderData ? undefined : data;
  const otherRevision = answer?.catalog_revision === revision ? undefined : answer?.catalog_revision;
  useEffect(() => {
    if (otherRevision) void refresh("catalog");
  }, [otherRevision]);

  const mismatch = otherRevision && !catalog.isFetching ? new Error("The harness catalog has changed.") : null;
  const fault = catalog.error ?? error ?? mismatch;
  return {
    report: fault || otherRevision ? undefined : answer,
    latest: data,
    error: fault,
    retry: () => void refresh("catalog", "report", "models"),
    adopt: (report) => cache.setQueryData(queryKey, report),
  };
}
