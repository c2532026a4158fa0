import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { api, type Evaluation } from "../api.ts";

/** It is read again for as long as it runs. */
export function useEvaluation(id: string): UseQueryResult<Evaluation> {
  return useQuery({
    queryKey: ["evaluations", id],
    queryFn: () => api.evaluations.get(id),
    refetchInterval: ({ state }) => state.data?.status === "running" && 1000,
  });
}
