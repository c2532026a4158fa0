// Follows pages of a manual as a reader would, with a scripted model in Ollama's place.
// A block after "`some/file`:" is saved as that file, and a block of `sh` is run. "Stop …" stops the engine.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";
import { withMirrors } from "../support/mirrors.ts";
import { startModelServer } from "../support/model-server.ts";

export const GUIDES = [
  "docs/guides/first-agent.md",
  "docs/guides/one-vm.md",
  "docs/guides/bring-your-agent.md",
  "docs/guides/alert-to-approval.md",
  "docs/guides/change-on-evidence.md",
];

/** Reads the manual of the checkout at `root`. The guides expect the packed engine in `scratch`. */
export async function startReader(root: string, scratch: string) {
  const read = (page) => readFileSync(join(root, page), "utf8");
  const otherPages = readdirSync(join(root, "docs"), { recursive: true })
    .map((name) => `docs/${name}`)
    .filter(
      (page) =>
        page.endsWith(".md") && !GUIDES.includes(page) && read(page).includes("<!-- CI runs this page's examples. -->"),
    );

  const model = await startModelServer();
  afterAll(() => model.close());
  model.reply = ({ system, messages }) => {
    const { role, text } = messages.at(-1);
    if (role === "tool") return { chunks: [`The tool said: ${text}`] };
    if (system.includes("Ask before you act")) return { chunks: ["Are you sure?"] };
    if (text.includes("Which tickets")) return { calls: [{ name: "mcp-tickets_list", args: {} }] };
    return text.includes("Close")
      ? { calls: [{ name: "mcp-tickets_close", args: { id: /T-\d+/.exec(text)?.[0] ?? "T-1" } }] }
      : { chunks: ["OK"] };
  };

  /** Gives all that the page's commands printed. */
  async function follow(page, shell): Promise<string> {
    const text = read(page)
      .replaceAll("http://localhost:11434", model.url)
      .replaceAll(/https:\/\/agents\.example\.com|http:\/\/127\.0\.0\.1:8001/g, shell.url)
      .replaceAll(/\b8002\b/g, shell.secondPort)
      .replaceAll("cd /srv/agents", `cd ${scratch}/server`);
    let printed = "";
    for (const [, prose, language, block] of text.matchAll(/(.*?)^```(\w+)\n(.*?)^```$/gms)) {
      const file = /`(?!\/)([\w./-]*\.\w+)`:\s*$/.exec(prose)?.[1];
      if (/^Stop /m.test(prose)) await shell.stop();
      if (language === "sh")
        printed += await (/harness-engine (dev|serve)\b/.test(block) ? shell.serve(block) : shell.run(block));
      else if (file) {
        mkdirSync(dirname(join(shell.folder(), file)), { recursive: true });
        writeFileSync(join(shell.folder(), file), file.endsWith(".yaml") ? withMirrors(block) : block);
      }
    }
    return printed;
  }

  return { otherPages, follow };
}
