// `notify`: where an agent, or anything else that has news, sends it.
import { z } from "zod";
import { type Authority, hostSchema, parseAuthority } from "./network.ts";
import { besideSecrets, isOneSecret } from "./secrets.ts";

export const AGENT_NOTICES = ["paused", "completed", "failed", "cancelled", "budget"] as const;
export const NOTICE_FORMATS = ["standard", "slack", "teams"] as const;
const MAX_TARGETS = 10;

/** The host and port of an HTTP or HTTPS URL that spells them out. Secrets may stand in the rest of it. */
export function authorityOfUrl(url: string): Authority | undefined {
  const [, scheme, written = ""] = /^(https?):\/\/([^/?#${}]+)(?:[/?]|$)/i.exec(url) ?? [];
  const authority = parseAuthority(written);
  return authority && { host: authority.host, port: authority.port ?? (scheme?.length === 4 ? 80 : 443) };
}

const urlSchema = z
  .string()
  .trim()
  .max(2048)
  .refine(
    (url) => isOneSecret(url) || (authorityOfUrl(url) && !/\s|\$\{|[${]\s*secrets?:/i.test(besideSecrets(url))),
    `Expected an https:// URL with no user name, or \${secret:NAME}. A secret may also stand in its path or query`,
  );

const targetFields = {
  url: urlSchema.describe(`Where each notification is posted. It may be \${secret:NAME}.`),
  format: z.enum(NOTICE_FORMATS).default("standard").describe("`standard` is JSON, as Standard Webhooks has it."),
  secret: z
    .string()
    .trim()
    .refine(isOneSecret, `Store the signing key as a secret, and write \${secret:NAME}`)
    .optional()
    .describe("Signs a `standard` notification. Its value is `whsec_` and a key in base64."),
  host: hostSchema
    .optional()
    .describe("The only host that a `url` which is a secret may name. It may be a private one if an admin adds it."),
};

/** `events` are the names that `on` may list. */
export function notifySchema<const Event extends string>(events: readonly [Event, ...Event[]]) {
  const target = z
    .strictObject({ on: z.array(z.enum(events)).min(1).max(events.length), ...targetFields })
    .superRefine(({ url, format, secret, host }, context) => {
      const refuse = (field: string, message: string): void =>
        context.addIssue({ code: "custom", path: [field], message });
      if (secret && format !== "standard") refuse("secret", "Only the format `standard` is signed");
      if (host && !isOneSecret(url)) refuse("host", "Only for a `url` that is a secret");
    });
  return z.array(target).max(MAX_TARGETS);
}

export type NotifyTarget = z.output<ReturnType<typeof notifySchema<string>>>[number];

/** Reads one stored target, whatever events it is for. */
export const storedTargetSchema = z.object({ on: z.array(z.string()), ...targetFields });
