import type { ReactNode } from "react";
import { CodeBlock } from "../markdown/code-block.tsx";
import { asJson } from "../ui/format.ts";

export function CallDetails({
  args,
  result,
  children,
}: {
  args: object;
  result?: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <>
      <CodeBlock label="Arguments" language="json" code={asJson(args)} />
      {children}
      {result !== undefined && (
        <CodeBlock label="Result" language={/^[[{]/.test(result) ? "json" : undefined} code={result} />
      )}
    </>
  );
}
