import type { Document } from "mongodb";
import type { OrderedDocument } from "../documents.ts";
import type { Update, UpdateForDocument } from "./updates.ts";

/** One update statement. */
export interface Edit {
  filter: OrderedDocument;
  update: Update;
  arrayFilters?: OrderedDocument[];
}

/** What every kind of data migration comes down to. */
export interface Change {
  collection: string;
  /** Matches the documents that need the change. None may match once it is made. */
  filter: OrderedDocument;
  how: Edit[] | UpdateForDocument | "delete";
  /** For updates that are made for each document. */
  arrayFilters?: OrderedDocument[];
  /** For a rename: each field that is removed, and the field that has to hold its value. */
  copiedTo?: Record<string, string>;
  /** Whether to save each result beside its original, for a restore that has to keep later writes. */
  savesResults?: boolean;
}

export function editing(collection: string, { filter, update, arrayFilters }: Edit): Change {
  return { collection, filter, how: [{ filter, update, arrayFilters }] };
}

/**
 * Unsets paths such as `orders.$[].lines.$[].note`. A bare `$[]` fails on a document whose array is missing or is
 * not one, so each field gets a statement that goes only into the documents and elements that have it.
 */
export function unsetting(collection: string, fields: string[]): Change {
  const paths = fields.map(splitAtArrays);
  return {
    collection,
    // Looser than the edits, so that a field in an array which the path does not declare fails the step.
    filter: { $or: paths.map((parts) => having(parts, false)) },
    how: paths.map((parts) => {
      const inner = parts.slice(1);
      const element = (level: number): string => [`e${level}`, inner[level]].filter(Boolean).join(".");
      const path = [parts[0], ...inner.map((_part, level) => element(level).replace(/^e\d+/, "$[$&]"))].join(".");
      return {
        filter: having(parts, true),
        update: { $unset: { [path]: "" } },
        arrayFilters: inner.map((_part, level) => having([element(level), ...inner.slice(level + 1)], true)),
      };
    }),
  };
}

/** `a.b.$[].$[].c` gives `["a.b", "", "c"]`. */
function splitAtArrays(field: string): string[] {
  return field.split(".$[]").map((part) => part.replace(/^\./, ""));
}

/** A query for the path. Queries reach into arrays by themselves and updates do not, so `exactly` forbids that. */
function having([path = "", ...inner]: string[], exactly: boolean): Document {
  const condition = inner.length === 0 ? { $exists: true } : { $elemMatch: having(inner, exactly) };
  if (path === "") return condition;
  const names = path.split(".");
  const parents = names.flatMap((name, index) =>
    exactly && index > 0 && !/^\d+$/.test(name) ? [names.slice(0, index).join(".")] : [],
  );
  return Object.fromEntries([...parents.map((parent) => [parent, { $not: { $type: "array" } }]), [path, condition]]);
}
