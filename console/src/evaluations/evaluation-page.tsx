import { describeDifferences } from "@engine/domain/evaluation-words.ts";
import { Button, Pagination, Progress, Table, Text, Title } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode, useState } from "react";
import { useParams } from "react-router";
import { api, type CaseResult, type Evaluation, refresh, type Trial } from "../api.ts";
import { cost, count, dotted } from "../ui/format.ts";
import { Grid } from "../ui/grid.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded, Problem } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";
import { useAction } from "../ui/use-action.ts";
import { Warnings } from "../ui/warnings.tsx";
import { Report } from "./report.tsx";
import { SideBySide } from "./side-by-side.tsx";
import { useEvaluation } from "./use-evaluation.ts";

const PAGE_SIZE = 50;

function Cell({ trials }: { trials: Trial[] }): ReactNode {
  const worst = trials.find(({ status }) => status !== "passed") ?? trials[0];
  if (!worst) return null;
  const passed = trials.filter(({ status }) => status === "passed").length;
  return (
    <>
      <Status is={worst.status} label={trials.length > 1 ? `${passed} of ${trials.length} passed` : undefined} />{" "}
      {trials.some(({ unanswered }) => unanswered.length > 0) && <Status is="warn" label="Unanswered call" />}
    </>
  );
}

function CaseRows({
  evaluation,
  result: { name, message, trials },
}: {
  evaluation: Evaluation;
  result: CaseResult;
}): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <Fragment>
      <Table.Tr>
        <Table.Td>
          <Button
            variant="default"
            size="compact-sm"
            maw="20rem"
            aria-expanded={isOpen}
            onClick={() => setOpen(!isOpen)}
          >
            {name}
          </Button>
        </Table.Td>
        {evaluation.variants.map((_, at) => (
          <Table.Td key={at}>
            <Cell trials={trials.filter(({ variant }) => variant === at)} />
          </Table.Td>
        ))}
      </Table.Tr>
      {isOpen && (
        <Table.Tr>
          <Table.Td colSpan={evaluation.variants.length + 1}>
            <Text size="sm" mb="xs" lineClamp={6} className="plain-text">
              {message}
            </Text>
            <SideBySide evaluation={evaluation} trials={trials} />
          </Table.Td>
        </Table.Tr>
      )}
    </Fragment>
  );
}

function Cases({ evaluation }: { evaluation: Evaluation }): ReactNode {
  const { id, done, cases, variants } = evaluation;
  const [page, setPage] = useState(1);
  const query = useQuery({
    queryKey: ["evaluations", id, "results", page, done],
    queryFn: () => api.evaluations.results(id, { page, page_size: PAGE_SIZE }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {({ items }) => (
        <>
          <Grid label="Cases" headings={["Case", ...variants.map(({ label }) => label)]}>
            {items.map((result) => (
              <CaseRows key={result.name} evaluation={evaluation} result={result} />
            ))}
          </Grid>
          <Pagination
            total={Math.ceil(cases / PAGE_SIZE)}
            value={page}
            onChange={setPage}
            withControls={false}
            hideWithOnePage
          />
        </>
      )}
    </Loaded>
  );
}

function Details({ evaluation }: { evaluation: Evaluation }): ReactNode {
  const { id, agent_id, status, cases, repeats, done, total, spent_usd, notes, variants } = evaluation;
  const stop = useAction({ mutationFn: () => api.evaluations.cancel(id), onSuccess: () => refresh("evaluations") });
  const facts = dotted(
    count(cases, "case"),
    repeats > 1 && `${repeats} times each`,
    spent_usd > 0 && cost({ cost_usd: spent_usd }),
  );
  return (
    <Page
      title={`Evaluation of ${agent_id}`}
      description={
        <>
          <Status is={status} /> {facts}
        </>
      }
      actions={
        status === "running" && (
          <Button variant="default" loading={stop.isPending || stop.isSuccess} onClick={() => stop.mutate()}>
            Stop
          </Button>
        )
      }
    >
      <Problem error={stop.error} />
      {status === "running" && (
        <Progress value={(done / total) * 100} aria-label={`${done} of ${total} runs have ended`} />
      )}
      {notes.length > 0 && <Warnings warnings={notes} />}
      <Report variants={variants} />
      {describeDifferences(variants).map((line, at) => (
        <Text key={at}>{line}</Text>
      ))}
      <Title order={2}>Cases</Title>
      <Cases evaluation={evaluation} />
    </Page>
  );
}

export function EvaluationPage(): ReactNode {
  const { id = "" } = useParams();
  return <Loaded query={useEvaluation(id)}>{(evaluation) => <Details evaluation={evaluation} />}</Loaded>;
}
