// What can be told of an update by reading it.
import type { Document } from "mongodb";
import { entriesOf, fieldOf, type OrderedDocument } from "../documents.ts";

export type Update = OrderedDocument | OrderedDocument[];
export type UpdateForDocument = (document: Document) => Update | Promise<Update>;

const removing = ["$unset", "$rename", "$pull", "$pullAll", "$pop"];
const overwriting = ["$set", "$inc", "$mul", "$min", "$max", "$currentDate", "$bit"];
export const updateOperators = [...overwriting, "$push", "$addToSet", ...removing];

const settingStages = ["$set", "$addFields"];
const reshapingStages = ["$project", "$replaceRoot", "$replaceWith"];

/** The operator, stage or expression by which an update can remove data, if it has one. */
export function removalIn(update: unknown): string | undefined {
  if (!Array.isArray(update)) {
    const operators = entriesOf(update);
    const pushes = operators.flatMap(([operator, fields]) => (operator === "$push" ? entriesOf(fields) : []));
    if (pushes.some(([, value]) => entriesOf(value).some(([key]) => key === "$slice"))) return "$slice";
    return operators.find(([operator]) => removing.includes(operator))?.[0];
  }
  const stage = update.flatMap(entriesOf).find(([name]) => name === "$unset" || reshapingStages.includes(name));
  return stage?.[0] ?? removingExpressionIn(update);
}

function removingExpressionIn(expression: unknown): string | undefined {
  if (expression === "$$REMOVE") return expression;
  if (Array.isArray(expression)) return expression.map(removingExpressionIn).find(Boolean);
  return entriesOf(expression)
    .filter(([key]) => key !== "$literal")
    .map(([key, operand]) => (key === "$unsetField" ? key : removingExpressionIn(operand)))
    .find(Boolean);
}

/**
 * Whether it is plain from the text that no document matches the filter after the update, which spares reading each
 * batch again. Most backfills are of this form: they `$set` a top-level field that the filter finds missing or different.
 */
export function endsMatch(filter: OrderedDocument, update: Update): boolean {
  return entriesOf(fieldOf(update, "$set")).some(([field, value]) => {
    if (/[.$]/.test(field)) return false;
    const condition = fieldOf(filter, field);
    if (fieldOf(condition, "$exists") === false && entriesOf(condition).length === 1) return true;
    if (!["string", "number", "boolean"].includes(typeof value)) return false;
    return condition === null || (fieldOf(condition, "$ne") === value && entriesOf(condition).length === 1);
  });
}

/** The fields whose values an update may remove or overwrite, or `undefined` where that may be any of them. */
export function fieldsAtRisk(update: Update): string[] | undefined {
  const paths: unknown[] = [];
  const namesIn = (fields: unknown): string[] => entriesOf(fields).map(([name]) => name);
  if (Array.isArray(update)) {
    for (const [stage, operand] of update.flatMap(entriesOf)) {
      if (reshapingStages.includes(stage)) return undefined;
      paths.push(...(settingStages.includes(stage) ? namesIn(operand) : [operand].flat()));
    }
  } else {
    for (const [operator, fields] of entriesOf(update)) {
      if (operator === "$rename") paths.push(...entriesOf(fields).flat());
      else if (overwriting.includes(operator) || removalIn({ [operator]: fields })) paths.push(...namesIn(fields));
    }
  }
  return paths.map((path) => queryPathOf(String(path)));
}

/** To set `a.b`, a pipeline replaces an `a` that is a string or a number, where an update operator would fail. */
export function parentsAtRisk(update: Update): string[] {
  const stages = Array.isArray(update) ? update.flatMap(entriesOf) : [];
  return stages
    .flatMap(([stage, fields]) => (settingStages.includes(stage) ? entriesOf(fields) : []))
    .flatMap(([path]) => [...path.matchAll(/\./g)].map(({ index }) => path.slice(0, index)));
}

/** A query reaches into an array by itself, but not into an array of arrays, so there the path stops short. */
function queryPathOf(updatePath: string): string {
  const names = updatePath.split(".");
  const isPositional = (name = ""): boolean => name.startsWith("$");
  const nested = names.findIndex((name, index) => isPositional(name) && isPositional(names[index + 1]));
  return names
    .slice(0, nested === -1 ? undefined : nested)
    .filter((name) => !isPositional(name))
    .join(".");
}
