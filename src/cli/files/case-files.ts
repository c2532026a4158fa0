// Reads cases from files.

import { z } from "zod";
import { isMapping, partOf, type Written } from "../../common/written.ts";
import { agentIdSchema } from "../../domain/agent.ts";
import { LONG_NUMBER, longNumbers } from "../../domain/case-text.ts";
import { type Case, caseSchema, MAX_CASES } from "../../domain/cases.ts";
import { readAll } from "./agent-paths.ts";
import { readEach } from "./documents.ts";
import { type KnownFields, mistakesOf } from "./schema-mistakes.ts";
import { FileMistakes, refuseMistakes } from "./text.ts";

const fileSchema = z.strictObject({ agent: agentIdSchema, cases: z.array(caseSchema).min(1).max(MAX_CASES) });

const FIELDS = [...Object.keys(fileSchema.shape), ...Object.keys(caseSchema.shape)];
const CHECKS = Object.keys(caseSchema.shape.expect.unwrap().shape);

export interface WrittenCase {
  agent: string;
  value: Case;
  source: Written;
}

const knownFields: KnownFields = (path) => (path.at(-2) === "expect" ? CHECKS : [...FIELDS, "args", "result", "error"]);

function casesIn(source: Written): WrittenCase[] {
  const { data, error } = fileSchema.safeParse(source.value, { reportInput: true });
  refuseMistakes([
    ...(error?.issues.flatMap((issue) => mistakesOf(source, issue, knownFields)) ?? []),
    ...longNumbers(source.value).map((path) => source.mistake(path, LONG_NUMBER)),
  ]);
  const { agent, cases } = data as z.output<typeof fileSchema>;
  return cases.map((value, at) => ({ agent, value, source: partOf(source, ["cases", at]) }));
}

/** By agent. In a folder, the files of agents and servers are passed over. */
export function readCases(paths: readonly string[]): Map<string, WrittenCase[]> {
  const isMeant = ({ file, value }: Written): boolean =>
    paths.includes(file) || (isMapping(value) && ("cases" in value || "agent" in value));
  const all = readEach(readAll(paths).filter(isMeant), casesIn);
  if (all.length === 0) throw new FileMistakes([{ file: paths.join(", "), message: "There is no case here." }]);
  const byAgent = new Map<string, Map<string, WrittenCase>>();
  const repeated = all.flatMap((one) => {
    const byName = byAgent.get(one.agent) ?? new Map<string, WrittenCase>();
    const other = byName.get(one.value.name)?.source.mistake([], "");
    byAgent.set(one.agent, byName.set(one.value.name, one));
    return other ? [one.source.mistake(["name"], `The case at ${other.file}:${other.line} has this name too.`)] : [];
  });
  refuseMistakes(repeated);
  return new Map([...byAgent].map(([agent, byName]) => [agent, [...byName.values()]]));
}
