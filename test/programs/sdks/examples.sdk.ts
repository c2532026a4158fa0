// Each example, through its real `setup`, on the built-in scripted model.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../../sandboxes/support.ts";
import { useScratch } from "../../shipping/support.ts";
import { EXAMPLES, serveExample } from "./examples.ts";

const scratch = useScratch();

describeBubblewrap("the example", () => {
  test.each(readdirSync(EXAMPLES).filter((name) => name !== "README.md"))("%s asks before it refunds", async (name) => {
    const { chat, run } = await serveExample(name, join(scratch, name));
    const first = await run(chat);
    expect(first.printed).toMatch(/waits for your answer to:\nrefund \{"order":"A-17","amount":40\}.*Exit code 3/s);
    const { printed } = await run(first.approve);
    expect(printed).toContain('refund answered: "Refunded 40 euros of A-17."');
    expect(printed).not.toContain("Exit code");

    const rejected = await run((await run(chat)).reject);
    expect(rejected.printed).toMatch(/refund answered: ".*User rejected/);
    expect(rejected.printed).not.toMatch(/Refunded|Exit code/);
  });
});
