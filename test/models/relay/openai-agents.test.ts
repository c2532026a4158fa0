import { Agent, Runner, tool } from "@openai/agents-core";
import { OpenAIChatCompletionsModel, OpenAIResponsesModel } from "@openai/agents-openai";
import { expect, test } from "vitest";
import { z } from "zod";
import { REFUSAL, stage } from "./stage.ts";

test.each([
  ["Responses", false, OpenAIResponsesModel],
  ["Responses", true, OpenAIResponsesModel],
  ["chat completions", false, OpenAIChatCompletionsModel],
  ["chat completions", true, OpenAIChatCompletionsModel],
])("OpenAI Agents runs on the scripted model through %s (streamed: %s)", async (_api, stream, Model) => {
  const { openai, host } = await stage({}, "scripted");
  host.rule = ({ args }) => (args.amount > 100 ? { refusal: REFUSAL } : { args: { amount: 9 } });
  const paid = [];
  const refund = tool({
    name: "refund",
    description: "Pays back.",
    parameters: z.object({ amount: z.number() }),
    execute: ({ amount }) => `Payment ${paid.push(amount)}`,
  });
  const outputType = z.object({ answer: z.string() });
  const agent = new Agent({ name: "refunds", model: new Model(openai, "asked"), tools: [refund], outputType });

  async function answerTo(amount) {
    const run = await new Runner({ tracingDisabled: true }).run(agent, `call refund {"amount": ${amount}}`, { stream });
    await run.completed;
    return run.finalOutput.answer;
  }
  expect(await answerTo(10)).toContain("Payment 1");
  expect(await answerTo(900)).toContain(REFUSAL.text);
  expect(paid).toEqual([9]);
});
