// Promise 14, where a program's branches and retries race with each other and with the engine.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { describeBubblewrap } from "../sandboxes/support.ts";
import { begin, carryOn, follow, start } from "./runs.ts";
import { saveAgent, withSites } from "./sites.ts";
import { node } from "./sources.ts";
import { startProgramStack } from "./support.ts";

describeBubblewrap("nothing leaves a sandbox twice", () => {
  let sites;
  let stack;
  let replica;

  const addProgram = (command) =>
    saveAgent(replica, {
      program: { command },
      allowed_tools: { bank: true },
      workspace: { network: [sites.shop.host] },
    });

  beforeAll(async () => {
    stack = await withSites(startProgramStack);
    sites = stack.sites;
    replica = await stack.spawn();
  });
  afterAll(async () => {
    replica.child.kill("SIGCONT");
    await stack.close();
  });
  beforeEach(() => stack.reset());

  test("when a replica stalls, and wakes to find both an answer and that the program gave up on it", async () => {
    const arrived = deferred();
    sites.routes.set("/pay", (response) => (sites.seen.length > 1 ? response.end("Again") : arrived.resolve(response)));
    // The worker refuses the request between the two by itself, and by then has passed the hang-up on.
    const target = await addProgram(`pay="curl -s -d a=1 ${sites.shop.url}/pay"; $pay -A first
      curl -s -o /dev/null -x "http://\${HTTP_PROXY#*@}" ${sites.plain.url}; $pay -A retry`);
    const runId = await begin(replica.alice, target);
    const response = await arrived.promise;
    replica.child.kill("SIGSTOP");
    await new Promise((resolve) => response.end("Paid", resolve));
    process.kill(stack.pidOf("-A\0first"));
    await stack.until(() => stack.isRunning("-A\0retry"));
    replica.child.kill("SIGCONT");
    expect([(await follow(replica.alice, runId)).text, sites.lines()]).toEqual(["Paid", ["POST /pay"]]);
  });

  test("when a branch that is new asks the model before the one whose reply is in the record", async () => {
    // The page fails once, which is not recorded. So the first start ends after `old`, and the second begins with `new`.
    sites.routes.set("/page", (response) => (sites.seen.length === 1 ? response.destroy() : response.end()));
    stack.model.reply = ({ messages }) => ({ chunks: [messages[0].text] });
    const target = await addProgram(
      node(`
        const branch = async (name) => tool("bank_log", { [name]: (await ask([{ role: "user", content: name }])).content });
        if (!(await fetch("${sites.shop.url}/page")).ok) await branch("old").then(() => process.exit(1));
        await Promise.all([branch("new"), tool("bank_now", {}).then(() => branch("old"))]);`),
    );
    const { runId } = await start(replica.alice, target);
    expect((await carryOn(replica.alice, runId)).status).toBe("completed");
    expect(stack.made().filter(({ log }) => log)).toEqual([{ log: { old: "old" } }, { log: { new: "new" } }]);
  });
});
