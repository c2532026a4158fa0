import { Ajv, type Options, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import type { JsonObject } from "../conversations/messages.ts";

// Tools bring schemas from anywhere, with keywords and formats of their own.
const OPTIONS: Options = { strict: false, meta: false, validateSchema: false, validateFormats: false, logger: false };

const validators = new WeakMap<JsonObject, ValidateFunction | undefined>();

/** A schema that does not compile checks nothing, and leaves the arguments to the tool itself. */
function compile({ $schema, $async: _, ...schema }: JsonObject): ValidateFunction | undefined {
  // An instance keeps all that it ever compiled, so each schema gets its own and they are collected together.
  const ajv = String($schema).includes("draft-0") ? new Ajv(OPTIONS) : new Ajv2020(OPTIONS);
  try {
    return ajv.compile(schema);
  } catch {
    return undefined;
  }
}

/** Why `args` do not fit `schema`, if they do not. */
export function argumentFault(schema: JsonObject, args: JsonObject): string | undefined {
  if (!validators.has(schema)) validators.set(schema, compile(schema));
  const validate = validators.get(schema);
  if (!validate || validate(args)) return undefined;
  return validate.errors
    ?.map(({ instancePath, message, params }) => {
      const detail = params.additionalProperty ?? params.allowedValues;
      return `arguments${instancePath} ${message}${detail === undefined ? "" : ` (${detail})`}`;
    })
    .join("; ");
}
