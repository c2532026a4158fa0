import { Group, NativeSelect, SimpleGrid, Stack, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import type { Evaluation, Trial } from "../api.ts";
import { Fold } from "../ui/fold.tsx";
import { cost, dotted, duration, tokens } from "../ui/format.ts";
import { runPath } from "../ui/paths.ts";
import { Status } from "../ui/status.tsx";
import { Warnings } from "../ui/warnings.tsx";

function TrialDetails({ trial }: { trial: Trial }): ReactNode {
  const { error, checks, calls, answer, unanswered, warnings, usage, duration_ms, run_id } = trial;
  const told = [...(error ? [error] : []), ...unanswered, ...warnings];
  return (
    <>
      {told.length > 0 && <Warnings warnings={told} />}
      {calls.map((call, at) => (
        <Fold key={at} summary={call.name}>
          <div className="plain-text monospace">{call.arguments}</div>
          <div className="plain-text">{call.result}</div>
        </Fold>
      ))}
      <div className="plain-text">{answer}</div>
      {checks.map(({ check, status, message, judged_by }, at) => (
        <div key={at} className="plain-text">
          <Status is={status} /> <b>{judged_by ? `The opinion of ${judged_by}` : check}</b>: {message}
        </div>
      ))}
      <Group gap="xs">
        <Text size="sm" c="dimmed">
          {dotted(duration(duration_ms), tokens(usage), cost(usage))}
        </Text>
        {run_id && <Link to={runPath(run_id)}>Timeline</Link>}
      </Group>
    </>
  );
}

interface Props {
  evaluation: Pick<Evaluation, "variants" | "repeats">;
  /** Of one case. */
  trials: Trial[];
}

function Side({
  evaluation: { variants, repeats },
  trials,
  label,
  first,
}: Props & { label: string; first: number }): ReactNode {
  const [chosen, setChosen] = useState<string>();
  const keyOf = ({ variant, repeat }: Trial): string => `${variant}.${repeat}`;
  const trial = trials.find((one) => keyOf(one) === chosen) ?? (trials[first] as Trial);
  const data = trials.map((one) => ({
    value: keyOf(one),
    label: dotted(variants[one.variant]?.label, repeats > 1 && `repeat ${one.repeat + 1}`, one.status),
  }));
  return (
    <Stack gap="xs" fz="sm" miw={0} role="group" aria-label={label}>
      <NativeSelect
        aria-label={label}
        data={data}
        value={keyOf(trial)}
        onChange={({ target }) => setChosen(target.value)}
      />
      <TrialDetails trial={trial} />
    </Stack>
  );
}

/** It begins with the first run, and beside it another variant's: one that ended otherwise, if there is one. */
export function SideBySide(props: Props): ReactNode {
  const { trials } = props;
  const [first] = trials;
  if (!first) return <Text size="sm">No run of this case has ended.</Text>;
  const contrast = ({ variant, status }: Trial): number =>
    2 * Number(variant !== first.variant) + Number(status !== first.status);
  const second = trials.reduce(
    (best, one, at) => (contrast(one) > contrast(trials[best] as Trial) ? at : best),
    trials.length - 1,
  );
  return (
    <SimpleGrid cols={{ base: 1, sm: Math.min(trials.length, 2) }}>
      <Side {...props} label="First run" first={0} />
      {trials.length > 1 && <Side {...props} label="Second run" first={second} />}
    </SimpleGrid>
  );
}
