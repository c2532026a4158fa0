// Secrets as clients see them: never with a value.
import { z } from "zod";
import { hostSchema } from "../../domain/network.ts";
import { timestamp } from "../../domain/timestamp.ts";

export const MAX_VALUE_CHARACTERS = 65_536;

/** `echo` and editors end a line. A value of several lines, such as a private key, may need its last line ending. */
function withoutLineEnding(value: string): string {
  const [, line] = /^([^\r\n]*)[\r\n]*$/.exec(value) ?? [];
  return line ?? value;
}

export const teamField = z.string().trim().min(1).max(256).optional();

export const secretFieldsSchema = z.strictObject({
  value: z
    .string()
    .max(MAX_VALUE_CHARACTERS)
    .refine((value) => value.trim() !== "", "The value is empty")
    .refine((value) => !value.includes("\0") && value.isWellFormed(), "The value is not text. Encode it as base64")
    .overwrite(withoutLineEnding)
    .describe("A single line is stored without its line ending."),
  team: teamField.describe("The slug of the team that owns it. Left out, it is the caller's own."),
  hosts: z
    .array(hostSchema)
    .max(50)
    .optional()
    .describe("The only hosts that it may be sent to. Left out, the stored list stays. An empty list lifts it."),
});

export const secretViewSchema = z.object({
  name: z.string(),
  team: z.string().optional(),
  user: z.string().optional().describe("The subject of its owner, if that is another user. Only admins see these."),
  hosts: z.array(z.string()).describe("Empty if whoever binds it chooses where it goes."),
  used_by: z.array(z.object({ type: z.enum(["agent", "mcp_server", "budget"]), id: z.string(), name: z.string() })),
  used_by_hidden: z.int().describe("How many more use it that the caller may not see."),
  created_at: timestamp,
  updated_at: timestamp,
});

export const rotationSchema = z.object({
  key_id: z.string().describe("A fingerprint of the key that is now in use."),
  rotated: z.int().describe("How many secrets were encrypted anew."),
  unreadable: z.int().describe("How many were under a key that the engine lacks."),
});

export type SecretFields = z.output<typeof secretFieldsSchema>;
export type SecretView = z.output<typeof secretViewSchema>;
export type SecretRotation = z.output<typeof rotationSchema>;

/** Whose secret a request means: a team's, another user's, or with neither the caller's own. */
export type SecretOwner = Pick<SecretView, "team" | "user">;
