import { Button, Group, Table, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useParams } from "react-router";
import { api, type Release } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { cost, dotted, relativeTime } from "../ui/format.ts";
import { Grid } from "../ui/grid.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";
import { useDraft } from "../ui/use-draft.ts";
import { Warnings } from "../ui/warnings.tsx";

type Version = Release["versions"][number];

/** `live` is the version that was live as the dialog opened. If another is by the time of the click, that is refused. */
interface Step {
  kind: "rollout" | "end" | "promote" | "rollback";
  version: number;
  live: number;
  lifts: string[];
}

const CHANGES = ["releases", "agents"];

function RolloutDialog({
  id,
  version,
  percent,
  onClose,
}: {
  id: string;
  version: number;
  percent: number;
  onClose(): void;
}): ReactNode {
  const draft = useDraft(`rollout ${id} ${version}`, { percent: String(percent) });
  const submit = () => api.agents.rollOut(id, { version, percent: Number(draft.value.percent) });
  return (
    <FormDialog
      title={`Roll out version ${version}`}
      action="Roll out"
      changes={CHANGES}
      draft={draft}
      submit={submit}
      onClose={onClose}
    >
      <TextInput
        label="Percent of new conversations"
        description="Each stays on it until the rollout ends. Any save that goes live ends it."
        type="number"
        min={0}
        max={100}
        step="any"
        required
        data-autofocus
        {...binder(draft.value, draft.change)("percent")}
      />
    </FormDialog>
  );
}

function StepDialog({
  id,
  step: { kind, version, live, lifts },
  onClose,
}: {
  id: string;
  step: Step;
  onClose(): void;
}): ReactNode {
  const shared = { changes: CHANGES, onClose };
  const request = { version, expected_revision: live };
  if (kind === "end") {
    return (
      <FormDialog
        title={`End the rollout of version ${version}?`}
        action="End it"
        submit={() => api.agents.endRollout(id)}
        {...shared}
      >
        Its conversations go on on version {live}.
      </FormDialog>
    );
  }
  const [action, send] = kind === "promote" ? ["Promote", api.agents.promote] : ["Roll back", api.agents.rollBack];
  return (
    <FormDialog title={`Make version ${version} live?`} action={action} submit={() => send(id, request)} {...shared}>
      A copy of it takes the place of version {live}, for everyone. Who may use the agent stays as it is.
      {lifts.length > 0 && <Warnings warnings={[`It lacks guards that were added after it: ${lifts.join(", ")}.`]} />}
    </FormDialog>
  );
}

function VersionRow({
  one,
  percent,
  open,
}: {
  one: Version;
  percent?: number;
  open(kind: Step["kind"]): void;
}): ReactNode {
  const { version, state, restores, created_at, runs, errors, up, down, usage } = one;
  const button = (kind: Step["kind"], label: string): ReactNode => (
    <Button size="xs" variant="default" aria-label={`${label}: version ${version}`} onClick={() => open(kind)}>
      {label}
    </Button>
  );
  return (
    <Table.Tr>
      <Table.Td>
        <b>{version}</b> <Status is={state} label={state === "rollout" ? `Rollout, ${percent}%` : undefined} />
        <div>{dotted(relativeTime(created_at), restores && `a copy of ${restores}`)}</div>
      </Table.Td>
      <Table.Td>{runs}</Table.Td>
      <Table.Td>{errors}</Table.Td>
      <Table.Td>{`${up} good, ${down} bad`}</Table.Td>
      <Table.Td>{cost(usage)}</Table.Td>
      <Table.Td>
        <Group gap={6}>
          {state !== "live" && button("rollout", "Roll out")}
          {state === "rollout" && button("end", "End the rollout")}
          {state === "past" ? button("rollback", "Roll back") : state !== "live" && button("promote", "Promote")}
        </Group>
      </Table.Td>
    </Table.Tr>
  );
}

export function ReleasesPage(): ReactNode {
  const { id = "" } = useParams();
  const query = useQuery({
    queryKey: ["releases", id],
    queryFn: () => api.agents.release(id),
    refetchInterval: 15_000,
  });
  const [step, setStep] = useState<Step>();
  const close = (): void => setStep(undefined);
  return (
    <Page title={`Releases of ${id}`} description="Which version is live, and how each is doing.">
      <Loaded query={query}>
        {({ live_version: live, rollout, versions, since }) => (
          <>
            <Grid label="Versions" headings={["Version", "Runs", "Errors", "Ratings", "Cost", "Actions"]}>
              {versions.map((one) => (
                <VersionRow
                  key={one.version}
                  one={one}
                  percent={rollout?.percent}
                  open={(kind) => setStep({ kind, version: one.version, live, lifts: one.lifts })}
                />
              ))}
            </Grid>
            <Text size="sm" c="dimmed">
              The figures are since {new Date(since).toLocaleString()}, without evaluations.
            </Text>
            {step?.kind === "rollout" && (
              <RolloutDialog id={id} version={step.version} percent={rollout?.percent ?? 10} onClose={close} />
            )}
            {step && step.kind !== "rollout" && <StepDialog id={id} step={step} onClose={close} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
