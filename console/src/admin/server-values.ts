// An MCP server as its form holds it.
import type { ServerFields, ServerView } from "../api.ts";
import { type Pair, pairsOf, recordOf } from "./pairs.tsx";
import { FORGOTTEN, STORED } from "./secret-marks.ts";

export interface ServerValues extends Omit<ServerFields, "args" | "env" | "headers"> {
  /** One to a line. */
  args: string;
  env: Pair[];
  headers: Pair[];
}

export function valuesOf(stored: ServerView | undefined): ServerValues {
  const { _id: id = "", args = [], env, headers, ...fields }: Partial<ServerView> = stored ?? {};
  const blank = { name: "", transport: "http", enabled: true } as const;
  return { ...blank, ...fields, id, args: args.join("\n"), env: pairsOf(env), headers: pairsOf(headers) };
}

export function fieldsOf({ args, env, headers, ...values }: ServerValues): ServerFields {
  const lines = args.split("\n").filter((line) => line.trim());
  const oauth = values.oauth && values.transport === "stdio" ? null : values.oauth;
  return { ...values, oauth, args: lines, env: recordOf(env), headers: recordOf(headers) };
}

/** It names a secret or a variable, and holds neither. */
const REFERENCE = /^(Bearer )?\$\{(secret:)?[\w/-]+\}$/;
const SECRET_OPTION = /^-.*(auth|key|pass|secret|token|header)/i;
/** A login in an address, a named value, a bearer token, or a long word with a digit in it. */
const SECRET_LOOKS = /:\/\/[^/]*@|:[^/]*@|=|: |bearer |(?=[\w+-]{16})[\w+-]*\d/i;

const forgetValues = (pairs: Pair[]): Pair[] =>
  pairs.map((pair) =>
    pair.text === "" || pair.text === STORED || REFERENCE.test(pair.text) ? pair : { ...pair, text: FORGOTTEN },
  );

const forgetLines = (text: string): string =>
  text
    .split("\n")
    .map((line, at, lines) => (SECRET_LOOKS.test(line) || SECRET_OPTION.test(lines[at - 1] ?? "") ? FORGOTTEN : line))
    .join("\n");

const ifReference = (text: string): string => (REFERENCE.test(text) ? text : "");

/**
 * Every header and variable counts as a secret, and so does each URL and signing secret in `notify`. An endpoint or an
 * argument does if it might hold one.
 */
export function withoutSecrets({
  env,
  headers,
  args,
  endpoint,
  notify,
  oauth,
  ...rest
}: Partial<ServerValues>): Partial<ServerValues> {
  return {
    ...rest,
    oauth: oauth?.client_secret ? { ...oauth, client_secret: ifReference(oauth.client_secret) } : oauth,
    env: env && forgetValues(env),
    headers: headers && forgetValues(headers),
    args: args && forgetLines(args),
    endpoint: endpoint && forgetLines(endpoint),
    notify: notify?.map((target) => ({
      ...target,
      url: ifReference(target.url),
      secret: ifReference(target.secret ?? "") || undefined,
    })),
  };
}
