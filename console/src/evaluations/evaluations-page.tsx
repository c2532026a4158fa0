import { labelWithRate } from "@engine/domain/evaluation-words.ts";
import { FlaskConical } from "lucide-react";
import type { ReactNode } from "react";
import { api, type Evaluation } from "../api.ts";
import { count, dotted, relativeTime } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { evaluationPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { Status } from "../ui/status.tsx";

const EMPTY = {
  icon: FlaskConical,
  title: "No evaluations yet",
  description: "Run an agent's cases from its editor, or with `harness-engine eval`.",
};

function EvaluationRow({
  evaluation: { id, agent_id, status, cases, variants, created_at },
}: {
  evaluation: Evaluation;
}): ReactNode {
  const rates = variants.map(labelWithRate);
  return (
    <Row
      title={agent_id}
      to={evaluationPath(id)}
      badges={<Status is={status} />}
      description={dotted(count(cases, "case"), ...rates, relativeTime(created_at))}
    />
  );
}

export function EvaluationsPage(): ReactNode {
  const list = useList("evaluations", api.evaluations.list, 5000);
  return (
    <Page title="Evaluations" description="Your runs of agents on cases. No real tool runs in them.">
      <Listing list={list} empty={EMPTY}>
        {(evaluation) => <EvaluationRow key={evaluation.id} evaluation={evaluation} />}
      </Listing>
    </Page>
  );
}
