import { STATUS_CODES } from "node:http";
import { z } from "zod";
import { pacer } from "../../../common/pace.ts";
import { failure, type Tool } from "../../../domain/tool.ts";
import { defineTool, thought } from "../../define.ts";
import { configOf } from "../catalog.ts";
import { type Web, WebError, WebTimeout } from "./client.ts";
import { htmlText } from "./html.ts";

export function fetchUrlTool(web: Web): Tool {
  return defineTool({
    name: "fetch_url",
    description: "Gets a web page or a public API's answer.",
    parameters: {
      url: z.string(),
      format: z.enum(["text", "raw"]).default("text").describe("`text` leaves out the markup of an HTML page."),
      timeout: z.number().positive().max(3600).default(30).describe("In seconds."),
      thought,
    },
    repeatable: true,
    async run({ url, format, timeout }, { scope, signal, hold }) {
      const { allowed_domains } = configOf(scope.agent, "fetch_url");
      const reach = { allowed_domains, https_only: false, allow_non_public_urls: false };
      const request = { url, method: "GET", headers: {}, followsRedirects: true, timeoutSeconds: timeout };
      try {
        const { status, contentType, text } = await web.send(request, reach, signal, hold);
        if (status >= 400) return failure(`HTTP ${status}: ${STATUS_CODES[status] ?? "Error"}`);
        return format === "text" && /html/i.test(contentType) ? htmlText(text, pacer(signal)) : text;
      } catch (error) {
        if (error instanceof WebTimeout) return failure(`Request timeout after ${timeout} seconds`);
        if (error instanceof WebError) return failure(error.message);
        throw error;
      }
    },
  });
}
