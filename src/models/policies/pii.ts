import { hash } from "node:crypto";
import { z } from "zod";
import type { Agent } from "../../domain/agent.ts";
import { findPii, PII_TYPES, type PiiType } from "../../domain/pii-detectors.ts";
import { RunFailure } from "../../domain/policy.ts";
import type { Screen } from "../../domain/screen.ts";
import { defineMiddleware } from "./middleware.ts";

/** Each leaves enough for a person to recognize their own. */
const MASKS: Record<PiiType, (value: string) => string> = {
  email: (value) => value.replace(/@.*\./, "@****."),
  credit_card: (value) => value.replace(/\d(?=(?:\D?\d){4})/g, "*"),
  ip: (value) => value.replace(/\w+(?=[.:])/g, "*"),
  mac_address: (value) => value.replace(/\w\w(?=[:-])/g, "**"),
  url: () => "[MASKED_URL]",
};

const params = z.object({
  pii_type: z.enum(PII_TYPES).default("email"),
  strategy: z.enum(["redact", "mask", "hash", "block"]).default("redact"),
});

type Rule = z.output<typeof params>;

function screen(text: string, { pii_type: type, strategy }: Rule): string {
  function replacement(value: string): string {
    if (strategy === "redact") return `[REDACTED_${type.toUpperCase()}]`;
    if (strategy === "mask") return MASKS[type](value);
    if (strategy === "hash") return `<${type}_hash:${hash("sha256", value).slice(0, 8)}>`;
    throw new RunFailure("pii_blocked", `This agent does not take messages with personal data of the type '${type}'`);
  }
  let cleaned = "";
  let position = 0;
  for (const { index, value } of findPii(text, type)) {
    cleaned += text.slice(position, index) + replacement(value);
    position = index + value.length;
  }
  return cleaned + text.slice(position);
}

export const pii = defineMiddleware({
  key: "pii",
  label: "PII Detection",
  description: "Detects and handles Personally Identifiable Information",
  allowMultiple: true,
  params,
  // It wraps no call. Text is screened where it enters, before it is stored: see `piiScreen`.
  create: () => ({}),
});

/** A misspelt rule fails the turn elsewhere. Here it redacts, so that what is stored beside that turn is still screened. */
const storedRule = z.object({
  pii_type: params.shape.pii_type.catch("email"),
  strategy: params.shape.strategy.catch("redact"),
});

type Ruler = Pick<Agent, "features"> | undefined;

function rulesOf(agents: readonly Ruler[]): Rule[] {
  return agents
    .flatMap((agent) => agent?.features?.middleware ?? [])
    .filter(({ type, enabled }) => type === pii.key && enabled)
    .map((entry) => storedRule.parse(entry.params));
}

/** Applies the PII rules of these agents to what a person wrote. A rule that blocks throws. */
export function piiScreen(...agents: Ruler[]): Screen {
  const rules = rulesOf(agents);
  return (text) => rules.reduce(screen, text);
}

/** For text that its sender cannot reword, such as a title or what a client adds. A rule that blocks redacts instead. */
export function piiRedactor(...agents: Ruler[]): Screen {
  const rules = rulesOf(agents).map(
    (rule): Rule => (rule.strategy === "block" ? { ...rule, strategy: "redact" } : rule),
  );
  return (text) => rules.reduce(screen, text);
}
