// A delivery as a trigger's templates see it.
import type { Mapping, Value } from "../../agents/jinja/values.ts";
import { EngineError, messageOf } from "../../common/errors.ts";
import { parseJson } from "../../common/exact-json.ts";
import { jsonShapeFault } from "../../common/json-shape.ts";
import { CHAIN_HEADER, isCredentialHeader } from "../../domain/triggers.ts";
import type { Delivery } from "../../triggers/signatures.ts";

function readJson(text: string): Value {
  const fault = jsonShapeFault(text);
  if (fault) throw new EngineError(413, `The body ${fault}`, { code: "request_too_complex" });
  try {
    return parseJson(text.trim()) as Value;
  } catch (error) {
    throw new EngineError(400, `The body is not valid JSON: ${messageOf(error)}`, { code: "invalid_json" });
  }
}

const looksLikeJson = (text: string): boolean => /^\s*[{[]/.test(text);

/** JSON, a form, or else text. */
export function bodyOf({ headers, bytes }: Delivery): Value {
  const [type, text] = [headers["content-type"] ?? "", new TextDecoder().decode(bytes)];
  if (!text.trim()) return {};
  if (/[/+]json\b/i.test(type)) return readJson(text);
  if (!/x-www-form-urlencoded/i.test(type)) return text;
  // `curl -d` calls whatever it sends a form.
  if (looksLikeJson(text)) return readJson(text);
  const form = Object.fromEntries(new URLSearchParams(text));
  // GitHub's forms and Slack's interactions hold their JSON in this one field.
  return form.payload && looksLikeJson(form.payload) ? readJson(form.payload) : form;
}

export function headersOf({ headers }: Delivery): Mapping {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !isCredentialHeader(name)));
}

export function chainOf({ headers }: Delivery): string[] {
  return headers[CHAIN_HEADER]?.match(/[\w-]{1,32}/g) ?? [];
}
