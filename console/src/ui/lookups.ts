// What several pages need to know.

import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { api, type Catalog, type ModelOption, type Picker, type Team } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { type Search, useSearch } from "./use-search.ts";

export function useCatalog(): UseQueryResult<Catalog> {
  return useQuery({ queryKey: ["catalog"], queryFn: api.harnesses, staleTime: 15_000 });
}

/** Gives a harness's name, or its id while that is not known. */
export function useHarnessName(): (id: string) => string {
  const { data } = useCatalog();
  return (id) => data?.harnesses.find((harness) => harness.id === id)?.display_name ?? id;
}

export function useTeams(): UseQueryResult<Team[]> {
  return useQuery({ queryKey: ["teams"], queryFn: () => api.request<Team[]>("GET", "/api/dynamic-agents/teams") });
}

/** The teams in whose name the user may make something: their own, or all for an admin. */
export function useOwnTeams(): Team[] {
  const { is_admin } = useMe();
  return useTeams().data?.filter(({ user_role }) => is_admin || user_role) ?? [];
}

/** The agents that the user can chat with. */
export function useUsableAgents(page_size: number): Search<Picker> {
  return useSearch(["agents", "usable", page_size], (search) =>
    api.request<Picker>("GET", "/api/user/accessible-agents", { query: { search, page_size } }),
  );
}

/** With a harness, each says whether that harness takes it. */
export function useModels(harness_id?: string): UseQueryResult<ModelOption[]> {
  return useQuery({
    queryKey: ["models", "options", harness_id],
    queryFn: ({ signal }) =>
      api.request<ModelOption[]>("GET", "/api/dynamic-agents/models", { query: { harness_id }, signal }),
  });
}
