// `workspace.repository`: what a coding harness's workspace begins as.
import { z } from "zod";

function isPlainAddress(text: string): boolean {
  const url = URL.parse(text);
  return /^https?:\/\/\S+$/i.test(text) && url !== null && !(url.username || url.password || url.search || url.hash);
}

export const repositorySchema = z.strictObject({
  url: z
    .string()
    .max(2000)
    .refine(
      isPlainAddress,
      "Expected an https:// address with no credential or query. A credential goes in workspace.network",
    ),
  ref: z
    .string()
    .max(255)
    .regex(/^[^-\s][^\s~^:?*[\\\0]*$/, "Expected a branch, a tag or a commit")
    .optional()
    .describe("A branch, a tag or a commit. The repository's default branch, if unset."),
});

export type Repository = z.output<typeof repositorySchema>;
