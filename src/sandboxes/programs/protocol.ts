// What the engine and a worker say to each other about a program's files.
import { z } from "zod";

/** All that packages are built for. Null stands for what the sandbox lacks. */
export const platformSchema = z.object({
  system: z.string().max(500),
  node: z.string().max(500),
  python: z.string().max(5000).nullable(),
  hasPip: z.boolean(),
});
export type Platform = z.output<typeof platformSchema>;

/** Files of the workspace that had a name which the code has too, each with its new name. */
export const renamedSchema = z.array(z.tuple([z.string().max(300), z.string().max(300)]));

/** `only` lists the files of the code that the setup gets. Absent, it gets them all. */
export interface SetupRequest {
  only?: string[];
}

export interface AttachedFile {
  name: string;
  base64: string;
}
