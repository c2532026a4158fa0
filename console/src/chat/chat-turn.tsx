import { Alert } from "@mantine/core";
import { CircleAlert } from "lucide-react";
import { memo } from "react";
import { Link } from "react-router";
import type { TurnView } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { CopyButton } from "../ui/copy-button.tsx";
import { asJson, cost, dotted, tokens } from "../ui/format.ts";
import { runPath } from "../ui/paths.ts";
import { AnswerControls, MessageControls } from "./branches/turn-controls.tsx";
import { FeedbackControls } from "./feedback.tsx";
import { Parts } from "./parts.tsx";
import { UserMessage } from "./user-message.tsx";
import { Working } from "./working.tsx";

export const ChatTurn = memo(({ turn }: { turn: TurnView }) => {
  const { id, message, parts, status, error, model, usage, run_id, output } = turn;
  // A typed answer is shown as code, in place of the text that it was read from.
  const json = output === undefined ? undefined : asJson(output);
  const shown = json && parts.at(-1)?.kind === "text" ? parts.slice(0, -1) : parts;
  const said = json ?? parts.flatMap((part) => (part.kind === "text" ? [part.text] : [])).join("\n\n");
  const modelName = model?.provider === "scripted" ? "Built-in scripted model" : model?.id;
  return (
    <article className="turn" id={id} tabIndex={-1}>
      <UserMessage message={message} />
      <MessageControls turn={turn} />
      <Parts parts={shown} status={status} />
      {json && <CodeBlock label="Output" language="json" code={json} />}
      {error && (
        <Alert color="red" icon={<CircleAlert />} p="sm" role="note">
          {error.message}
        </Alert>
      )}
      {status === "running" && <Working parts={parts} />}
      {status !== "running" && status !== "paused" && (
        <div className="footnote">
          {said && <CopyButton text={said} label="Copy the answer" />}
          <AnswerControls turn={turn} />
          {run_id && <FeedbackControls runId={run_id} />}
          <span>{dotted(status === "cancelled" && "Stopped", modelName, tokens(usage), cost(usage))}</span>
          {run_id && <Link to={runPath(run_id)}>Timeline</Link>}
        </div>
      )}
    </article>
  );
});
