import type { ReactNode } from "react";
import { relativeTime } from "./format.ts";

export function Time({ at }: { at: string }): ReactNode {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {relativeTime(at)}
    </time>
  );
}
