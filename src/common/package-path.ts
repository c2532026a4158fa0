import { join } from "node:path";

/** The absolute path of a file or folder of the engine's package. It is the same from `src` and from `dist`. */
export const packagePath = (path: string): string => join(import.meta.dirname, "../..", path);
