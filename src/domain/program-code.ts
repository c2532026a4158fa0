// The files of a program's folder, as they are uploaded and downloaded.
import { z } from "zod";

export const MAX_CODE_BYTES = 32 * 1024 * 1024;
export const MAX_CODE_FILES = 20_000;
const MAX_NAME_BYTES = 255;
const MAX_DEPTH = 64;

export const codeIdSchema = z.string().regex(/^[\da-f]{64}$/, "Must be the id that an upload of code gave");

const isName = (name: string): boolean =>
  !["", ".", ".."].includes(name) && !name.includes("\0") && new TextEncoder().encode(name).length <= MAX_NAME_BYTES;

const pathSchema = z
  .string()
  .max(1024)
  .refine((path) => path.isWellFormed() && path.split("/").every(isName), "Must be a path inside the folder")
  .refine((path) => path.split("/").length <= MAX_DEPTH, `Must be at most ${MAX_DEPTH} levels deep`)
  .describe("From the folder, with `/` between names.");

export const codeFileSchema = z.union([
  z.strictObject({ path: pathSchema, base64: z.string(), executable: z.boolean().optional() }),
  z.strictObject({
    path: pathSchema,
    link: z.string().min(1).max(1024).describe("What a symbolic link says. It must stay inside the folder."),
  }),
]);
export type CodeFile = z.output<typeof codeFileSchema>;
