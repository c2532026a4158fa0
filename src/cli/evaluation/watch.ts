// Follows an evaluation to its end.
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Evaluation } from "../../client/index.ts";
import { Patience } from "../../client/retry.ts";
import { formatUsd } from "../../common/usd.ts";
import { gather } from "../reading.ts";
import { remark } from "../terminal.ts";
import type { Finished } from "./reports.ts";

const POLL_MILLISECONDS = 200;
const PATIENCE_SECONDS = 300;

/** An evaluation outlives a deploy, and so does the wait for it. */
const patiently = <Result>(ask: () => Promise<Result>): Promise<Result> => new Patience(PATIENCE_SECONDS).retry(ask);

export async function withResults(client: Client, evaluation: Evaluation): Promise<Finished> {
  return {
    ...evaluation,
    results: await gather((page) => patiently(() => client.evaluations.results(evaluation.id, page))),
  };
}

/** On a terminal it rewrites one line. In a log it adds one for each tenth. */
function progressPrinter(): (evaluation: Evaluation) => void {
  let tenths = -1;
  return ({ agent_id, status, done, total, variants, spent_usd }) => {
    const missed = variants.reduce((sum, { failed, errors }) => sum + failed + errors, 0);
    const line = `${agent_id}: ${done} of ${total}, ${missed} not passed, ${formatUsd(spent_usd)}`;
    const reached = Math.floor((done / total) * 10);
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${status === "running" ? line : ""}`);
    else if (reached > tenths) remark(line);
    tenths = reached;
  };
}

/** The first Ctrl-C cancels it and still gives what has ended. The second leaves at once. */
export async function watch(client: Client, started: Evaluation): Promise<Finished> {
  const show = progressPrinter();
  function cancel(): void {
    remark("\nCancelling.");
    client.evaluations
      .cancel(started.id)
      .catch(({ message }: Error) => remark(`It was not cancelled: ${message}`, "red"));
  }
  process.once("SIGINT", cancel).once("SIGTERM", cancel);
  try {
    for (let evaluation = started; ; evaluation = await patiently(() => client.evaluations.get(started.id))) {
      show(evaluation);
      if (evaluation.status !== "running") return await withResults(client, evaluation);
      await sleep(POLL_MILLISECONDS);
    }
  } finally {
    process.off("SIGINT", cancel).off("SIGTERM", cancel);
  }
}
