import type { StructuredPatchHunk } from "diff";

/** In a unified diff, an empty side names the line before it. */
export const hunkHeader = ({ oldStart, oldLines, newStart, newLines }: StructuredPatchHunk): string =>
  `@@ -${oldLines ? oldStart : oldStart - 1},${oldLines} +${newLines ? newStart : newStart - 1},${newLines} @@`;
