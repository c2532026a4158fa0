import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { Fold } from "../ui/fold.tsx";
import { asJson } from "../ui/format.ts";

/** Shows nothing for a run that had no `config_override`. */
export function Override({ runId }: { runId: string }): ReactNode {
  const { data } = useQuery({ queryKey: ["override", runId], queryFn: () => api.runs.get(runId), staleTime: Infinity });
  if (!data?.config_override) return null;
  return (
    <Fold summary="Its request overrode the agent's settings">
      <CodeBlock code={asJson(data.config_override)} label="config_override" />
    </Fold>
  );
}
