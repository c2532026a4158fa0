// The port's conditions as MongoDB filters.

import { type Document, ObjectId } from "mongodb";
import { escapeRegExp } from "../../common/escape-regexp.ts";
import { type Comparison, isComparison, type Scalar } from "../store.ts";

function operators({ $exists, $hasAny, $includes, ...native }: Comparison): Document {
  return {
    ...native,
    ...($exists !== undefined && ($exists ? { $exists, $not: { $type: "null" } } : { $eq: null })),
    ...($hasAny && { $in: $hasAny }),
    ...($includes !== undefined && {
      $regex: escapeRegExp($includes).replaceAll("\0", "\\x00"),
      $options: "i",
    }),
  };
}

/** `files_id` is how a GridFS chunk names its file. */
const ID_FIELDS = ["_id", "files_id"];

/** Other writers give some documents an ObjectId, which the port knows as text. */
function eitherForm(ids: readonly Scalar[]): (Scalar | ObjectId)[] {
  return ids.flatMap<Scalar | ObjectId>((id) =>
    typeof id === "string" && /^[0-9a-f]{24}$/.test(id) ? [id, new ObjectId(id)] : [id],
  );
}

export function toFilter(where: object, shared: boolean): Document {
  const filter: Document = {};
  for (const [field, condition] of Object.entries(where)) {
    if (field === "$or" || field === "$and") {
      const parts = (condition as object[]).map((part) => toFilter(part, shared));
      if (parts.length > 0) filter[field] = parts;
      else if (field === "$or") filter.$nor = [{}];
    } else if (isComparison(field, condition)) {
      filter[field] = operators(condition);
      if (shared && field === "_id") {
        for (const list of ["$in", "$nin"] as const)
          if (condition[list]) filter._id[list] = eitherForm(condition[list]);
      }
    } else filter[field] = shared && ID_FIELDS.includes(field) ? { $in: eitherForm([condition]) } : condition;
  }
  return filter;
}
