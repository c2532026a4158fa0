import { parseArgs } from "node:util";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine ratings COMMAND [--json]

  up RUN, down RUN     Rate an answer that you got
      --comment TEXT   For the agent's owners
      --share          Let them make a case of the conversation, up to this answer
  withdraw RUN         Take your rating back
  list AGENT           Its latest 1,000 ratings. \`cases add RUN\` makes a case of one that is shared

${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" }, comment: { type: "string" }, share: { type: "boolean" } } as const;

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [verb, operand, ...rest] = positionals;
  const { json, comment, share: shared } = values;
  const rates = verb === "up" || verb === "down";
  const isKnown = rates || ((verb === "withdraw" || verb === "list") && !comment && !shared);
  if (!isKnown || !operand || rest.length > 0) throw new UsageError(USAGE);
  const { ratings } = connect(environment);
  if (verb !== "list") {
    const answer = await (rates ? ratings.rate(operand, { value: verb, comment, shared }) : ratings.withdraw(operand));
    if (json) printJson(answer);
    return 0;
  }
  const all = await gather((page) => ratings.list({ ...page, agent_id: operand }), 1000);
  const rows = all.map((one) => [
    one.created_at,
    String(one.agent_version),
    one.value,
    one.shared ? "yes" : "no",
    one.run_id,
    one.comment ?? "",
  ]);
  if (json) printJson(all);
  else printTable(["TIME", "VERSION", "RATING", "SHARED", "RUN", "COMMENT"], rows);
  return 0;
}
