// Follows the manual's pages with the packed engine.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { GUIDES, startReader } from "./reader.ts";
import { CHECKOUT, openShell, pack, useScratch } from "./support.ts";

const scratch = useScratch();
const tarball = pack(CHECKOUT, scratch);
const { otherPages, follow } = await startReader(CHECKOUT, scratch);

test("the guides lead from an empty folder to a restored server", async () => {
  const shell = await openShell(join(scratch, "first"));
  onTestFinished(shell.stop);
  const first = await follow(GUIDES[0], shell);
  expect(first).toContain("The printer is on fire");
  expect(first).toMatch(/Approving mcp-tickets_close .*\ncompleted The tool said: T-1 is closed\./);

  expect(await follow(GUIDES[1], shell)).toContain("updated support");
  // Three runs from `dev`, which came through the move and the restore, and one since.
  expect(JSON.parse(await shell.run("npx harness-engine runs list --json"))).toHaveLength(4);
});

test("an agent on an SDK comes to the engine, and its approval outlasts a restart", async () => {
  const shell = await openShell(join(scratch, "own"));
  onTestFinished(shell.stop);
  const printed = await follow(GUIDES[2], shell);
  expect(printed).toMatch(/waits for your answer to:\nrefund .*refund answered: "Refunded 40 euros of A-17\."/s);
  expect(printed).toContain("host: pay.example.com");
});

test("an alert leads to an approval by a second user, and to a typed result at a webhook", async () => {
  const shell = await openShell(join(scratch, "alert"));
  onTestFinished(shell.stop);
  const printed = await follow(GUIDES[3], shell);
  expect(printed).toMatch(/run\.paused (run-\w+) "http:[^"]*\/console\/approvals\/\1".*mcp-cluster_restart/s);
  expect(printed).toMatch(/run\.completed run-\w+ \{"cause":".*Restarted checkout/);
  expect(printed).toMatch(/webhook +completed/);
});

test("30 conversations become cases, which find a regression, and a fix is rolled out and back", async () => {
  const shell = await openShell(join(scratch, "evidence"));
  onTestFinished(shell.stop);
  const printed = await follow(GUIDES[4], shell);
  expect(printed).toMatch(/^version 1 +30 +0 +0/m);
  expect(printed).toMatch(
    /live is 100 points below version=1\. That is unlikely to be chance.*The live version is worse/s,
  );
  expect(printed).toMatch(/^support\.yaml +30 +0 +0/m);
  expect(printed).toMatch(
    /version 3 gets 50%.*version 2 is live\n.*version 4 is live, a copy of version 3\nCalls: 30\n/s,
  );
});

test.each(otherPages)("%s", async (page) => {
  const shell = await openShell(join(scratch, page));
  onTestFinished(shell.stop);
  await shell.run(`npm init --yes && npm install ${tarball}`);
  // An answer, as text or as events.
  expect(await follow(page, shell)).toMatch(/You said|^event: run\.completed/m);
});
