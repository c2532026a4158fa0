// Follows pages of the manual as a reader would, with the packed engine and a scripted model in Ollama's place.
// A block after "`some/file`:" is saved as that file, and a block of `sh` is run. "Stop …" stops the engine.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { startModelServer } from "../support/model-server.ts";
import { CHECKOUT, openShell, pack, useScratch } from "./support.ts";

const GUIDES = ["docs/guides/first-agent.md", "docs/guides/one-vm.md"];
const read = (page) => readFileSync(join(CHECKOUT, page), "utf8");
const OTHER_PAGES = readdirSync(join(CHECKOUT, "docs"), { recursive: true })
  .map((name) => `docs/${name}`)
  .filter(
    (page) =>
      page.endsWith(".md") && !GUIDES.includes(page) && read(page).includes("<!-- CI runs this page's examples. -->"),
  );

const scratch = useScratch();
const tarball = pack(CHECKOUT, scratch);
const model = await startModelServer();
afterAll(() => model.close());
model.reply = ({ messages }) => {
  const { role, text } = messages.at(-1);
  if (role === "tool") return { chunks: [`The tool said: ${text}`] };
  if (text.includes("Which tickets")) return { calls: [{ name: "mcp-tickets_list", args: {} }] };
  return text.includes("Close") ? { calls: [{ name: "mcp-tickets_close", args: { id: "T-1" } }] } : { chunks: ["OK"] };
};

/** Gives all that the page's commands printed. */
async function follow(page, shell): Promise<string> {
  const text = read(page)
    .replaceAll("http://localhost:11434", model.url)
    .replaceAll(/https:\/\/agents\.example\.com|http:\/\/127\.0\.0\.1:8001/g, shell.url)
    .replaceAll("cd /srv/agents", `cd ${scratch}/server`);
  let printed = "";
  for (const [, prose, language, block] of text.matchAll(/(.*?)^```(\w+)\n(.*?)^```$/gms)) {
    const file = /`(?!\/)([\w./-]*\.\w+)`:\s*$/.exec(prose)?.[1];
    if (/^Stop /m.test(prose)) await shell.stop();
    if (language === "sh")
      printed += await (/harness-engine (dev|serve)\b/.test(block) ? shell.serve(block) : shell.run(block));
    else if (file) {
      mkdirSync(dirname(join(shell.folder(), file)), { recursive: true });
      writeFileSync(join(shell.folder(), file), block);
    }
  }
  return printed;
}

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

test.each(OTHER_PAGES)("%s", async (page) => {
  const shell = await openShell(join(scratch, page));
  onTestFinished(shell.stop);
  await shell.run(`npm init --yes && npm install ${tarball}`);
  // An answer, as text or as events.
  expect(await follow(page, shell)).toMatch(/You said|^event: run\.completed/m);
});
