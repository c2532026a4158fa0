// A prompt is a template, but often quotes text that only looks like one: a workflow, a chart, a shell script.
import { type Node, nodesOf, TemplateError, tagsOf, type WrittenTag } from "../jinja/syntax.ts";
import { CONSTANTS } from "../jinja/template.ts";
import { type Prompted, placeholdersOf, templateOf, treeOf } from "../prompt.ts";
import type { Draft } from "./draft.ts";
import { type Finding, replacement } from "./findings.ts";

const PATH = ["system_prompt"];
const USER_FIELDS = ["sub", "email", "name", "groups"];
const MAX_TOLD = 50;
const MAX_SHOWN_CHARACTERS = 60;

const nameOf = (node: Node | undefined): string | undefined => (node?.type === "Identifier" ? node.value : undefined);

/** The identifiers in a node that name no variable: a field, a filter, a test, a keyword or an operator such as `not`. */
function labelsOf(node: Node): Node[] {
  if (node.type === "MemberExpression") return node.computed ? [] : [node.property];
  if (node.type === "UnaryExpression" || node.type === "BinaryExpression") return [node.operator as Node];
  if (node.type === "TestExpression") return [node.test];
  if (node.type === "KeywordArgumentExpression") return [node.key];
  if (node.type !== "FilterExpression" && node.type !== "FilterStatement") return [];
  return [node.filter.type === "Identifier" ? node.filter : node.filter.callee];
}

/** The names that a node gives a value to. */
function definedBy(node: Node): (string | undefined)[] {
  if (node.type === "Set") return nodesOf([node.assignee]).map(nameOf);
  if (node.type === "For") return ["loop", ...nodesOf([node.loopvar]).map(nameOf)];
  if (node.type !== "Macro") return [];
  return [node.name.value, ...node.args.map((parameter) => nameOf("key" in parameter ? parameter.key : parameter))];
}

/** What a template reads, and neither it nor `given` has a value for. */
export function unsuppliedNames(tree: Node[], given: readonly string[], userFields?: readonly string[]): Set<string> {
  const nodes = nodesOf(tree);
  const labels = new Set(nodes.flatMap(labelsOf));
  const defined = new Set(nodes.flatMap(definedBy));
  const supplied = new Set([...given, ...Object.keys(CONSTANTS)]);
  return new Set(
    nodes.flatMap((node) => {
      if (node.type === "Identifier") {
        return labels.has(node) || supplied.has(node.value) || defined.has(node.value) ? [] : [node.value];
      }
      if (!userFields || node.type !== "MemberExpression" || node.computed || defined.has("user")) return [];
      const field = nameOf(node.object) === "user" && nameOf(node.property);
      return field && ![...userFields, "get", "items", "keys", "values"].includes(field) ? [`user.${field}`] : [];
    }),
  );
}

/** Why the model would not get a tag as it is written, where its author is unlikely to mean that. */
function lossOf({ text }: WrittenTag, unsupplied: ReadonlySet<string>): string | undefined {
  // Nothing but Jinja is written `{#-`, so that is a comment on purpose.
  if (text.startsWith("{#")) return text.startsWith("{#-") ? undefined : "is a comment, so the model does not see it";
  if (/^\{%-?\s*(end)?generation\b/.test(text)) return "is dropped";
  // A string with a brace or an escape in it is Jinja's own way to print those.
  if (/^\{\{\s*([\d.]+|"[^"{}\\]*"|'[^'{}\\]*')\s*\}\}$/.test(text)) return "loses its braces";
  const paths = text.replace(/"[^"]*"|'[^']*'/g, "").match(/\w+(\.\w+)*/g) ?? [];
  const name = paths
    .flatMap((path) => [path.split(".", 1).join(), path.split(".", 2).join(".")])
    .find((one) => unsupplied.has(one));
  if (!name) return undefined;
  const known = name.startsWith("user.") ? `user has ${USER_FIELDS.join(", ")}` : "a turn has user and client_context";
  return `reads \`${name}\`, which no turn can supply (${known})`;
}

function placeOf({ text, index }: WrittenTag, source: string): string {
  const [firstLine = ""] = text.split("\n", 1);
  const shown = firstLine.slice(0, MAX_SHOWN_CHARACTERS).toWellFormed();
  return `Line ${source.slice(0, index).split("\n").length}: \`${shown}${shown === text ? "" : "…"}\``;
}

function faultOf(agent: Prompted): string | undefined {
  try {
    templateOf(agent);
    return undefined;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return error.message;
  }
}

/** One fix for all of `tags`. There is none for a block's tags, or if the prompt would then be no template. */
function keepingAsText(agent: Prompted, tags: readonly WrittenTag[]): Finding["fix"] {
  const source = agent.system_prompt;
  let [kept, position] = ["", 0];
  for (const { text, index } of tags) {
    kept += `${source.slice(position, index)}{% raw %}${text}{% endraw %}`;
    position = index + text.length;
  }
  kept += source.slice(position);
  if (tags.length === 0 || faultOf({ ...agent, system_prompt: kept })) return undefined;
  return replacement(PATH, kept, tags.length > 1 ? `Keep all ${tags.length} as text` : "Keep it as text");
}

const isBlockTag = ({ text }: WrittenTag): boolean => text.startsWith("{%");

/** The parser tells no position, so the first tags are tried one by one. */
function brokenTemplate(agent: Prompted, fault: string): Finding {
  const broken = tagsOf(agent.system_prompt)
    .slice(0, 10 * MAX_TOLD)
    .filter((tag) => !isBlockTag(tag) && faultOf({ ...agent, system_prompt: tag.text }));
  const place = broken[0] ? `${placeOf(broken[0], agent.system_prompt)}: ` : "";
  const message = `${place}${broken[0] ? faultOf({ ...agent, system_prompt: broken[0].text }) : fault}.`;
  return { code: "prompt_template_invalid", path: PATH, message, fix: keepingAsText(agent, broken) };
}

/** `hasOpenUser`: another system describes callers, and may give `user` any field. */
export function promptFindings({ system_prompt, prompt_variables }: Draft, hasOpenUser: boolean): Finding[] {
  if (!system_prompt) return [];
  const agent = { system_prompt, prompt_variables };
  const fault = faultOf(agent);
  if (fault) return [brokenTemplate(agent, fault)];

  const placeholders = placeholdersOf(agent);
  const given = ["user", "client_context", ...Object.keys(placeholders)];
  const unsupplied = unsuppliedNames(treeOf(agent), given, hasOpenUser ? undefined : USER_FIELDS);
  const losses = tagsOf(system_prompt).flatMap((tag) => {
    const loss = Object.hasOwn(placeholders, tag.text.slice(2, -2)) ? undefined : lossOf(tag, unsupplied);
    return loss ? [{ ...tag, loss }] : [];
  });
  const fix = keepingAsText(
    agent,
    losses.filter((tag) => !isBlockTag(tag)),
  );
  return losses.slice(0, MAX_TOLD).map((tag) => ({
    code: "prompt_text_lost",
    path: PATH,
    message: `${placeOf(tag, system_prompt)} ${tag.loss}. To keep it as text, put {% raw %} and {% endraw %} around it.`,
    warning: true,
    fix: isBlockTag(tag) ? undefined : fix,
  }));
}
