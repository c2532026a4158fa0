import { z } from "zod";
import { RunFailure } from "../../runs/policy.ts";
import { answerWith, count, defineMiddleware } from "./middleware.ts";

const exitBehavior = z.enum(["end", "error", "continue"]);

export const modelCallLimit = defineMiddleware({
  key: "model_call_limit",
  label: "Model Call Limit",
  description: "Caps total LLM calls per run to prevent runaway loops",
  enabledByDefault: true,
  params: z.object({ run_limit: count.default(200), exit_behavior: exitBehavior.default("end") }),
  create({ run_limit: limit, exit_behavior }) {
    let made = 0;
    return {
      model(request, sink, next) {
        if (made++ < limit) return next(request, sink);
        const notice = `Model call limits exceeded: run limit (${limit}/${limit})`;
        // With no model call left there is nothing to continue with, so `continue` ends the turn too.
        return exit_behavior === "error"
          ? Promise.reject(new RunFailure("run_limit_exceeded", notice))
          : Promise.resolve(answerWith(notice, request, sink));
      },
    };
  },
});

export const toolCallLimit = defineMiddleware({
  key: "tool_call_limit",
  label: "Tool Call Limit",
  description: "Caps total tool invocations per run",
  allowMultiple: true,
  params: z.object({ run_limit: count.default(500), exit_behavior: exitBehavior.default("continue") }),
  create({ run_limit: limit, exit_behavior, tool_name: only }) {
    let made = 0;
    const notice = (): string =>
      `${only ? `'${only}' tool` : "Tool"} call limit reached: run limit exceeded (${made}/${limit} calls).`;
    const advice = only ? `Do not call '${only}' again.` : "Do not make additional tool calls.";
    return {
      async tool(invocation, next) {
        if ((only && invocation.tool.name !== only) || made++ < limit) return next(invocation);
        if (exit_behavior === "error") throw new RunFailure("run_limit_exceeded", notice());
        return { text: `Tool call limit exceeded. ${advice}`, isError: true };
      },
      model: (request, sink, next) =>
        made > limit && exit_behavior === "end"
          ? Promise.resolve(answerWith(notice(), request, sink))
          : next(request, sink),
    };
  },
});
