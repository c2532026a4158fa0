import { expect, onTestFinished, test } from "vitest";
import { useFolder } from "../cli/support.ts";
import { AGENTS, data, draft } from "../console-api/support.ts";
import { signInLink } from "../support/browser.mjs";
import { startStack } from "../support/stack.ts";
import { audit, button, field, gone, link, messages, newPage, say, shown, signIn, textOf, world } from "./support.ts";

export function accessSuite() {
  const folder = useFolder();

  test("the link that dev prints leads to a working chat, and signing out ends it", async () => {
    const dev = await folder.serve(["dev"], { env: { PORT: "0" } });
    onTestFinished(async () => void (dev.child.kill("SIGKILL") && (await dev.ended)));
    const [address] = /^http\S+token=\S+$/m.exec(dev.output.stdout);

    const page = await newPage(new URL(address).origin);
    await page.goto(address);
    await shown(page.getByRole("radio", { name: "Starter", checked: true }));
    await audit(page, "new-chat");
    await say(page, "Hi there");
    await textOf(messages(page)).toMatch(/You said "Hi there".*Built-in scripted model/s);

    await button(page, "Admin").click();
    await page.getByRole("menuitem", { name: "Sign out" }).click();
    await shown(page.getByRole("heading", { name: "You are signed out" }));
    await audit(page, "signed-out");
    await page.goto("agents");
    await shown(page.getByText("harness-engine users link"));
  });

  test("a second user is kept out of an agent, a chat and a run, until the chat is shared", async () => {
    const [owner, other] = await Promise.all([signIn(), signIn()]);
    const agent = await data(owner.api.post(AGENTS, draft({ name: "Payroll" })));
    world.stack.model.script({ chunks: ["The figure is 42."] });
    await owner.page.goto(`?agent=${agent._id}`);
    await say(owner.page, "Salaries");
    const run = await link(owner.page, "Timeline").getAttribute("href");

    for (const path of [
      owner.page.url(),
      `${owner.page.url()}?agent=${agent._id}`,
      run,
      `agents/${agent._id}`,
      "system",
    ]) {
      await other.page.goto(path);
      await shown(other.page.getByText("is not shared with you"));
      expect(await other.page.locator("body").innerText()).not.toMatch(/Payroll|Salaries|figure/);
    }
    await audit(other.page, "kept-out");
    await other.page.goto("agents?search=Payroll");
    await shown(other.page.getByText("Nothing matches"));

    await button(owner.page, "Conversation actions").click();
    await owner.page.getByRole("menuitem", { name: "Share" }).click();
    await field(owner.page, "People who can read").fill(`${other.name}@example.com`);
    await owner.page.keyboard.press("Enter");
    await audit(owner.page, "share");
    await button(owner.page, "Save").click();
    await gone(owner.page.getByRole("dialog"));
    await other.page.goto(owner.page.url());
    await textOf(other.page.getByRole("main")).toMatch(/The figure is 42.*shared with you to read/s);
    await gone(field(other.page, "Message"));

    const choose = async (name) => {
      await button(owner.page, "Conversation actions").click();
      await owner.page.getByRole("menuitem", { name }).click();
    };
    await choose("Rename");
    await field(owner.page, "Title").fill("Pay review");
    await owner.page.keyboard.press("Enter");
    await shown(owner.page.getByRole("link", { name: "Pay review" }));
    await choose("Archive");
    await gone(owner.page.getByRole("link", { name: "Pay review" }));
    await choose("Delete");
    await button(owner.page, "Delete").click();
    await shown(owner.page.getByRole("heading", { name: "Start a chat" }));
    await other.page.reload();
    await shown(other.page.getByText("is not shared with you"));
  });

  test("with an identity provider, signing in returns to the page that was asked for", async () => {
    const origin = "https://agents.example.com";
    const stack = await startStack({ HARNESS_ENGINE_PUBLIC_URL: origin, HARNESS_ENGINE_OIDC_CLIENT_ID: "console" });
    onTestFinished(() => stack.close());
    const page = await newPage((await stack.start()).url);
    await page.goto("runs?status=failed");
    const start = new URL(await link(page, "Continue with single sign-on").getAttribute("href"));
    expect(start.origin + start.pathname).toBe(`${origin}/api/auth/sign-in`);
    expect(start.searchParams.get("return_to")).toBe("/console/runs?status=failed");
    await audit(page, "sign-in");
  });

  test("a session that ends under a draft keeps the draft", async () => {
    const { page, name } = await signIn();
    await page.goto("new-agent?step=instructions");
    await textOf(page.getByRole("region", { name: "Summary" })).toContain("2 things to fix");
    await page.context().clearCookies();
    await field(page, "System prompt").fill("An hour's work.");
    await shown(page.getByText("Your session has ended"));
    await page.request.get(await signInLink(world.replica.engine, world.replica.url, name));
    await page.evaluate(() => window.dispatchEvent(new Event("visibilitychange")));
    await gone(page.getByText("Your session has ended"));
    await textOf(page.getByRole("region", { name: "Summary" })).toContain("1 thing to fix");
    expect(await field(page, "System prompt").inputValue()).toBe("An hour's work.");
  });

  test("the root still answers API clients in JSON, and only the console's own files are served", async () => {
    const { anonymous } = world.replica;
    expect((await anonymous.get("/")).body).toMatchObject({ service: "dynamic-agents" });
    const { body, headers } = await anonymous.get("/console/runs/anything");
    expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
    const script = await anonymous.get(/src="([^"]+\.js)"/.exec(body)[1]);
    expect(Object.fromEntries(script.headers)).toMatchObject({
      "content-encoding": "gzip",
      "content-type": expect.stringContaining("javascript"),
      "cache-control": expect.stringContaining("immutable"),
    });
    for (const name of ["missing.js", "..%2F..%2Findex.js"]) {
      expect((await anonymous.get(`/console/assets/${name}`)).status).toBe(404);
    }
  });
}
