import type { Client, Part, SearchResults, TurnView } from "../../client/index.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { alreadyRanWarning } from "../../domain/already-ran.ts";
import { resultIsOutput } from "../../domain/tool-details.ts";
import { detailLines, outputLines } from "../call-details.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { endingOf } from "../run-printer.ts";
import { clientCommand, ONE_OR_MORE, type OptionsOf } from "../subcommands.ts";
import { oneLine, print, printJson, printTable, remark } from "../terminal.ts";
import { limitOf } from "../values.ts";

export const USAGE = `Usage: harness-engine conversations COMMAND [--json]

  list [--limit N]           List yours and those shared with you, last used first. By default, 20
  search TEXT [--limit N]    List those that have TEXT in their title or in a message
  history ID [--branch TURN] [--agent ID] [--limit N]
                             Print the last turns with their ids, of the latest branch or of the one that has TURN
  fork ID [--turn TURN]      Copy a conversation up to a turn, by default its latest, and print the copy's id

${CONNECTION_HELP}`;

const OPTIONS = {
  json: { type: "boolean" },
  limit: { type: "string" },
  branch: { type: "string" },
  agent: { type: "string" },
  turn: { type: "string" },
} as const;

type Options = OptionsOf<typeof OPTIONS>;

const MAX_PAGE = 100;

async function list(client: Client, { limit, json }: Options): Promise<void> {
  const found = await gather((page) => client.conversations.list(page), limitOf(limit));
  if (json) return printJson(found);
  printTable(
    ["CONVERSATION", "AGENT", "TITLE"],
    found.map(({ _id, agent_id, title }) => [_id, agent_id ?? "", oneLine(title, 80)]),
  );
}

async function search(client: Client, { limit: written, json }: Options, ...words: string[]): Promise<void> {
  const [q, limit] = [words.join(" "), limitOf(written)];
  const found: SearchResults["items"] = [];
  for (let from: number | null = 0; from !== null && found.length < limit; ) {
    const page: SearchResults = await client.conversations.search({ q, from });
    found.push(...page.items.slice(0, limit - found.length));
    from = page.next;
  }
  if (json) return printJson(found);
  printTable(
    ["CONVERSATION", "AGENT", "TURN", "MATCH"],
    found.map(({ conversation: { _id, agent_id, title }, match }) => [
      _id,
      agent_id ?? "",
      match?.turn_id ?? "-",
      match?.snippet ?? title,
    ]),
  );
}

function lineOf(part: Part): string[] {
  if (part.kind === "text") return [part.text];
  if (part.kind === "steering") return [`you> ${part.text}`];
  if (part.kind === "warning") return [`Warning: ${part.text}`];
  if (part.kind !== "tool") return [];
  const { name, args, details = [], result, outcome } = part;
  const output = result && !outcome && resultIsOutput(details) ? outputLines(result.text) : [];
  return [
    `> ${name} ${oneLine(stringifyJson(args), 200)} (${endingOf(part)})`,
    ...[...details.flatMap((detail) => detailLines(detail)), ...output].map(([text]) => text),
  ];
}

function printTurn({ id, status, versions, message, already_ran, parts, error }: TurnView): void {
  print(`Turn ${id}, ${status}${versions ? `. Its versions: ${versions.join(", ")}` : ""}\n`, "bold");
  const lines = [
    `you> ${message.text}`,
    ...message.attachments.map(
      ({ name, mime_type, refused }) => `Attached: ${name ?? mime_type}${refused ? ` (not read: ${refused})` : ""}`,
    ),
    ...(already_ran ? [`Warning: ${alreadyRanWarning(already_ran)}`] : []),
    ...parts.flatMap(lineOf),
    ...(error ? [error.message] : []),
  ];
  print(`${lines.join("\n")}\n\n`);
}

async function history(client: Client, options: Options, id: string): Promise<void> {
  const { json, branch, agent: agent_id } = options;
  const limit = limitOf(options.limit);
  const turns: TurnView[] = [];
  for (let before: string | null | undefined; before !== null && turns.length < limit; ) {
    const page = await client.conversations.history(id, {
      agent_id,
      branch,
      before,
      limit: Math.min(limit - turns.length, MAX_PAGE),
    });
    turns.unshift(...page.turns);
    before = page.before;
  }
  if (json) printJson(turns);
  else for (const turn of turns) printTurn(turn);
}

async function fork(client: Client, { json, turn }: Options, id: string): Promise<void> {
  const forked = await client.conversations.fork(id, { turn_id: turn });
  if (json) return printJson(forked);
  if (forked.already_ran) remark(`Warning: ${alreadyRanWarning(forked.already_ran)}`, "yellow");
  print(`${forked.conversation._id}\n`);
}

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: 0, options: ["limit"], run: list },
  search: { operands: ONE_OR_MORE, options: ["limit"], run: search },
  history: { operands: 1, options: ["limit", "branch", "agent"], run: history },
  fork: { operands: 1, options: ["turn"], run: fork },
});
