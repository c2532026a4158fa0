// How an agent or an MCP server refers to a secret, and what a save records about that.
import { z } from "zod";

export const secretNameSchema = z
  .string()
  .regex(/^\w[\w.-]{0,127}$/, "A secret's name is 1 to 128 letters, digits, '_', '.' or '-'");

/** The group is `NAME` or `TEAM/NAME`. `$${` is the escape, and matches with no group. */
const REFERENCE = /\$\$\{|\$\{secret:((?:[^{}]{1,256}\/)?\w[\w.-]{0,127})\}/g;

/** The `NAME` or `TEAM/NAME` of each `${secret:…}` in a text, once each. */
export function secretsIn(template: string): string[] {
  return [...new Set([...template.matchAll(REFERENCE)].flatMap(([, reference]) => reference ?? []))];
}

/** `fillRest` is given the text between the references. It never sees a value, so a value may itself hold `${`. */
export function fillSecrets(
  template: string,
  valueFor: (reference: string) => string,
  fillRest = (text: string): string => text.replaceAll("$${", () => "${"),
): string {
  let [filled, from] = ["", 0];
  for (const { 0: written, 1: reference, index } of template.matchAll(REFERENCE)) {
    if (!reference) continue;
    filled += fillRest(template.slice(from, index)) + valueFor(reference);
    from = index + written.length;
  }
  return filled + fillRest(template.slice(from));
}

/** What is left of a text without its references and escapes. */
export const besideSecrets = (template: string): string => template.replace(REFERENCE, "");

export const isOneSecret = (text: string): boolean => /^\$\{[^{}]+\}$/.test(text) && secretsIn(text).length === 1;

/** Whether a text is one reference, perhaps after a scheme such as `Bearer`, and so holds no credential of its own. */
export function isSecretAlone(template: string): boolean {
  return isOneSecret(template.replace(/^[A-Za-z-]{1,16} /, ""));
}

/** A permission that a save gave to one place in a document: to get a secret, or to reach a non-public address. */
export const bindingSchema = z.object({
  /** A digest of the place. For a secret, that covers the destination, the header and the header's whole text. */
  place: z.string(),
  secret: z.string().optional(),
  /** Tells the secret from any other that has had its owner and name. */
  incarnation: z.string().optional(),
  /** The engine's signature over the above and the document's identity, which other writers cannot make. */
  proof: z.string(),
});

export type Binding = z.output<typeof bindingSchema>;
