// Checks a value against a JSON Schema, and words the faults for a model to mend.
import type { ErrorObject, Options, ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import { isJsonObject } from "../../common/exact-json.ts";
import { cloneJson } from "../../common/map-json.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { portableSchema } from "./dialects.ts";
import { standIn, useExactKeywords } from "./exact-keywords.ts";
import { regExpOf } from "./patterns.ts";
import { withinBudget } from "./time-budget.ts";

const OPTIONS: Options = {
  // Tools bring schemas from anywhere, with keywords of their own.
  strict: false,
  meta: false,
  validateSchema: false,
  logger: false,
  allErrors: true,
  verbose: true,
  // Or an absent argument named `constructor` would be found on the prototype.
  ownProperties: true,
  // Or a definition would be compiled once for each reference to it.
  inlineRefs: false,
  code: {
    optimize: false,
    regExp: Object.assign((pattern: string) => regExpOf(pattern) as RegExp, { code: "regExpOf" }),
  },
};

const MAX_NAMED_FAULTS = 10;

/** The value to go on with, or why there is none. */
export type Verdict = { value: unknown; fault?: undefined } | { value?: undefined; fault: string };

/** Undefined if it takes too long. `subject` is whose time budget a slow check is charged to. */
export type Check = (value: unknown, subject: string) => Verdict | undefined;

function describe({ instancePath, message, params, parentSchema }: ErrorObject, name: string): string {
  const where = name + instancePath.slice(0, 200);
  const unknown: string | undefined = params.additionalProperty ?? params.unevaluatedProperty;
  if (unknown === undefined) return `${where} ${message}`;
  const known = Object.keys(parentSchema?.properties ?? {}).join(", ");
  return `${where} ${message} (${unknown.slice(0, 200)})${known && `, only ${known}`}`;
}

function faultOf(errors: ErrorObject[], name: string): string {
  const named = [...new Set(errors.slice(0, MAX_NAMED_FAULTS).map((error) => describe(error, name)))].join("; ");
  return errors.length > MAX_NAMED_FAULTS ? `${named}; and ${errors.length - MAX_NAMED_FAULTS} more` : named;
}

/** `value` without the members that `errors` are about. */
function without(value: unknown, errors: ErrorObject[]): unknown {
  const copy = cloneJson(value);
  for (const { instancePath } of errors) {
    const keys = instancePath.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    const parent = keys.slice(1, -1).reduce((part, key) => (part as JsonObject)[key], copy);
    if (isJsonObject(parent)) delete parent[keys.at(-1) as string];
  }
  return copy;
}

function check(validate: ValidateFunction, value: unknown, name: string): Verdict {
  const errorsOf = (tried: unknown): ErrorObject[] => (validate(standIn(tried)) ? [] : (validate.errors ?? []));
  const errors = errorsOf(value);
  if (errors.length === 0) return { value };
  // Many models write null for an optional member that they mean to leave out.
  const nulls = errors.filter(({ data }) => data === null);
  if (nulls.length === 0) return { fault: faultOf(errors, name) };
  const shorter = without(value, nulls);
  const remaining = errorsOf(shorter);
  return remaining.length === 0 ? { value: shorter } : { fault: faultOf(remaining, name) };
}

/** Throws if the schema does not compile. Faults call the value by `name`. */
export function compileCheck(given: JsonObject, name: string): Check {
  const { schema, hasOldTuples } = portableSchema(given);
  // An instance keeps all that it ever compiled, so each schema gets its own and they are collected together.
  const ajv = hasOldTuples ? new Ajv2019(OPTIONS) : new Ajv2020(OPTIONS);
  useExactKeywords(ajv);
  const validate = ajv.compile(schema);
  const mayStall = /"(pattern|patternProperties|\$ref)":/.test(JSON.stringify(schema));
  if (!mayStall) return (value) => check(validate, value, name);
  return (value, subject) => withinBudget(subject, () => check(validate, value, name));
}
