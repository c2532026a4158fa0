// The LangGraph example, unchanged, on a real model.
import { expect, onTestFinished, test } from "vitest";
import { serveExample } from "../programs/sdks/examples.ts";
import { useScratch } from "../shipping/support.ts";
import { startLlamaServer } from "./servers.ts";

/** The program sets no limit on a reply, and the model rambles on until its window is full. */
const CONTEXT_WINDOW = 512;
const scratch = useScratch();

test("a program's call waits for approval, and the model then answers", async () => {
  const llama = await startLlamaServer(CONTEXT_WINDOW);
  onTestFinished(llama.close);
  const { chat, run } = await serveExample("langgraph", scratch, `OPENAI_BASE_URL=${llama.url}/v1`);

  // See chat-template.jinja. The scripted model would say "Calling refund."
  const paused = await run(chat.replace("'call ", "'Call "));
  expect(paused.printed).toMatch(/waits for your answer to:\nrefund \{"order":.*Exit code 3/s);
  expect(paused.printed).not.toContain("Calling refund.");
  const { printed } = await run(`${paused.approve} 2>/dev/null`);
  expect(printed).toMatch(/\w/);
  expect(printed).not.toContain("Exit code");
});
