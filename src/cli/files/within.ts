import { isAbsolute, relative, sep } from "node:path";

export function isWithin(folder: string, place: string): boolean {
  const path = relative(folder, place);
  return path.split(sep)[0] !== ".." && !isAbsolute(path);
}
