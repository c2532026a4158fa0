// Where a notification's link leads: one question, also once it has been answered.

import { describeDecision } from "@engine/domain/interrupt.ts";
import { Alert, Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Link, useParams } from "react-router";
import { type ApprovalDetails, api } from "../api.ts";
import { InterruptCard } from "../chat/interrupt-card.tsx";
import { type LateAnswer, TooLate } from "../chat/too-late.tsx";
import { Page } from "../ui/page.tsx";
import { runPath } from "../ui/paths.ts";
import { Loaded } from "../ui/states.tsx";
import { answerTo } from "./answer.ts";
import { ApprovalContext } from "./approval-context.tsx";

function Details({ approval }: { approval: ApprovalDetails }): ReactNode {
  const { run, interrupt, can_answer, decisions } = approval;
  const [late, setLate] = useState<LateAnswer>();
  return (
    <>
      {late && <TooLate late={late} onClose={() => setLate(undefined)} />}
      <ApprovalContext approval={approval} />
      {decisions ? (
        <Alert color="gray" title="This no longer waits">
          {decisions.map(describeDecision).join(", ") || "It was withdrawn, so nothing ran"}.
        </Alert>
      ) : (
        <>
          <Button component={Link} to={runPath(run.run_id)} size="xs" variant="default" mr="auto">
            See its steps so far
          </Button>
          <InterruptCard interrupt={interrupt} disabled={!can_answer} answer={answerTo(approval)} onTooLate={setLate} />
        </>
      )}
    </>
  );
}

export function ApprovalPage(): ReactNode {
  const { id = "" } = useParams();
  const query = useQuery({
    queryKey: ["approvals", "one", id],
    queryFn: () => api.runs.approval(id),
    refetchInterval: ({ state }) => state.data?.decisions === null && 5000,
  });
  return (
    <Page title="Approval">
      <Loaded query={query}>{(approval) => <Details approval={approval} />}</Loaded>
    </Page>
  );
}
