// A coding harness's work at a terminal, and on its way home as a patch.
import { execFileSync } from "node:child_process";
import { readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { environmentOf, useFolder } from "../cli/support.ts";
import { begin, start } from "../programs/runs.ts";
import { CREDENTIAL, saveAgent } from "../programs/sites.ts";
import { describeBubblewrap } from "../sandboxes/support.ts";
import { edit, FOURTH, plan, shell, useFourth } from "./fourth.ts";
import { serveRepository } from "./git-server.ts";
import { moveAgent, saying } from "./support.ts";

const FILES = { "price.txt": "one\ntwo\n", "old name": "kept\n", gone: "gone\n", ".gitignore": "built\n" };
/** Every kind of change, with what might spoil a patch: settings, a lock, and a repository within the repository. */
const CHANGES = String.raw`git mv 'old name' 'new näme' && git commit -qam Rename && rm gone && touch built
printf '\0\1\377' > logo.bin; printf 'caf\351 \r\n' > latin.txt; echo true > run.sh; chmod +x run.sh; ln -s run.sh link
git init -q inner && echo nested > inner/file
git config diff.noprefix true; git config color.ui always; touch .git/index.lock`;

describeBubblewrap("a coding harness's changes", () => {
  const { cwd, run, write } = useFolder();
  const world = useFourth();
  const { PATH } = process.env;
  const git = (...args) => execFileSync("git", args, { cwd, env: { PATH }, encoding: "utf8" });
  const command = (...args) => run(args, { env: { PATH, ...environmentOf(world.replica.alice) } });
  async function changesOf({ conversation_id, agent_id }) {
    const path = `/api/chat/conversations/${conversation_id}/changes?agent_id=${agent_id}`;
    const response = await fetch(world.replica.url + path, { headers: world.replica.alice.headers });
    return [response.status, await response.text()];
  }

  test("are shown by `chat` as they are made, and `workspace pull` applies them to a checkout", async () => {
    const { url, folder } = serveRepository(world.sites, world.stack.directory, FILES);
    const workspace = { repository: { url }, network: [{ host: world.sites.shop.host, headers: CREDENTIAL }] };
    const { agent_id } = await saveAgent(world.replica, { harness: FOURTH, workspace });
    world.stack.model.script(
      plan({ Look: "completed", Fix: "in_progress" }),
      shell("seq 100; exit 3"),
      edit("price.txt", "one\n2\n"),
      shell(CHANGES),
      saying("Fixed."),
    );
    const chat = await command("chat", agent_id, "Fix it.");
    expect([chat.code, chat.stdout]).toEqual([0, "Fixed.\n"]);
    const id = /Conversation (\S+)/.exec(chat.stderr)[1];
    for (const shown of [chat.stderr, (await command("conversations", "history", id)).stdout]) {
      expect(shown).toContain("Plan\n  [x] Look\n  [>] Fix\n");
      expect(shown.match(/^\$ seq 100; exit 3$/gm)).toHaveLength(1);
      expect(shown).toContain("  Exit code 3\n");
      expect(shown).toContain("  10\n  … 80 more lines\n  91\n");
      expect(shown).toContain("Edited price.txt\n  @@ -1,2 +1,2 @@\n   one\n  -two\n  +2\n");
    }
    expect((await command("workspace", "diff", id)).stdout).toContain(
      "+++ b/price.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n",
    );

    git("init", "-q", "other");
    const elsewhere = await command("workspace", "pull", id, "other");
    expect([elsewhere.code, elsewhere.stderr]).toEqual([1, expect.stringContaining(`Fetch it from ${url}`)]);

    git("clone", "-q", folder, "home");
    write("home/price.txt", "mine\n");
    expect((await command("workspace", "pull", id, "home")).code).toBe(1);
    expect(git("-C", "home", "status", "--short")).toBe(" M price.txt\n");

    git("-C", "home", "checkout", "-q", ".");
    write("home/below/built", "");
    const pulled = await command("workspace", "pull", id, "home/below");
    expect([pulled.code, pulled.stdout]).toEqual([0, expect.stringContaining("8 files changed")]);
    const read = (name) => readFileSync(join(cwd, "home", name), "latin1");
    expect(["price.txt", "new näme", "logo.bin", "latin.txt", "inner/file"].map(read)).toEqual([
      "one\n2\n",
      "kept\n",
      "\0\x01\xff",
      "caf\xe9 \r\n",
      "nested\n",
    ]);
    expect(readlinkSync(join(cwd, "home/link"))).toBe("run.sh");
    expect(git("-C", "home", "ls-files", "--stage", "run.sh", "gone", "built")).toMatch(/^100755 \S+ 0\trun\.sh\n$/);

    world.stack.model.script(shell("echo three > price.txt; rm latin.txt"), saying("Again."));
    await command("chat", agent_id, "--conversation", id, "Once more.");
    const again = await command("workspace", "pull", id, "home");
    expect([again.code, again.stdout]).toEqual([0, expect.stringContaining("2 files changed")]);
    expect([read("price.txt"), git("-C", "home", "ls-files", "latin.txt")]).toEqual(["three\n", ""]);
  });

  test("are all its files where it has no repository, also while a command runs", async () => {
    const target = await saveAgent(world.replica, { harness: FOURTH });
    world.stack.model.script(shell("echo plum > fruit"), shell("sleep 86126"));
    const runId = await begin(world.replica.alice, target);
    await expect.poll(() => world.stack.isRunning("sleep\u000086126")).toBe(true);
    const { stdout, stderr } = await command("workspace", "diff", target.conversation_id, "--agent", target.agent_id);
    expect(stdout).toMatch(/^diff --git a\/fruit b\/fruit\nnew file.*\+plum\n$/s);
    expect(stderr).toContain("still at work");
    await world.replica.alice.request("DELETE", `/api/v1/runs/${runId}`);
  });

  test("outlast a move to another harness, and say why they cannot be read", async () => {
    const { url } = serveRepository(world.sites, world.stack.directory, FILES);
    const workspace = { repository: { url }, network: [{ host: world.sites.shop.host, headers: CREDENTIAL }] };
    const target = await saveAgent(world.replica, { harness: FOURTH, workspace });
    async function changesAfter(...replies) {
      world.stack.model.script(...replies, saying("Done."));
      expect((await start(world.replica.alice, target)).text).toBe("Done.");
      return changesOf(target);
    }
    const tooLarge = await changesAfter(shell("yes 0123456789012345678901234567890 | head -c 34000000 > large"));
    expect(tooLarge).toEqual([409, expect.stringContaining("larger than 32 MiB")]);
    expect(await changesAfter(shell("rm large; mv .git ~/git"))).toEqual([409, expect.stringContaining("bad object")]);
    expect(await changesAfter(shell("mv ~/git .git"))).toEqual([200, ""]);
    await changesAfter(shell("rm gone"));
    await moveAgent(world.replica, target, { id: "native" }, { system_prompt: "Be brief." });
    expect(await changesAfter()).toEqual([200, expect.stringContaining("-gone")]);
  });
});
