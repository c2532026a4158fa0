// What a turn's programs wrote to standard error, with their model's replies in between.
import { Text, Title, type TitleOrder } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, hasStatus, type LogItem } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { Fold } from "../ui/fold.tsx";
import { Problem } from "../ui/states.tsx";

/** A log is stored in pieces. Null if it is not this user's to see. */
async function readLog(runId: string): Promise<LogItem[] | null> {
  const items: LogItem[] = [];
  try {
    for await (const item of api.runs.log(runId)) {
      const last = items.at(-1);
      if (item.kind === "log" && last?.kind === "log" && last.agent_id === item.agent_id) last.text += item.text;
      else items.push(item);
    }
  } catch (error) {
    if (hasStatus(error, 403)) return null;
    throw error;
  }
  return items;
}

function Item({ item }: { item: LogItem }): ReactNode {
  if (item.kind === "log") return <CodeBlock code={item.text} label={`log of ${item.agent_id}`} />;
  return (
    <div className="panel">
      <Fold summary={`Reply of ${item.model}`}>
        <p className="plain-text">{item.text}</p>
      </Fold>
    </div>
  );
}

/** `progress` changes as the turn goes on. `isExpected` says that the turn's own agent is a program. */
export function ProgramLog(props: {
  runId: string;
  progress: string;
  isLive: boolean;
  isExpected: boolean;
  /** The level of its heading. */
  order?: TitleOrder;
}): ReactNode {
  const { runId, progress, isLive, isExpected, order = 2 } = props;
  const { data: items, error } = useQuery({
    queryKey: ["runs", "log", runId, progress],
    queryFn: () => readLog(runId),
    placeholderData: (earlier) => earlier,
    refetchInterval: isLive && 2000,
  });
  if (!items?.length && !(isExpected && (items || error))) return null;
  return (
    <>
      <Title order={order}>Program log</Title>
      <Text size="sm" c="dimmed">
        {items?.length === 0 ? "Nothing was logged." : "Only those who may edit the agent see this."}
      </Text>
      <Problem error={error} />
      {[...(items ?? []).entries()].map(([place, item]) => (
        <Item key={place} item={item} />
      ))}
    </>
  );
}
