import { Alert } from "@mantine/core";
import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { hasCode, type ResumeData } from "../api.ts";

/** True if the engine refused an answer because its question no longer waits. */
export const isTooLate = (error: unknown): boolean => hasCode(error, "harness_session_conflict");

export interface LateAnswer {
  answer: ResumeData;
  /** It says what was decided instead. */
  refusal: Error;
}

function whatWasSent(answer: ResumeData): string {
  if (answer.type === "form_input") return "Your answer to the form";
  if (answer.type === "client_tools") return "Your answer";
  const { decisions } = answer;
  if (decisions.length > 1) return "Your decisions";
  return decisions[0]?.decision === "reject" ? "Your rejection" : "Your approval";
}

interface Props {
  late: LateAnswer;
  onClose(): void;
  children?: ReactNode;
}

/** Shown apart from the question's card, since that goes as soon as the page has caught up. */
export function TooLate({ late: { answer, refusal }, onClose, children }: Props): ReactNode {
  return (
    <Alert
      color="yellow"
      icon={<TriangleAlert />}
      title={`${whatWasSent(answer)} came too late`}
      p="sm"
      flex="none"
      withCloseButton
      closeButtonLabel="Close this notice"
      onClose={onClose}
    >
      {refusal.message} {children}
    </Alert>
  );
}
