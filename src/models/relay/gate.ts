// One model call of a program's: ask, hold the calls back until each is ruled on, and ask again if none is left.
import type { IncomingHttpHeaders } from "node:http";
import { objectOf } from "../../common/json-values.ts";
import type { JsonObject, ToolCall } from "../../domain/messages.ts";
import type { DeltaSink, ModelChoice } from "../../domain/model.ts";
import { textTokens } from "../policies/tokens.ts";
import { admit, historyOf } from "./admission.ts";
import type { Api, RefusedCall, Reply } from "./api.ts";
import { givenItems, type Round, refusedRound, rememberHidden } from "./hidden-calls.ts";
import type { RelayedReply, RelayHost, Ruling } from "./host.ts";
import { rememberIds } from "./kept-ids.ts";
import type { Outlet } from "./outlet.ts";
import { fromRecord, inputOf, toRecord } from "./recorded.ts";
import { rememberSequel } from "./responses/sequels.ts";

export interface ProgramCall {
  api: Api;
  host: RelayHost;
  model: ModelChoice;
  /** The path and the body, as they came. */
  identity: string;
  headers: IncomingHttpHeaders;
  body: JsonObject;
  outlet: Outlet;
  /** Aborts if the program hangs up. */
  signal: AbortSignal;
}

/** Gets one reply from the provider, and meanwhile passes its text to the outlet. */
export type Ask = (body: JsonObject, signal: AbortSignal) => Promise<Reply>;

/** Files in a request are base64, which would count as far more tokens than they take. */
const ENCODED_FILE = /[A-Za-z0-9+/]{1000,}/g;

export function estimateTokens(json: string): number {
  return Math.ceil(textTokens(json.replace(ENCODED_FILE, "")));
}

function applyRulings({ replies }: Api, { items }: Reply, rulings: Ruling[]): Round & { edited: ToolCall[] } {
  const refused: RefusedCall[] = [];
  const edited: ToolCall[] = [];
  const inOrder = rulings.values();
  const ruled = items.map((item) => {
    const call = replies.readCall(item);
    if (!call) return item;
    const ruling = inOrder.next().value;
    if (!ruling) throw new Error(`The call ${call.id} was not ruled on`);
    if (ruling.refusal) refused.push({ item, result: { text: ruling.refusal.text, isError: ruling.refusal.isError } });
    if (ruling.refusal || !ruling.args) return item;
    edited.push({ id: call.id, name: call.name, args: ruling.args });
    return replies.writeCall(item, { ...call, input: inputOf(ruling.args, call.form) });
  });
  return { items: ruled, refused, edited };
}

function afterRefusal(api: Api, body: JsonObject, round: Round): JsonObject {
  const history = [...historyOf(api, body), ...refusedRound(api, round, body)];
  const next = { ...body, [api.requests.historyField]: history };
  // A model that is forced to call a tool could only make the refused call again.
  const choice = objectOf(body.tool_choice).type ?? body.tool_choice;
  if (choice !== "auto" && choice !== "allowed_tools") delete next.tool_choice;
  return next;
}

export async function gate(call: ProgramCall, ask: Ask): Promise<void> {
  const { api, host, model, outlet } = call;
  const admitted = admit(host, api, call.body);
  const tools = api.requests.tools(admitted.body);
  const rounds: Round[] = [];
  let { body } = admitted;
  let givenId: unknown;
  if (body.stream === true) outlet.stream(call.body);

  for (;;) {
    let live: { reply: Reply; remembered: Promise<void> } | undefined;

    async function produce(
      signal: AbortSignal,
      sink?: DeltaSink,
      onOutput?: Outlet["onOutput"],
    ): Promise<RelayedReply> {
      outlet.listener = sink;
      outlet.onOutput = onOutput;
      outlet.awaitsProvider = true;
      const reply = await ask(body, signal);
      outlet.awaitsProvider = false;
      // The ids are stored while the reply is, and not after it.
      live = { reply, remembered: rememberIds(host, api, reply, body) };
      live.remembered.catch(() => {});
      const record = toRecord(api, reply, model);
      if (record.usage.input_tokens !== undefined) return record;
      return { ...record, estimatedTokens: estimateTokens(call.identity + JSON.stringify(reply.items)) };
    }

    const isFirst = rounds.length === 0;
    const { reply: record, rulings } = await host.exchange({
      identity: isFirst ? call.identity : `${call.identity}\nafter refusal ${rounds.length}`,
      headers: call.headers,
      model,
      tools,
      results: isFirst ? api.requests.trailingResults(admitted.history) : [],
      signal: call.signal,
      produce,
    });
    const reply = live?.reply ?? fromRecord(api, record, call.body);
    await (live?.remembered ?? rememberIds(host, api, reply, body));
    const { edited, ...round } = applyRulings(api, reply, rulings);
    const { envelope } = reply;
    rounds.push(round);
    givenId ??= envelope.id;

    const isLast = round.refused.length === 0 || round.refused.length < record.calls.length;
    if (isLast) {
      // A program may act on a call, and ask again, as soon as it has the call.
      const isStored = api.name === "responses" && body.store !== false;
      await Promise.all([
        rememberHidden(host, api, admitted.history, rounds),
        isStored && rememberSequel(host, givenId, { id: envelope.id, refused: round.refused, edited }),
      ]);
    }
    outlet.release({ envelope, items: givenItems(round) });
    if (isLast) return outlet.end(envelope);
    body = afterRefusal(api, body, round);
  }
}
