// The install script imports this before any dependency is there, so it can use only Node.js's own modules.
import { statSync } from "node:fs";

/** @type {(path: string) => number} When the file last changed, in milliseconds, or 0 if it is missing. */
export const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
