// What became of a tool call, in a chat and in a timeline.
import { Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { ToolPart } from "../api.ts";
import { inWords } from "../ui/format.ts";
import { Status } from "../ui/status.tsx";
import { Time } from "../ui/time.tsx";

type Call = Pick<ToolPart, "outcome" | "result" | "decision" | "decided">;

/** For these the stored result is the engine's note to the model, and not the tool's answer. */
const WITHOUT_RESULT = {
  unknown: {
    tone: "warn",
    label: "Outcome unknown",
    meaning: "It was cut off while it ran, so it may have taken effect. Check before you ask for it again.",
  },
  abandoned: {
    tone: "abandoned",
    label: "Not run",
    meaning: "The answer ended, or a new message came, before it started.",
  },
  rejected: { tone: "rejected", label: "Rejected", meaning: "It did not run." },
  dismissed: { tone: "dismissed", label: "Dismissed", meaning: "The form was closed unanswered." },
};

function endingOf({ outcome, decision }: Call): (typeof WITHOUT_RESULT)[keyof typeof WITHOUT_RESULT] | undefined {
  const ending = outcome ?? (decision === "approved" ? undefined : decision);
  return ending && WITHOUT_RESULT[ending];
}

/** The tool's own answer, if it gave one. */
export const resultOf = (call: Call): string | undefined => (endingOf(call) ? undefined : call.result?.text);

/** `children` stands in while the call has not ended. */
export function CallOutcome({ call, children }: { call: Call; children?: ReactNode }): ReactNode {
  const ending = endingOf(call);
  if (ending) return <Status is={ending.tone} label={ending.label} />;
  if (!call.result) return children;
  if (call.result.is_error) return <Status is="failed" />;
  return <Status is="completed" label={call.decision ? "Approved and done" : "Done"} />;
}

/** Who decided on the call, and why it has no result. */
export function CallStory({ call }: { call: Call }): ReactNode {
  const { decision, decided } = call;
  const ending = endingOf(call);
  return (
    <>
      {decision && decided && (
        <Text size="sm" c="dimmed">
          {inWords(decision)} by {decided.by.email ?? decided.by.subject}, <Time at={decided.at} />
          {decided.reason && `: ${decided.reason}`}
        </Text>
      )}
      {ending && <Text size="sm">{ending.meaning}</Text>}
    </>
  );
}
