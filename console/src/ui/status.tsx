import { Badge } from "@mantine/core";
import type { ReactNode } from "react";
import { inWords } from "./format.ts";

const TONES = {
  teal: [
    "completed",
    "available",
    "certified",
    "healthy",
    "native",
    "approved",
    "pass",
    "ok",
    "applied",
    "delivered",
    "passed",
    "live",
    "connected",
  ],
  yellow: ["paused", "experimental", "degraded", "waiting", "pending", "needs_input", "warn", "expired"],
  red: ["failed", "unhealthy", "blocked", "unsupported", "rejected", "fail", "error", "over_budget"],
  indigo: ["running", "queued", "rollout"],
};

/** Always a word, so that colour is never the only sign. */
export function Status({ is, label = inWords(is) }: { is: string; label?: string }): ReactNode {
  const color = Object.entries(TONES).find(([, statuses]) => statuses.includes(is))?.[0] ?? "gray";
  return <Badge color={color}>{label}</Badge>;
}
