// A call in which a coding harness ran commands or edited files. It is fetched with the first such call.
import { resultIsOutput } from "@engine/domain/tool-details.ts";
import { Text } from "@mantine/core";
import { FilePen, SquareTerminal } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import type { ToolDetail, ToolPart } from "../../api.ts";
import { Fold } from "../../ui/fold.tsx";
import { count, dotted, withVisibleBidi } from "../../ui/format.ts";
import { Status } from "../../ui/status.tsx";
import { CallDetails } from "../call-details.tsx";
import { CallOutcome, CallStory, resultOf } from "../call-outcome.tsx";
import { type Line, Listing, linesOfDiff, linesOfOutput, Tally } from "./listing.tsx";

const FIRST_LINES = { command: 8, edit: 40 };
/** A longer command does not fit in the call's heading, so it is repeated in full. */
const HEADING_CHARACTERS = 60;

type Step = Exclude<ToolDetail, { kind: "plan" }> & { title: string; lines: Line[] };

function stepsOf(call: ToolPart): Step[] {
  const output = resultIsOutput(call.details) ? resultOf(call) : undefined;
  return (call.details ?? []).flatMap((detail): Step[] => {
    if (detail.kind === "plan") return [];
    return detail.kind === "edit"
      ? [{ ...detail, title: withVisibleBidi(detail.path), lines: linesOfDiff(detail.diff.split("\n")) }]
      : [{ ...detail, title: withVisibleBidi(detail.command), lines: linesOfOutput(detail.output ?? output ?? "") }];
  });
}

function gistOf(steps: Step[]): string {
  const counts = [...Map.groupBy(steps, ({ kind }) => kind)].map(([kind, { length }]) => count(length, kind));
  return steps.length > 1 ? dotted(...counts) : (steps[0]?.title.slice(0, 200) ?? "");
}

const exitCodeOf = (step: Step): number | undefined => (step.kind === "command" && step.exit_code) || undefined;

function StepListing({ step, isAlone }: { step: Step; isAlone: boolean }): ReactNode {
  const { kind, title, lines } = step;
  const isInHeading = isAlone && title.length <= HEADING_CHARACTERS && !title.includes("\n");
  const exitCode = !isAlone && exitCodeOf(step);
  return (
    <Listing
      heading={isInHeading ? undefined : `${kind === "command" ? "$ " : ""}${title}`}
      lines={exitCode ? [{ text: `Exit code ${exitCode}`, isRemark: true }, ...lines] : lines}
      first={FIRST_LINES[kind]}
    />
  );
}

/** `children` stands in for the outcome while the call has not ended. */
export default function CodingCall({ call, children }: { call: ToolPart; children: ReactNode }): ReactNode {
  const steps = useMemo(() => stepsOf(call), [call]);
  const edits = steps.filter(({ kind }) => kind === "edit");
  const exitCode = call.outcome ? undefined : steps.map(exitCodeOf).findLast(Boolean);
  const summary = (
    <>
      {edits.length === steps.length ? <FilePen /> : <SquareTerminal />}
      <Text span inherit truncate ff="monospace" fw={600} flex={1}>
        {gistOf(steps)}
      </Text>
      {edits.length > 0 && <Tally lines={edits.flatMap(({ lines }) => lines)} />}
      {exitCode ? (
        <Status is="failed" label={`Exit code ${exitCode}`} />
      ) : (
        <CallOutcome call={call}>{children}</CallOutcome>
      )}
    </>
  );
  return (
    <div className="panel">
      <Fold summary={summary} open>
        {steps.map((step) => (
          <StepListing key={step.id} step={step} isAlone={steps.length === 1} />
        ))}
        <CallStory call={call} />
        <div className="reasoning">
          <Fold summary={`The call to ${call.name}`}>
            <CallDetails call={call} />
          </Fold>
        </div>
      </Fold>
    </div>
  );
}
