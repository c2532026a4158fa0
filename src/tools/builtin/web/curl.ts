import { STATUS_CODES } from "node:http";
import { z } from "zod";
import { pacer } from "../../../common/pace.ts";
import type { ToolResult } from "../../../conversations/messages.ts";
import { defineTool, thought } from "../../define.ts";
import { failure, type Tool } from "../../tool.ts";
import { configOf } from "../catalog.ts";
import { type Web, WebError, type WebResponse, WebTimeout } from "./client.ts";
import { type CurlCommand, parseCurl } from "./curl-command.ts";
import { htmlText } from "./html.ts";

const CHANGING_METHODS = ["PUT", "PATCH", "DELETE"];

function head({ status, headers }: WebResponse): string {
  const lines = Object.entries(headers).flatMap(([name, values]) =>
    [values].flat().map((value) => `${name}: ${value}`),
  );
  return `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ""}\n${lines.join("\n")}\n\n`;
}

function writeOut(format: string, { status, url, contentType, text }: WebResponse): string {
  const known = new Map<string, unknown>([
    ["%{http_code}", status],
    ["%{response_code}", status],
    ["%{url_effective}", url],
    ["%{content_type}", contentType],
    ["%{size_download}", format.includes("size_download") && Buffer.byteLength(text)],
    ["\\n", "\n"],
    ["\\t", "\t"],
  ]);
  return format.replace(/%\{\w+\}|\\[nt]/g, (variable) => String(known.get(variable) ?? variable));
}

function resultOf({ method, shows, fails }: CurlCommand, response: WebResponse, body: string): ToolResult {
  const output = (shows.head ? head(response) : "") + (shows.body ? body : "") + writeOut(shows.writeOut, response);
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
    wildcard: true,
    async run({ command, timeout, strip_html }, { scope, signal }) {
      const reach = configOf(scope.agent, "curl");
      let timeoutSeconds = timeout;
      try {
        const parsed = parseCurl(command);
        if (reach.https_only && !/^https:/i.test(parsed.url)) return schemeRefusal(parsed.url);
        timeoutSeconds = Math.min(timeout, parsed.maxSeconds ?? timeout);
        const response = await web.send({ ...parsed, timeoutSeconds }, reach, signal);
        return resultOf(parsed, response, strip_html ? await htmlText(response.text, pacer(signal)) : response.text);
      } catch (error) {
        if (error instanceof WebTimeout) return failure(`Command timed out after ${timeoutSeconds} seconds`);
        if (error instanceof WebError) return failure(error.message);
        throw error;
      }
    },
  });
}
