// The whole of OAuth in a browser, against a real authorization server and an MCP server on the official SDK.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { data } from "../../console-api/support.ts";
import { OWN_CLIENT, startProtectedServer } from "../../support/protected-server.ts";
import {
  audit,
  button,
  describeConsole,
  dialog,
  field,
  messages,
  say,
  shown,
  signIn,
  submit,
  textOf,
  world,
} from "../support.ts";

describeConsole("Connections", () => {
  let notes;

  beforeAll(async () => {
    notes = await startProtectedServer(world.replica.url);
    await world.stack.addServer("notes", notes.url, { name: "Notes", visibility: "global" });
  });
  beforeEach(() => {
    notes.calls.length = 0;
    world.stack.model.reply = ({ messages: all }) =>
      all.at(-1).role === "user"
        ? { calls: [{ name: "notes_whoami", args: {} }] }
        : { chunks: [`${all.at(-1).text}.`] };
  });
  afterAll(() => notes.close());

  const newUser = (rights) => signIn({ ...rights, issuer: notes.issuer });
  const addAgent = async (name) => (await world.stack.addAgent({ name, allowed_tools: { notes: true } })).agent_id;
  async function ask({ page }, agentId) {
    await page.goto(`?agent=${agentId}`);
    await say(page, "Who am I?");
  }
  async function consent({ page, name }) {
    await page.getByLabel("Login").fill(name);
    await button(page, "Consent").click();
  }
  const isAnswered = ({ page, name }) => textOf(messages(page)).toContain(`You are ${name}, with [redacted].`);

  test("two users connect from a chat, never get each other's token, allow another agent and revoke", async () => {
    const [alice, bob, first, second] = await Promise.all([
      newUser(),
      newUser(),
      addAgent("First"),
      addAgent("Second"),
    ]);
    await Promise.all([ask(alice, first), ask(bob, first)]);
    await shown(button(alice.page, "Connect Notes"));
    await audit(alice.page, "connect-card");
    const [{ interrupt }] = (await data(alice.api.get("/api/harness-engine/approvals"))).items;
    const bobsChat = bob.page.url();
    await bob.page.goto(interrupt.connect.url);
    await shown(bob.page.getByText(/not found/i));
    await bob.page.goto(bobsChat);

    for (const { page } of [alice, bob]) await button(page, "Connect Notes").click();
    for (const user of [bob, alice]) await consent(user);
    await Promise.all([alice, bob].map(isAnswered));

    await ask(alice, second);
    await button(alice.page, "Allow").click();
    await isAnswered(alice);
    const tokensOf = ({ name }) => notes.calls.filter(({ account }) => account === name).map(({ token }) => token);
    expect([tokensOf(alice).length, tokensOf(bob).length, notes.calls.length]).toEqual([2, 1, 3]);
    expect(tokensOf(alice)).not.toContain(tokensOf(bob)[0]);

    const { page } = alice;
    await page.goto("connections");
    await shown(button(page, "Disallow First at Notes"));
    await audit(page, "connections");
    await button(page, "Disallow Second at Notes").click();
    await submit(page, "Disallow");
    await button(page, "Revoke Notes").click();
    await submit(page, "Revoke");
    await shown(page.getByText("You have connected no accounts"));
    expect(await Promise.all([alice, bob].map((user) => notes.isValid(tokensOf(user)[0])))).toEqual([false, true]);
    await ask(alice, first);
    await button(page, "Go on without it").click();
    await textOf(messages(page)).toContain("which was declined");
  });

  test("a consent that is denied, or that another user began, connects nothing", async () => {
    const [alice, bob, agent] = await Promise.all([newUser(), newUser(), addAgent("Third")]);
    const { authorization_url } = await data(alice.api.post("/api/connections", { server_id: "notes" }));
    await bob.page.goto(authorization_url);
    await consent(bob);
    await shown(bob.page.getByText("You did not begin this consent"));
    await ask(alice, agent);
    await button(alice.page, "Connect Notes").click();
    await button(alice.page, "Deny").click();
    await shown(alice.page.getByText("Access was not granted (access_denied)"));
    for (const { api } of [alice, bob]) expect((await data(api.get("/api/connections"))).items).toEqual([]);
  });

  test("an admin gives a server a client, and connects from its probe", async () => {
    const admin = await newUser({ admin: true });
    const { page, api } = admin;
    await data(api.request("PUT", "/api/secrets/client", { value: OWN_CLIENT.client_secret }));
    await page.goto("servers");
    await button(page, "New MCP server").first().click();
    await dialog(page).getByRole("switch", { name: "Set up OAuth" }).check();
    const typed = {
      Name: "Own",
      ID: "own",
      Endpoint: notes.url,
      Issuer: notes.issuer,
      "Client ID": OWN_CLIENT.client_id,
    };
    for (const [label, text] of Object.entries({ ...typed, "Client secret": `\${secret:client}` }))
      await field(dialog(page), label).fill(text);
    await audit(page, "server-oauth");
    await submit(page);
    await button(page, "Probe Own").click();
    await button(dialog(page), "Connect").click();
    await consent(admin);
    await shown(page.getByText("No agent may use it yet."));
  });
});
