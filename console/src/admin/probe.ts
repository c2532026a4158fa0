import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { api, type Probe } from "../api.ts";

/** Connects to an MCP server and lists its tools. */
export function useProbe(id: string, enabled = true): UseQueryResult<NonNullable<Probe["tools"]>> {
  return useQuery({
    queryKey: ["probe", id],
    async queryFn() {
      const { tools, error } = await api.mcpServers.probe(id);
      if (!tools) throw new Error(error ?? "The server did not answer.");
      return tools;
    },
    enabled,
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
}
