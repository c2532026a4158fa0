import { expect, test } from "vitest";
import { button, link, messages, openChat, say, shown, TICKETS, textOf, world } from "./support.ts";

export function hostileSuite() {
  test("markup from a name, a user, a model, a tool or a file stays text, and loads nothing", async () => {
    // Another origin, and one that lists what reaches it.
    const elsewhere = `${world.mcp.url}/leak`;
    const markup = `<img src="${elsewhere}" onerror="window.ran=1"><script>window.ran=1</script>`;
    const { page } = await openChat({
      ...TICKETS,
      name: `!${markup}`,
      description: markup,
      ui: { gradient_theme: `url(${elsewhere})` },
    });
    const markdown = [
      markup,
      `![chart](${elsewhere})`,
      "[click](javascript:window.ran=1) [click](/api/auth/link?token=theirs)",
      "```constructor\ncode\n```",
      `${"> ".repeat(3000)}deep`,
    ];
    const calls = [
      { name: "tickets_lookup", args: { text: `${markup}\u202e` } },
      { name: "write_file", args: { file_path: "/page.html", content: markup } },
    ];
    world.stack.model.script({ chunks: [markdown.slice(0, -1).join("\n\n")], calls }, { chunks: [markdown.at(-1)] });
    await say(page, markup);
    await shown(link(page, "Timeline"));

    expect(await page.locator(".message").innerText()).toBe(markup);
    expect(await page.locator(".markdown").first().innerText()).toContain(markup);
    expect(await link(page, "Image: chart").getAttribute("href")).toBe(elsewhere);
    expect(await link(page, "click").count()).toBe(0);
    await textOf(messages(page)).toContain("deep");
    await page.getByRole("button", { name: "tickets_lookup" }).click();
    await textOf(page.locator(".fold-body")).toContain('</script>\\u202e"');
    await textOf(page.locator(".fold-body")).toContain(`Found ${markup}`);
    await button(page, "Files").click();
    await textOf(page.getByRole("dialog").locator("pre")).toBe(markup);
    expect(await page.title()).toContain(markup);
    expect(await page.locator("body :is(script, img:not([src^='/console/']))").count()).toBe(0);
    expect(await page.evaluate(() => window.ran)).toBeUndefined();
    expect(world.mcp.requests.filter(({ path }) => path.endsWith("/leak"))).toEqual([]);
  });

  test("the security policy would stop markup that did get in", async () => {
    const { page } = await openChat();
    // A page of its own, since the usual one counts anything that is blocked as a fault.
    const bare = await page.context().newPage();
    await bare.goto("./");
    const blocked = await bare.evaluate(async (elsewhere) => {
      const directives = new Set();
      const { promise, resolve } = Promise.withResolvers();
      document.addEventListener(
        "securitypolicyviolation",
        (event) => directives.add(event.effectiveDirective).size === 3 && resolve(),
      );
      document.body.insertAdjacentHTML(
        "beforeend",
        `<style>*{color:red}</style><img src="${elsewhere}" onerror="window.ran=1">`,
      );
      await promise;
      return [...directives].sort();
    }, `${world.mcp.url}/leak`);
    expect(blocked).toEqual(["img-src", "script-src-attr", "style-src-elem"]);
  });
}
