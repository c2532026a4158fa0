// An agent's latest failures, for its editors. They may not open other users' runs, but may read what the program logged.
import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api } from "../api.ts";
import { Fold } from "../ui/fold.tsx";
import { Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { ProgramLog } from "./program-log.tsx";

export function FailedRuns({ agentId }: { agentId: string }): ReactNode {
  const query = useQuery({ queryKey: ["runs", "failures", agentId], queryFn: () => api.runs.failures(agentId) });
  return (
    <Loaded query={query}>
      {(runs) =>
        runs.length === 0 ? (
          <Text size="sm" c="dimmed">
            None has failed.
          </Text>
        ) : (
          runs.map(({ run_id, error_code, agent_version, created_at }) => (
            <Fold
              key={run_id}
              summary={
                <span>
                  {error_code}, version {agent_version}, <Time at={created_at} />
                </span>
              }
            >
              <ProgramLog runId={run_id} progress="failed" isLive={false} isExpected order={3} />
            </Fold>
          ))
        )
      }
    </Loaded>
  );
}
