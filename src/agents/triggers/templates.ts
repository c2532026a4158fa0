// A trigger's `when`, `conversation` and `message`. An event is only ever a value in them, and is never rendered itself.
import type { Trigger } from "../../domain/triggers.ts";
import { type Node, parseTemplate, TemplateError } from "../jinja/syntax.ts";
import { compileTemplate } from "../jinja/template.ts";
import type { Mapping, Value } from "../jinja/values.ts";

export const TEMPLATE_FIELDS = ["when", "conversation", "message"] as const;
export type TemplateField = (typeof TEMPLATE_FIELDS)[number];

export interface EventValues {
  body?: Value;
  headers?: Mapping;
  trigger: { id: string; time: string };
}

const WHOLE_BODY = "{{ body if body is string else body | tojson }}";

/** `when` is an expression, which people also write between braces. */
function sourceOf(field: TemplateField, written: string): string {
  if (field !== "when") return written;
  const expression = written.trim().replace(/^\{\{(.*)\}\}$/s, "$1");
  return `{{ "yes" if (${expression}) else "" }}`;
}

/** The parser's own complaint would be about the template that `sourceOf` puts around the expression. */
function requireExpression(source: string): void {
  try {
    if (parseTemplate(source, String).length === 1) return;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
  }
  throw new TemplateError('Write one Jinja expression, such as: body.status == "firing" and not body.muted');
}

/** Throws a `TemplateError` if the field cannot be rendered, whatever the event. */
export function treeOfField(field: TemplateField, written: string): Node[] {
  const source = sourceOf(field, written);
  if (field === "when") requireExpression(source);
  compileTemplate(source);
  return parseTemplate(source, String);
}

/** Undefined for a field that is not set. The message of a `TemplateError` begins with the field's name. */
export function renderField(trigger: Trigger, field: TemplateField, values: EventValues): string | undefined {
  const written = trigger[field] ?? (field === "message" ? WHOLE_BODY : undefined);
  if (written === undefined) return undefined;
  try {
    return compileTemplate(sourceOf(field, written))({ ...values });
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    throw new TemplateError(`${field}: ${error.message}`, { cause: error });
  }
}
