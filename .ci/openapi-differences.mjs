// Every way in which one OpenAPI document is more than an addition to another.
import { isDeepStrictEqual } from "node:util";

const LOWER_BOUNDS = ["minLength", "minItems", "minimum"];
const UPPER_BOUNDS = ["maxLength", "maxItems", "maximum"];

/** A schema as the list of its alternatives, each with at most one type. */
function variants(schema, document) {
  if (schema.$ref) return variants(document.components.schemas[schema.$ref.split("/").at(-1)], document);
  const alternatives = schema.anyOf ?? schema.oneOf;
  if (alternatives) return alternatives.flatMap((alternative) => variants(alternative, document));
  return [schema.type].flat().map((type) => ({ ...schema, type }));
}

const valuesOf = (schema) => schema.enum ?? ("const" in schema ? [schema.const] : undefined);
const changed = (what, now, was) =>
  `${what} is ${JSON.stringify(now) ?? "unset"}, was ${JSON.stringify(was) ?? "unset"}`;

/** All that a client could send must still be accepted, and mean the same. */
function* requestFaults(was, now) {
  if (valuesOf(now) && !valuesOf(was)?.every((value) => valuesOf(now).includes(value))) {
    yield changed("enum", valuesOf(now), valuesOf(was));
  }
  if (now.pattern && now.pattern !== was.pattern) yield changed("pattern", now.pattern, was.pattern);
  if (now.additionalProperties === false && was.additionalProperties !== false) yield "refuses unknown keys";
  for (const key of LOWER_BOUNDS) {
    if (now[key] > (was[key] ?? -Number.MAX_SAFE_INTEGER)) yield changed(key, now[key], was[key]);
  }
  for (const key of UPPER_BOUNDS) {
    if (now[key] < (was[key] ?? Number.MAX_SAFE_INTEGER)) yield changed(key, now[key], was[key]);
  }
}

export function differences(frozen, ours) {
  const found = [];
  const report = (place, fault) => found.push(`${place}: ${fault}`);

  function compareSchemas(place, was, now, isRequest) {
    const [before, after] = [variants(was, frozen), variants(now, ours)];
    if (isRequest && "default" in was && !isDeepStrictEqual(was.default, now.default)) {
      report(place, changed("default", now.default, was.default));
    }
    // What a client sends may widen, and what it is sent may narrow.
    const [narrower, wider] = isRequest ? [before, after] : [after, before];
    for (const one of narrower) {
      const other = wider.find(({ type }) => type === one.type || type === undefined);
      // A client was written against the first form of a type. Each further form has a place of its own in the report.
      const isFurther = !isRequest && one !== narrower.find(({ type }) => type === one.type);
      if (!other) report(place, `type ${one.type ?? "any"} is ${isRequest ? "no longer accepted" : "new"}`);
      else
        compareVariants(
          isFurther ? `${place} (further form)` : place,
          ...(isRequest ? [one, other] : [other, one]),
          isRequest,
        );
    }
  }

  function compareVariants(place, was, now, isRequest) {
    if (isRequest) for (const fault of requestFaults(was, now)) report(place, fault);
    else if (valuesOf(was) && !valuesOf(now)?.every((value) => valuesOf(was).includes(value))) {
      report(place, changed("enum", valuesOf(now), valuesOf(was)));
    }
    if (was.items) compareSchemas(`${place}[]`, was.items, now.items ?? {}, isRequest);
    if ([was, now].every(({ additionalProperties }) => typeof additionalProperties === "object")) {
      compareSchemas(`${place}.*`, was.additionalProperties, now.additionalProperties, isRequest);
    }
    for (const name of now.required ?? []) {
      if (isRequest && !was.required?.includes(name)) report(`${place}.${name}`, "is now required");
    }
    for (const [name, property] of Object.entries(was.properties ?? {})) {
      const inner = `${place}.${name}`;
      if (!now.properties?.[name]) report(inner, "is missing");
      else if (was.required?.includes(name) && !now.required?.includes(name)) report(inner, "is no longer required");
      if (now.properties?.[name]) compareSchemas(inner, property, now.properties[name], isRequest);
    }
  }

  function compareContent(place, was, now, isRequest) {
    for (const [type, { schema }] of Object.entries(was.content ?? {})) {
      if (now.content?.[type]) compareSchemas(place, schema, now.content[type].schema, isRequest);
      else report(place, `${type} is missing`);
    }
  }

  function compareParameters(place, was, now) {
    const sameAs = (one) => (other) => one.name === other.name && one.in === other.in;
    // The headers that carry a credential were parameters. Here they are security schemes, or not needed at all.
    const credentials = Object.values(ours.components.securitySchemes).map(({ type, name }) => ({
      in: "header",
      name: type === "http" ? "authorization" : name,
    }));
    for (const before of was.parameters ?? []) {
      const after = now.parameters?.find(sameAs(before));
      if (after) compareSchemas(`${place} ${before.in}.${before.name}`, before.schema, after.schema, true);
      else if (!credentials.some(sameAs(before))) report(place, `parameter ${before.name} is missing`);
    }
    for (const after of now.parameters ?? []) {
      const wasRequired = was.parameters?.find(sameAs(after))?.required ?? false;
      if (wasRequired !== (after.required ?? false))
        report(place, changed(`${after.name}.required`, after.required, wasRequired));
    }
  }

  function compareOperations(place, was, now) {
    compareParameters(place, was, now);
    const [sent, taken] = [was.requestBody ?? {}, now.requestBody ?? {}];
    if (sent.required !== taken.required) report(place, changed("body.required", taken.required, sent.required));
    compareContent(`${place} body`, sent, taken, true);
    for (const [status, response] of Object.entries(was.responses)) {
      const answer = now.responses[status];
      // An operation that parses nothing cannot refuse it.
      if (!answer && status === "422" && !now.parameters && !now.requestBody) continue;
      if (answer) compareContent(`${place} ${status}`, response, answer, false);
      else report(place, `status ${status} is missing`);
      for (const header of Object.keys(response.headers ?? {})) {
        if (!answer?.headers?.[header]) report(`${place} ${status}`, `header ${header} is missing`);
      }
    }
    if (was.security && !isDeepStrictEqual(was.security, now.security))
      report(place, changed("security", now.security, was.security));
  }

  for (const [path, operations] of Object.entries(frozen.paths)) {
    for (const [method, was] of Object.entries(operations)) {
      const [place, now] = [`${method.toUpperCase()} ${path}`, ours.paths[path]?.[method]];
      if (now) compareOperations(place, was, now);
      else report(place, "is missing");
    }
  }
  return found;
}
