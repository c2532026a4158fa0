import type { FieldPath, Fix } from "./report.ts";

type Container = Record<string | number, unknown>;

function containerAt(value: unknown, [key, ...rest]: FieldPath): Container | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (key === undefined) return value as Container;
  return Object.hasOwn(value, key) ? containerAt((value as Container)[key], rest) : undefined;
}

/** A copy of the draft that a report was made for, with any of that report's fixes applied. */
export function applyFixes<Draft extends object>(
  draft: Draft,
  fixes: readonly Pick<Fix, "path" | "operation" | "value">[],
): Draft {
  const fixed = structuredClone(draft);
  // Each place is found before anything moves, and list items go last, so the order of the fixes does not matter.
  const places = fixes.map((fix) => ({ ...fix, container: containerAt(fixed, fix.path.slice(0, -1)) }));
  const lists = new Set<unknown[]>();
  for (const { container, path, operation, value } of places) {
    const key = path.at(-1);
    if (!container || key === undefined) continue;
    if (operation === "replace") container[key] = structuredClone(value);
    else delete container[key];
    if (Array.isArray(container)) lists.add(container);
  }
  for (const list of lists) list.splice(0, list.length, ...list.filter((_, at) => at in list));
  return fixed;
}
