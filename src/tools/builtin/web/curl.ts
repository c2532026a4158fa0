import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { pacer } from "../../../common/pace.ts";
import type { ToolResult } from "../../../domain/messages.ts";
import { type CallContext, failure, type Tool } from "../../../domain/tool.ts";
import { chainHeaders } from "../../../domain/triggers.ts";
import { defineTool, thought } from "../../define.ts";
import { configOf } from "../catalog.ts";
import { NetworkError, type Reach, type Web, WebError, type WebResponse, WebTimeout } from "./client.ts";
import { type CurlCommand, parseCurl } from "./curl-command.ts";
import type { Transfer } from "./curl-write-out.ts";
import { htmlText } from "./html.ts";

const CHANGING_METHODS = ["PUT", "PATCH", "DELETE"];
const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];
const SHORTEST_PAUSE_SECONDS = 1;

function head({ status, headers }: WebResponse): string {
  const lines = Object.entries(headers).flatMap(([name, values]) =>
    [values].flat().map((value) => `${name}: ${value}`),
  );
  return `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ""}\n${lines.join("\n")}\n\n`;
}

/** As in curl, a time limit holds for each attempt. The tool's own `seconds` hold for them all. */
async function transfer(
  web: Web,
  command: CurlCommand,
  reach: Reach,
  seconds: number,
  { signal, hold }: CallContext,
): Promise<Transfer> {
  const { count, delaySeconds, withinSeconds = seconds, onRefusal, onAnyError } = command.retries;
  const start = performance.now();
  const elapsed = (): number => (performance.now() - start) / 1000;
  const isWorthRetrying = (outcome: WebResponse | Error): boolean => {
    if (outcome instanceof NetworkError) return onAnyError || (onRefusal && outcome.code === "ECONNREFUSED");
    if (outcome instanceof Error) return outcome instanceof WebTimeout;
    return TRANSIENT_STATUSES.includes(outcome.status) || (onAnyError && command.fails && outcome.status >= 400);
  };
  for (let retries = 0; ; retries++) {
    const began = elapsed();
    const timeoutSeconds = Math.max(Math.min(seconds - began, command.maxSeconds ?? seconds), 0);
    const outcome = await web.send({ ...command, timeoutSeconds }, reach, signal, hold).catch((error: Error) => error);
    const asked = outcome instanceof Error ? 0 : Number(outcome.headers["retry-after"]) || 0;
    const pause = Math.max(delaySeconds ?? 2 ** retries, asked, SHORTEST_PAUSE_SECONDS);
    if (retries < count && isWorthRetrying(outcome) && elapsed() + pause < Math.min(withinSeconds, seconds)) {
      await sleep(pause * 1000, undefined, { signal });
    } else if (outcome instanceof Error) throw outcome;
    else return { ...outcome, seconds: elapsed() - began };
  }
}

function resultOf({ method, shows, fails }: CurlCommand, response: Transfer, body: string): ToolResult {
  const output = (shows.head ? head(response) : "") + (shows.body ? body : "") + shows.writeOut(response);
  const { status } = response;
  if (fails && status >= 400) return failure(`The requested URL returned error: ${status}\n${output}`.trimEnd());
  const caution = CHANGING_METHODS.includes(method)
    ? `⚠️ WARNING: This request used ${method}, which may have modified or deleted server-side data. ` +
      "Verify the result carefully before proceeding.\n\n"
    : "";
  return { text: caution + (output || (status < 300 ? "Success (no output)" : `HTTP ${status} (no output)`)) };
}

function schemeRefusal(url: string): string {
  const scheme = `The URL scheme '${url.split("://")[0]}://' is not supported.`;
  const advice = `Please use an \`https://\` endpoint instead of \`${url.split("?")[0]}\`.`;
  return `${scheme}\n\n**Only \`https://\` URLs are allowed.**\n\n${advice}`;
}

export function curlTool(web: Web): Tool {
  return defineTool({
    name: "curl",
    description:
      "Makes one HTTP request, written as a curl command. It takes the usual options, such as -X, -H, -d, --json, " +
      "-u, -L and -i, but there is no shell and there are no local files.",
    parameters: {
      command: z.string(),
      timeout: z.number().positive().max(3600).default(300).describe("In seconds."),
      strip_html: z.boolean().default(false).describe("Leave out the markup of an HTML page."),
      thought,
    },
    async run({ command, timeout, strip_html }, context) {
      const { scope, signal } = context;
      const reach = configOf(scope.agent, "curl");
      let timeoutSeconds = timeout;
      let note = "";
      try {
        const parsed = parseCurl(command);
        if (reach.https_only && !/^https:/i.test(parsed.url)) return schemeRefusal(parsed.url);
        timeoutSeconds = Math.min(timeout, parsed.maxSeconds ?? timeout);
        if (parsed.insecure && !reach.allow_non_public_urls) note = " (--insecure is not allowed to this agent)";
        const headers = { ...parsed.headers, ...chainHeaders(scope.caller) };
        const response = await transfer(web, { ...parsed, headers }, reach, timeout, context);
        return resultOf(parsed, response, strip_html ? await htmlText(response.text, pacer(signal)) : response.text);
      } catch (error) {
        if (error instanceof WebTimeout) return failure(`Command timed out after ${timeoutSeconds} seconds`);
        if (error instanceof WebError) return failure(error.message + (error instanceof NetworkError ? note : ""));
        throw error;
      }
    },
  });
}
