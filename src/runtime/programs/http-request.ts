// A write from a sandbox as the broker sees it: a call of a tool that no model is offered.

import type { Attachments } from "../../attachments/attachments.ts";
import { RESERVE_NOTHING, type Reserve } from "../../common/byte-budget.ts";
import { collect } from "../../common/collect.ts";
import { EngineError } from "../../common/errors.ts";
import { parseJson } from "../../common/exact-json.ts";
import type { JsonObject, ToolResult } from "../../domain/messages.ts";
import { failure, type Tool } from "../../domain/tool.ts";
import { chainHeaders } from "../../domain/triggers.ts";
import {
  type NetworkExchange,
  type NetworkRules,
  NotSent,
  type SandboxAnswer,
  type SandboxRequest,
} from "../../sandboxes/network/host.ts";
import type { SandboxNetwork } from "../../sandboxes/network/network.ts";
import { refsPushedBy } from "../../sandboxes/network/writes.ts";
import { isWrittenByOthers } from "../../sandboxes/snapshots/note.ts";
import { asText, keepBody, piecesOf, readBody } from "./bodies.ts";
import type { CallRecord } from "./record.ts";
import type { Serving } from "./serving.ts";

/** The name under which a write is shown, and approved. */
export const HTTP_REQUEST = "http_request";

/** The answer is read whole, since it is stored before the sandbox gets it. */
const MAX_ANSWER_BYTES = 32 * 1024 * 1024;
const SHOWN_BODY_BYTES = 200_000;
/** Those that every client sends, and those that may hold a credential of the program's own. */
const UNSHOWN_HEADER = /^(accept.*|connection|content-length|host|user-agent)$|auth|cookie|key|secret|token/;

/** A query may hold a key of the program's own, so only one who is asked to approve a request sees it. */
export const withoutQuery = (url: string): string => url.replace(/\?.*/s, "");

export function approvalArguments(request: SandboxRequest): JsonObject {
  const { method, url, body } = request;
  const push = refsPushedBy(request);
  const text = !push && body.length <= SHOWN_BODY_BYTES ? asText(body) : undefined;
  const content = text === undefined ? { body_bytes: body.length } : { body: text };
  const headers = Object.fromEntries(request.headers.filter(([name]) => !UNSHOWN_HEADER.test(name)));
  return { method, url, ...(push && { push }), headers, ...(body.length > 0 && content) };
}

function jsonOr(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** What a case knows a request by. A body that is JSON is a value, so that a case can name some of its fields. */
export function rehearsedArguments(request: SandboxRequest): JsonObject {
  const { headers: _headers, ...args } = approvalArguments(request);
  return typeof args.body === "string" ? { ...args, body: jsonOr(args.body) } : args;
}

/** A case's result as a response. A first line such as `HTTP 404` sets its status. */
export function rehearsedAnswer({ text, isError }: ToolResult): SandboxAnswer {
  const [lead = "", status = isError ? 502 : 200] = /^HTTP ([2-5]\d\d)(?:\n|$)/.exec(text) ?? [];
  const body = text.slice(lead.length);
  const type = typeof jsonOr(body) === "object" ? "application/json" : "text/plain; charset=utf-8";
  const headers = Object.entries({ "content-type": type, "x-should-retry": "false" });
  return { status: Number(status), headers, body: Buffer.from(body) };
}

const OUTLINE = {
  name: HTTP_REQUEST,
  description: "A request from the sandbox.",
  inputSchema: {},
  origin: { server: "workspace.network", name: HTTP_REQUEST },
};

export const UNSENT_REQUEST: Tool = { ...OUTLINE, run: async () => failure("The request was not sent.") };

export interface Write extends Pick<NetworkExchange, "send"> {
  record: CallRecord;
  /** What is sent if the record has no request. */
  request?: SandboxRequest;
  isGated: boolean;
  reserve: Reserve;
}

export function httpRequestTool(attachments: Attachments, serving: Serving, write: Write): Tool {
  const { record, reserve } = write;
  const stored = record.request;
  return {
    ...OUTLINE,
    gate: () => (write.isGated ? ["approve", "reject"] : undefined),
    async run(_args, { signal }) {
      const request = stored ? { ...stored, body: await readBody(attachments, stored.body) } : write.request;
      if (!request) return failure("The request was not sent, since the command that made it is gone.");
      await reserve(request.body.length);
      const headers = [...request.headers, ...Object.entries(chainHeaders(serving.scope.caller))];
      // The run's signal, not the request's: a write that has begun is seen to its end, for a retry to join.
      const answer = await write.send({ ...request, headers }, signal).catch((error: unknown) => {
        if (error instanceof NotSent) return error;
        throw error;
      });
      if (answer instanceof NotSent) return failure(`The request was not sent. ${answer.message}`);
      const bytes = await collect(piecesOf(answer.body), MAX_ANSWER_BYTES, (size) =>
        reserve(request.body.length + size),
      );
      if (!bytes) throw new EngineError(502, `it was sent, and its answer is over ${MAX_ANSWER_BYTES} bytes`);
      serving.amend(record, { answer: { ...answer, body: await keepBody(attachments, serving.scope, bytes) } });
      return { text: `HTTP ${answer.status}, ${bytes.length} bytes`, isError: answer.status >= 400 };
    },
  };
}

export function rulesOf({ scope }: Serving): NetworkRules {
  return { agent: scope.agent, isShared: isWrittenByOthers(scope) };
}

export interface StoredRequestParts {
  attachments: Attachments;
  network: Pick<SandboxNetwork, "egress">;
}

/** For a write that waited for approval, and whose process has gone. It is sent from the record. */
export function storedRequestTool(
  { attachments, network }: StoredRequestParts,
  serving: Serving,
  record: CallRecord,
): Tool {
  return httpRequestTool(attachments, serving, {
    record,
    isGated: true,
    reserve: RESERVE_NOTHING,
    send: (request, signal) => network.egress.sendStored(rulesOf(serving), request, signal),
  });
}
