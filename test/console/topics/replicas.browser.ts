// The console as it is deployed: two replicas over MongoDB, behind a balancer that takes turns, with single sign-on.
import { once } from "node:events";
import { createServer, request as send } from "node:http";
import { pipeline } from "node:stream";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { describeMongo, startMongo } from "../../support/mongod.ts";
import { startOidcProvider } from "../../support/oidc-provider.ts";
import { startStack } from "../../support/stack.ts";
import { answer, attach, chooseAction, close, composer, gate, LOOKUP, textFile } from "../chat-support.ts";
import { save, step, summary } from "../editor-support.ts";
import {
  button,
  describeConsole,
  field,
  link,
  messages,
  newPage,
  say,
  shown,
  submit,
  TICKETS,
  textOf,
  world,
} from "../support.ts";

async function startBalancer() {
  const replicas = [];
  let turn = 0;
  const server = createServer((request, response) => {
    const { method, url, headers } = request;
    const onward = send(replicas[turn++ % replicas.length].url + url, { method, headers, agent: false });
    onward.on("response", (reply) => pipeline(reply, response.writeHead(reply.statusCode, reply.headers), () => {}));
    onward.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
    request.pipe(onward);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, replicas, url: `http://127.0.0.1:${server.address().port}` };
}

describeConsole("the console on two replicas", () => {
  describeMongo("over MongoDB, with single sign-on", () => {
    let mongo, balancer, issuer, stack;

    beforeAll(async () => {
      [mongo, balancer] = await Promise.all([startMongo("standalone"), startBalancer()]);
      issuer = await startOidcProvider(balancer.url);
      stack = await startStack({ ...issuer.env, MONGODB_URI: mongo.uri });
      await stack.addServer("tickets", world.mcp.url, { name: "Tickets", visibility: "global" });
      balancer.replicas.push(await stack.spawn(), await stack.spawn());
    });
    beforeEach(() => stack.model.reset());
    afterAll(async () => {
      balancer.server.closeAllConnections();
      balancer.server.close();
      issuer.close();
      await stack.close();
      await mongo.stop();
    });

    const visitor = () => newPage(balancer.url, issuer.provider.issuer);
    const isAt = (page, path) => expect.poll(() => page.url()).toBe(`${balancer.url}/console/${path}`);

    async function beginSignIn(page, path) {
      await page.goto(path);
      await link(page, "Continue with single sign-on").click();
      await field(page, "Login").waitFor();
    }

    async function logIn(page, login) {
      await field(page, "Login").fill(login);
      await button(page, "Log in").click();
      await shown(link(page, "New chat"));
    }

    async function signInAt(path, login) {
      const page = await visitor();
      await beginSignIn(page, path);
      await logIn(page, login);
      return page;
    }

    test("two tabs that sign in at once each come back to their own page", async () => {
      const first = await visitor();
      const second = await first.context().newPage();
      await beginSignIn(first, "runs?status=failed");
      await beginSignIn(second, "skills");
      await logIn(first, "ann");
      await logIn(second, "ann");
      await isAt(first, "runs?status=failed");
      await isAt(second, "skills");
    });

    test("trying again after a refusal comes back to the page that was asked for", async () => {
      const page = await visitor();
      await beginSignIn(page, "runs?status=failed");
      await button(page, "Deny").click();
      await link(page, "Try again").click();
      await logIn(page, "ann");
      await isAt(page, "runs?status=failed");
    });

    test("an agent is made, shared with a team, edited by two at once, and chatted with", async () => {
      const page = await signInAt("new-agent", "ann");
      await field(page, "Name").fill("Desk");
      await field(page, "Model").selectOption({ label: "test-model (openai)" });
      await field(page, "Owner team").selectOption("ops");
      await step(page, "Instructions");
      await field(page, "System prompt").fill("Close tickets.");
      await save(page, 1);
      await expect.poll(() => page.url()).toContain("agent-desk");

      const other = await signInAt("agents/agent-desk", "root");
      await field(other, "Description").fill("Root's words");
      await save(other, 2);
      await step(page, "Instructions");
      await field(page, "System prompt").fill("Close tickets politely.");
      await page.reload();
      await button(page, "Save").click();
      await submit(page, "Merge into my draft");
      await save(page, 3);
      await other.reload();
      await shown(summary(other));
      expect(await field(other, "Description").inputValue()).toBe("Root's words");

      stack.model.script({ chunks: ["Gladly."] });
      const member = await signInAt("./?agent=agent-desk", "bob");
      await say(member, "Hello");
      await textOf(answer(member)).toBe("Gladly.");
      expect(JSON.stringify(stack.model.requests.at(-1))).toContain("Close tickets politely.");
    });

    test("a chat is steered, reloaded, approved, stopped and shared, and outlives a replica", async () => {
      const { agent_id } = await stack.addAgent(TICKETS);
      const { release, open } = gate();
      stack.model.script(
        { chunks: ["Looking."], ...LOOKUP, holdAfter: 1, release },
        close(7),
        { chunks: ["It is closed."] },
        { chunks: ["Half", " more"], holdAfter: 1 },
      );
      const page = await signInAt(`./?agent=${agent_id}`, "ann");
      await attach(page, textFile("notes.txt", "Since noon"));
      await say(page, "Find the outage");
      await textOf(answer(page)).toBe("Looking.");
      await composer(page).fill("Close it too");
      await button(page, "Steer").click();
      await textOf(messages(page)).toContain("Waits for the agent's next step");
      await page.reload();
      await textOf(messages(page)).toMatch(/notes\.txt.*Looking\./s);
      open();
      await shown(button(page, "Approve"));
      expect(stack.model.requests[1].messages.at(-1).text).toContain("Close it too");

      await balancer.replicas.shift().kill("SIGTERM");
      balancer.replicas.push(await stack.spawn());
      await button(page, "Approve").click();
      await textOf(answer(page)).toBe("It is closed.");
      expect(world.mcp.calls.map(({ name }) => name)).toEqual(["lookup", "close"]);

      await say(page, "Go on");
      await textOf(answer(page)).toBe("Half");
      await button(page, "Stop").click();
      await textOf(messages(page)).toMatch(/Half\s+Stopped/);

      await chooseAction(page, "Share");
      await field(page, "People who can read").fill("bob@example.com");
      await page.keyboard.press("Enter");
      await submit(page);
      const guest = await signInAt(page.url(), "bob");
      await textOf(messages(guest)).toMatch(/Approved and done.*It is closed\./s);
    });
  });
});
