import { createContext, Script } from "node:vm";
import { Ajv, type Options, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import type { JsonObject } from "../conversations/messages.ts";

// Tools bring schemas from anywhere, with keywords and formats of their own.
const OPTIONS: Options = { strict: false, meta: false, validateSchema: false, validateFormats: false, logger: false };

const CHECK_MILLISECONDS = 250;

type Check = (args: JsonObject) => string | undefined;

const checks = new WeakMap<JsonObject, Check>();
const timed = { script: new Script("work()"), context: createContext() };

function faultOf(validate: ValidateFunction, args: JsonObject): string | undefined {
  if (validate(args)) return undefined;
  return validate.errors
    ?.map(({ instancePath, message, params }) => {
      const detail = params.additionalProperty ?? params.allowedValues;
      return `arguments${instancePath} ${message}${detail === undefined ? "" : ` (${detail})`}`;
    })
    .join("; ");
}

/** A pattern that backtracks, or references that loop, would otherwise stall every run in the process. */
function withinLimit(check: Check): Check {
  return (args) => {
    timed.context.work = () => check(args);
    try {
      return timed.script.runInContext(timed.context, { timeout: CHECK_MILLISECONDS });
    } catch {
      return "arguments take too long to check against the tool's schema";
    } finally {
      timed.context.work = undefined;
    }
  };
}

/** A schema that does not compile checks nothing, and leaves the arguments to the tool itself. */
function compile({ $schema, $async: _, ...schema }: JsonObject): Check {
  // An instance keeps all that it ever compiled, so each schema gets its own and they are collected together.
  const ajv = String($schema).includes("draft-0") ? new Ajv(OPTIONS) : new Ajv2020(OPTIONS);
  try {
    const validate = ajv.compile(schema);
    const check: Check = (args) => faultOf(validate, args);
    return /"(pattern|patternProperties|\$\w*[rR]ef)":/.test(JSON.stringify(schema)) ? withinLimit(check) : check;
  } catch {
    return () => undefined;
  }
}

/** Why `args` do not fit `schema`, if they do not. */
export function argumentFault(schema: JsonObject, args: JsonObject): string | undefined {
  const check = checks.get(schema) ?? compile(schema);
  checks.set(schema, check);
  return check(args);
}
