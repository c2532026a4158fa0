// YAML and JSON files as values that know the line of each of their fields.
import { getNodeValue, type Node as JsonNode, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { isMap, isNode, isScalar, isSeq, parseAllDocuments } from "yaml";
import { messageOf } from "../../common/errors.ts";
import type { Mistake, Path, Written } from "../../common/written.ts";
import { FileMistakes, readText, refuseMistakes } from "./text.ts";

/** Where a value begins, or its key does, and the same of its parts. */
interface Outline {
  offset: number;
  parts: [key: string, outline: Outline][];
  byKey?: Map<string, Outline>;
}

interface Parsed {
  value: unknown;
  outline: Outline;
}

type Refuse = (offset: number, message: string) => never;

const YAML_HINTS: Record<string, string> = {
  BLOCK_AS_IMPLICIT_KEY: "Not YAML. Check the indentation, and put quotes around a value that holds `: `.",
  MULTILINE_IMPLICIT_KEY: "Not YAML. Expected `key: value`, with a plain space after the colon.",
};

function outlineYaml(node: unknown, offset = isNode(node) ? (node.range?.[0] ?? 0) : 0): Outline {
  if (isSeq(node)) return { offset, parts: node.items.map((item, at) => [String(at), outlineYaml(item)]) };
  const pairs = isMap(node) ? node.items : [];
  return {
    offset,
    parts: pairs.flatMap(({ key, value }) =>
      isScalar(key) ? [[String(key), outlineYaml(value, key.range?.[0])]] : [],
    ),
  };
}

function parseYaml(text: string, refuse: Refuse): Parsed[] {
  return parseAllDocuments(text, { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "silent" }).flatMap(
    (document) => {
      const [fault] = [...document.errors, ...document.warnings];
      if (fault) refuse(fault.pos[0], YAML_HINTS[fault.code] ?? `${fault.message}.`);
      const outline = outlineYaml(document.contents);
      try {
        const value = document.toJS();
        // An alias can make a value hold itself.
        return value === null ? [] : [{ value: JSON.parse(JSON.stringify(value)), outline }];
      } catch (error) {
        return refuse(outline.offset, `${messageOf(error).split("\n", 1)}.`);
      }
    },
  );
}

function outlineJson({ type, children = [] }: JsonNode, offset: number): Outline {
  const parts = children.map((child, at): Outline["parts"][number] => {
    const [key, value] = type === "object" ? (child.children as [JsonNode, JsonNode]) : [{ value: at }, child];
    return [String(key.value), outlineJson(value, child.offset)];
  });
  return { offset, parts };
}

/** With comments and trailing commas, as editors allow them. */
function parseJson(text: string, refuse: Refuse): Parsed[] {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [fault] = errors;
  if (fault)
    refuse(
      fault.offset,
      `Not JSON: ${printParseErrorCode(fault.error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase()}.`,
    );
  return root ? [{ value: structuredClone(getNodeValue(root)), outline: outlineJson(root, root.offset) }] : [];
}

function offsetOf(outline: Outline, [key, ...rest]: Path): number {
  outline.byKey ??= new Map(outline.parts);
  const part = key === undefined ? undefined : outline.byKey.get(String(key));
  return part ? offsetOf(part, rest) : outline.offset;
}

function lineFinder(text: string): (offset: number) => number {
  let starts: number[] | undefined;
  return (offset) => {
    starts ??= [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] as number) <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}

/** Each document of a file, or each item of one that is a list. */
export function readDocuments(file: string): Written[] {
  const text = readText(file);
  const lineAt = lineFinder(text);
  const refuse: Refuse = (offset, message) => {
    throw new FileMistakes([{ file, line: lineAt(offset), message }]);
  };

  function repeatedKeys({ parts }: Outline, path: Path): Mistake[] {
    const seen = new Set<string>();
    return parts.flatMap(([key, part]) => {
      if (seen.has(key))
        return [{ file, line: lineAt(part.offset), field: [...path, key].join("."), message: "Given twice." }];
      seen.add(key);
      return part.parts.length > 0 ? repeatedKeys(part, [...path, key]) : [];
    });
  }

  const parsed = (/\.jsonc?$/i.test(file) ? parseJson : parseYaml)(text, refuse).flatMap(({ value, outline }) =>
    Array.isArray(value)
      ? value.map((item, at) => ({ value: item, outline: outline.parts[at]?.[1] ?? outline }))
      : [{ value, outline }],
  );
  refuseMistakes(parsed.flatMap(({ outline }) => repeatedKeys(outline, [])));
  return parsed.map(({ value, outline }) => ({
    file,
    value,
    mistake: (path, message) => ({ file, line: lineAt(offsetOf(outline, path)), field: path.join("."), message }),
  }));
}

/** Reads all of `items`, so that one attempt tells of the mistakes in each. */
export function readEach<Item, Result>(items: readonly Item[], read: (item: Item) => Result[]): Result[] {
  const mistakes: Mistake[][] = [];
  const results = items.flatMap((item) => {
    try {
      return read(item);
    } catch (error) {
      if (!(error instanceof FileMistakes)) throw error;
      mistakes.push(error.mistakes);
      return [];
    }
  });
  refuseMistakes(mistakes.flat());
  return results;
}
