import type { ReactNode } from "react";
import type { ToolPart } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { asJson } from "../ui/format.ts";
import { CallStory, resultOf } from "./call-outcome.tsx";

interface Props {
  call: Pick<ToolPart, "args" | "original_args" | "outcome" | "result" | "decision" | "decided">;
  /** The work of the subagent that it ran. */
  children?: ReactNode;
}

export function CallDetails({ call, children }: Props): ReactNode {
  const { args, original_args } = call;
  const result = resultOf(call);
  return (
    <>
      <CodeBlock label="Arguments" language="json" code={asJson(args)} />
      {original_args && <CodeBlock label="Arguments before the edit" language="json" code={asJson(original_args)} />}
      <CallStory call={call} />
      {children}
      {result !== undefined && (
        <CodeBlock label="Result" language={/^[[{]/.test(result) ? "json" : undefined} code={result} />
      )}
    </>
  );
}
