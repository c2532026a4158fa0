import { type Approval, api, type ResumeData, refresh } from "../api.ts";

/** Gives the function that resumes the run with the user's answer. */
export const answerTo =
  ({ run: { agent_id, conversation_id }, interrupt: { interrupt_id } }: Approval) =>
  (resume_data: ResumeData): Promise<unknown> =>
    api.runs
      .resume({ agent_id, conversation_id, interrupt_id, resume_data })
      .finally(() => refresh("approvals", "conversations"));
