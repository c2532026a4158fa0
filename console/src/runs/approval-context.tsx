import { requesterName } from "@engine/domain/run-words.ts";
import { Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Approval } from "../api.ts";
import { Facts } from "../ui/facts.tsx";

/** As plain text, so that nothing a model or a payload wrote can pass for part of the page. */
const written = (text: string | null): ReactNode =>
  text && (
    <Text size="sm" className="written" tabIndex={0}>
      {text}
    </Text>
  );

/** Who asked for what, for someone who may not have seen the conversation. */
export function ApprovalContext({ approval: { run, context } }: { approval: Approval }): ReactNode {
  const { requester, trigger, message, task, said } = context;
  const facts = {
    Agent: run.agent_name ?? run.agent_id,
    "Runs as": requesterName(requester),
    Trigger: trigger?.id,
    "Set off by": trigger?.sender,
    Message: written(message),
    "Subagent's task": written(task),
    "The agent said": written(said),
  };
  return <Facts facts={facts} />;
}
