// Workers in the real bubblewrap.
import { createHash } from "node:crypto";
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { SERVICE_TOKEN, startStack } from "../support/stack.ts";
import { describeBubblewrap, entryOf, ON_PUPPET, PUPPET, play } from "./support.ts";

const PLANTED = "planted-secret-0123456789-0123456789";

function aboutProcess(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}
const field = (pid, name) => new RegExp(`^${name}:\\s+(\\S+)`, "m").exec(aboutProcess(pid, "status"))?.[1];

function familyOf(ancestor) {
  const parents = readdirSync("/proc").map((pid) => [Number(pid), Number(field(pid, "PPid"))]);
  const family = [ancestor];
  for (const member of family) for (const [pid, parent] of parents) if (pid && parent === member) family.push(pid);
  return family;
}

describeBubblewrap("in bubblewrap", () => {
  let stack;
  let replica;
  let secretFile;

  beforeAll(async () => {
    stack = await startStack({
      HARNESS_ENGINE_SANDBOX: "process",
      HARNESS_ENGINE_HARNESS_MODULES: PUPPET,
      HARNESS_ENGINE_SECRET: PLANTED,
      HARNESS_ENGINE_SANDBOX_PROFILES_JSON: JSON.stringify({
        default: { spare_workers: 0 },
        small: { harnesses: [PUPPET], disk_mb: 32, command_memory_mb: 16, command_processes: 24 },
      }),
    });
    secretFile = join(stack.directory, "secret.txt");
    writeFileSync(secretFile, PLANTED);
    // A process of its own, so that the secrets are really in the engine's environment.
    replica = await stack.spawn();
  });
  afterAll(() => stack.close());
  beforeEach(() => {
    stack.model.reset();
    stack.model.reply = { chunks: ["Fine."] };
  });

  const withShell = (persistence = "thread", fields = {}) =>
    stack.addAgent({
      ...ON_PUPPET,
      workspace: { persistence },
      interrupt_on: { builtin: { execute: false } },
      ...fields,
    });
  const using = (name, args) => ({ calls: [{ name, args }] });
  const shell = (command, more = {}) => using("execute", { command, ...more });
  const write = (file_path, content) => using("write_file", { file_path, content });
  /** The results of one turn's calls. */
  async function results(target, ...steps) {
    stack.model.script(...steps);
    expect((await replica.alice.chat({ ...target, message: "Go." })).events().at(-1)).toBe("done");
    const answers = stack.model.requests.at(-1).messages.filter(({ role }) => role === "tool");
    return answers.slice(-steps.length).map(({ text }) => text);
  }
  function filesOf(target) {
    const fs_namespace = [target.agent_id, target.conversation_id, "filesystem"];
    const read = async (path) => {
      const query = new URLSearchParams({ fs_namespace: JSON.stringify(fs_namespace), path });
      return (await replica.alice.get(`/api/v1/files/content?${query}`)).body.content;
    };
    const put = (path, content) =>
      replica.alice.request("PUT", "/api/v1/files/content", { fs_namespace, path, content });
    return { read, put };
  }
  const processOf = (command) => familyOf(replica.child.pid).find((pid) => aboutProcess(pid, "cmdline") === command);
  function expectNoSecret(found) {
    const secrets = [PLANTED, SERVICE_TOKEN, stack.env.OPENAI_API_KEY, replica.alice.headers.authorization.slice(7)];
    for (const secret of secrets) expect(JSON.stringify(found)).not.toContain(secret);
  }

  test("a regenerated turn keeps the workspace, and a fork gets one of its own that outlives its origin", async () => {
    const { alice } = replica;
    const { agent_id } = await withShell();
    const begun = await alice.post("/api/chat/conversations", { agent_id, title: "Chat", client_type: "webui" });
    const origin = { agent_id, conversation_id: begun.body.data.conversation._id };
    const path = `/api/chat/conversations/${origin.conversation_id}`;
    await results(origin, shell("echo kept > $HOME/state; echo file > a.txt"));
    const [{ id }] = (await alice.get(`${path}/history`)).body.data.turns;
    await alice.replay((await alice.post("/api/v1/runs", { ...origin, regenerate: id })).body.data.run_id);
    const { conversation } = (await alice.post(`${path}/fork`, {})).body.data;
    expect(await results(origin, shell("cat $HOME/state; echo changed > $HOME/state"))).toEqual([
      "kept\n[Exit code 0]",
    ]);
    await alice.request("DELETE", path);
    const fork = { agent_id, conversation_id: conversation._id };
    expect(await results(fork, shell("cat $HOME/state a.txt"))).toEqual(["kept\nfile\n[Exit code 0]"]);
  });

  test("a skill's binary file is whole in the sandbox, and its script runs", async () => {
    const bytes = Buffer.alloc(16 * 1024 * 1024, Buffer.from([0, 255, 128, 13, 10]));
    const { body } = await replica.alice.request("POST", "/api/skills", {
      name: "Fonts",
      ancillary_files: { "check.sh": '#!/bin/sh\nsha256sum < "$(dirname "$0")/fonts/a.ttf"\n' },
      binary_files: [{ path: "fonts/a.ttf", base64: bytes.toString("base64") }],
    });
    const target = await withShell("thread", { skills: [body.data.id] });
    const [output] = await results(target, shell(`skills/agent-skills/${body.data.id}/check.sh`));
    expect(output).toContain(createHash("sha256").update(bytes).digest("hex"));
    expect(output).not.toMatch(/Not saved|in the sandbox/);
  });

  test("an adapter and a shell find no secret, no file of the engine's and no network", async () => {
    expect(await entryOf(replica, "puppet")).toMatchObject({
      execution_mode: "sandbox_process",
      capabilities: { "runtime.sandbox_isolation": { level: "emulated" }, "sandbox.workspace": { level: "emulated" } },
    });
    const target = await withShell();
    const { found } = await play(stack, replica.alice, target, `look ${secretFile} ${new URL(replica.url).port}`);
    expect(found).toMatchObject({ file: false, network: false });
    expect(found.seen[0]).toEqual({ HOME: "/sandbox", PWD: "/sandbox", TMPDIR: "/sandbox" });
    expectNoSecret(found);

    const [seen, who] = await results(
      target,
      shell(
        `env; cat /proc/*/environ /proc/*/cmdline ${secretFile} | tr -d '\\0'; grep -rs --exclude-dir=node_modules planted /sandbox /etc`,
      ),
      shell("id -u; touch /usr/bin/mine /mine 2>&1 | grep -c Read-only; head -c 40000000 /dev/zero > ~/big; rm ~/big"),
    );
    expect(seen).toContain("--descriptor");
    expectNoSecret(seen);
    expect(who).toMatch(/^65534\n2\n.*No space left/);
  });

  test("the default harness runs there, shell and all", async () => {
    const target = await withShell("run", { harness: { id: "deepagents" } });
    expect(await results(target, shell("echo Hi."))).toEqual(["Hi.\n[Exit code 0]"]);
  });

  test("a command gives way to the engine, for the CPU and for memory", async () => {
    const asked = shell('nice; cat /proc/self/oom_score_adj; echo "$0" \'$1 "quoted"\'');
    expect(await results(await withShell(), asked)).toEqual(['19\n1000\n/bin/sh $1 "quoted"\n[Exit code 0]']);
  });

  test("a command's session gives way too, also right after another's", async () => {
    const command = "while grep -qs 'nice 0' /proc/self/autogroup; do sleep 0.01; done";
    const asked = shell(command, { timeout: 30 });
    expect(await results(await withShell(), asked, asked)).toEqual(["[Exit code 0]", "[Exit code 0]"]);
  });

  test("a worker sees a library of Node.js that is not the system's, and nothing beside it", async () => {
    const original = process.report.getReport().sharedObjects.find((path) => path.includes("/libgcc_s."));
    const folder = mkdtempSync(join(stack.directory, "own-"));
    const library = join(folder, "libgcc_s.so.1");
    copyFileSync(original, library);
    writeFileSync(join(folder, "secret.txt"), PLANTED);
    const own = await startStack({ HARNESS_ENGINE_SANDBOX: "process" });
    onTestFinished(() => own.close());
    const { alice } = await own.spawn({ LD_LIBRARY_PATH: folder });
    own.model.script(shell(`ls ${folder}`), { chunks: ["Fine."] });
    const blueprint = { workspace: { persistence: "run" }, tools: { approval_policy: "never" } };
    await alice.chat({ ...(await own.addAgent({ blueprint })), message: "Go." });
    expect(own.model.requests.at(-1).messages.at(-1).text).toBe("libgcc_s.so.1\n[Exit code 0]");
  });

  test("a command works on the agent's files, and what it changes is kept", async () => {
    const target = await withShell();
    const change = "cat 'in/größe 1.txt' > copy.txt; rm old.txt; printf '\\377' > raw.bin; ln -s /etc link; exit 3";
    const [, , changed, listed, , again] = await results(
      target,
      write("/in/größe 1.txt", "Grüße\r\n"),
      write("/old.txt", "Old."),
      shell(`echo out; echo err > /dev/stderr; ${change}`),
      using("glob", { pattern: "**/*" }),
      using("edit_file", { file_path: "/copy.txt", old_string: "Grüße", new_string: "Hi" }),
      shell("cat copy.txt; ls raw.bin"),
    );
    expect(changed).toMatch(
      /^out\nerr\n\[Exit code 3\]\n\[Only in the sandbox.*links: \/link\]\n\[Removed.*: \/old.txt\]$/,
    );
    expect(listed.match(/\/[^"'\n]+\.\w+/g)).toEqual(["/copy.txt", "/in/größe 1.txt", "/raw.bin"]);
    expect(again).toBe("Hi\r\nraw.bin\n[Exit code 0]");

    expect((await play(stack, replica.alice, target, "die")).outcome).toBe("sandbox_evicted");
    expect(await results(target, shell("ls"))).toEqual(["copy.txt\nin\nlink\nraw.bin\n[Exit code 0]"]);
    expect(await results(await withShell(), shell("ls"))).toEqual(["[Exit code 0]"]);
  });

  test("a file that cannot cross is never lost or cut short", async () => {
    const target = await withShell();
    const { read, put } = filesOf(target);
    await results(target, shell("echo old | tee grows.txt locked.txt; chmod 444 locked.txt"), shell("true"));
    await put("/large.txt", "x".repeat(5_000_000));
    await put("/locked.txt", "new");
    const [changed] = await results(target, shell("cat locked.txt; echo more >> large.txt; seq 1000000 >> grows.txt"));
    expect(changed).toMatch(/^new\n.*Not in the sandbox.*large.txt.*Not saved: \/large.txt.*Only in the.*grows.txt/s);
    expect([(await read("/large.txt")).length, await read("/grows.txt")]).toEqual([5_000_000, "old\n"]);

    await results(target, shell("head -c 40000000 /dev/zero > ~/full; truncate -s -100000 ~/full"));
    await put("/late.txt", "y".repeat(1_000_000));
    expect((await results(target, shell("true")))[0]).toMatch(/Not in the sandbox.*late.txt/);
    expect(await read("/late.txt")).toHaveLength(1_000_000);
  });

  test("a binary file is kept, and a new worker has its bytes and can run a script", async () => {
    const target = await withShell();
    const [, zipped] = await results(
      target,
      write("/data.csv", "a,b\n1,2\n"),
      shell("gzip data.csv; printf '#!/bin/sh\\nzcat data.csv.gz' > show; chmod +x show"),
    );
    expect(zipped).toBe("[Exit code 0]\n[Removed from your files: /data.csv]");
    const stored = Buffer.from(await filesOf(target).read("/data.csv.gz"), "base64");
    expect(gunzipSync(stored).toString()).toBe("a,b\n1,2\n");
    await play(stack, replica.alice, target, "die");
    expect(await results(target, shell("./show"))).toEqual(["a,b\n1,2\n[Exit code 0]"]);
  });

  test.each([
    ["files over 4 MiB: /big", "(cat a.txt; head -c 5000000 /dev/zero) > big; rm a.txt"],
    ["names that are not UTF-8: /caf\\xe9", "mv a.txt $(printf 'caf\\351')"],
    ["names that are not UTF-8: /\\xff/a.txt", "d=$(printf '\\377'); mkdir $d; mv a.txt $d"],
    ["what cannot be read: /b.txt", "mv a.txt b.txt; chmod 0 b.txt"],
    ["/skills/a.txt (/skills/ is read-only)", "mkdir skills; mv a.txt skills"],
  ])("a stored file stays when what became of it cannot be kept: %s", async (named, command) => {
    const target = await withShell();
    const [, moved] = await results(target, write("/a.txt", "Kept."), shell(command));
    expect(moved).toContain(named);
    expect(moved).toMatch(/\[Not removed from your files.*: \/a.txt\]$/);
    expect(await filesOf(target).read("/a.txt")).toBe("Kept.");
    expect((await results(target, shell("cat a.txt; rm a.txt")))[0]).toMatch(
      /^Kept\..*\[Removed from your files: \/a.txt\]$/s,
    );
  });

  test("all that stays in the sandbox is named, once", async () => {
    const target = await withShell();
    const make = shell("ln -sf nowhere a.txt; mkfifo pipe; mkdir empty .git; touch .git/HEAD");
    const [, made, again] = await results(target, write("/a.txt", "Kept."), make, shell("touch .git/more"));
    expect(made.match(/(?<=cannot include ).*(?=\])/g)).toEqual([
      "links: /a.txt",
      "pipes and sockets: /pipe",
      "empty folders: /empty",
      "the folders of tools: /.git",
    ]);
    expect([again, await filesOf(target).read("/a.txt")]).toEqual(["[Exit code 0]", "Kept."]);
  });

  test("a full disk is named, and swallows no output", async () => {
    const [filled, quiet, freed, after] = await results(
      await withShell(),
      shell("head -c 40000000 /dev/zero > ~/big"),
      shell("seq 9999 2>/dev/null > ~/more; echo Heard."),
      shell("seq 9999 > ~/more; rm ~/big; false"),
      shell("true"),
    );
    expect(filled).toMatch(/No space left on device\n\[Exit code 1\]\n\[The sandbox's disk was full/);
    expect(quiet).toMatch(/^Heard.\n\[Exit code 0\]\n\[The sandbox's disk was full/);
    expect(freed).toContain("[The sandbox's disk was full");
    expect(after).toBe("[Exit code 0]");
  });

  test("long output keeps its start and its end", async () => {
    const target = await withShell();
    const [result] = await results(target, shell("seq 200000"));
    const all = Array.from({ length: 200_000 }, (_, at) => `${at + 1}\n`).join("");
    const end = 256 * 1024;
    const expected = `${all.slice(0, end)}\n[${all.length - 2 * end} bytes are left out.]\n${all.slice(-end)}[Exit code 0]`;
    expect((await filesOf(target).read(/\/large_tool_results\/[\w-]+/.exec(result)[0])) === expected).toBe(true);
  });

  // If a limit failed, none of these would take more than 30 MB or 40 processes.
  const holding = (megabytes) => `(head -c ${megabytes}000000 /dev/zero; sleep 60) | tail`;
  const MEMORY = "[Stopped at the memory limit of 16 MiB (command_memory_mb)]";
  const PROCESSES = "[Stopped at the limit of 24 processes and threads (command_processes)]";
  test.each([
    [holding(20), MEMORY],
    [`for i in 1 2 3 4; do ${holding(7)} & done; wait`, MEMORY],
    [`(env -i setsid sh -c '${holding(20)}' &); sleep 60`, MEMORY],
    ["for i in $(seq 40); do sleep 60 & done; wait", PROCESSES],
    ["for i in $(seq 40); do (env -i setsid sleep 60 &); done", PROCESSES],
  ])("`%s` is stopped at its limit, and the worker goes on", async (command, ending) => {
    const [stopped, next] = await results(
      await withShell(),
      shell(command),
      shell("grep -l 'sleep\\|tail' /proc/*/comm"),
    );
    expect([stopped.split("\n").at(-1), next]).toEqual([ending, "[Exit code 1]"]);
  });

  test("memory that forked processes share counts once, and the kernel has a ceiling on processes", async () => {
    const forks = "x=$(head -c 2000000 /dev/zero | tr '\\0' x); for i in $(seq 9); do (sleep 0.3; true) & done; wait";
    const [shared, ceiling] = await results(await withShell(), shell(forks), shell("grep processes /proc/self/limits"));
    expect(shared).toBe("[Exit code 0]");
    expect(ceiling).toMatch(/processes +176 +176/);
  });

  test("a worker that stops answering during a command is ended, with the command", async () => {
    const own = await startStack({ HARNESS_ENGINE_SANDBOX: "process", HARNESS_ENGINE_SANDBOX_PATIENCE_SECONDS: "3" });
    onTestFinished(() => own.close());
    const { alice } = await own.start();
    own.model.script(shell("kill -STOP $PPID; sleep 986", { timeout: 3600 }));
    const blueprint = { workspace: { persistence: "run" }, tools: { approval_policy: "never" } };
    const { runId } = await alice.chat({ ...(await own.addAgent({ blueprint })), message: "Go." });
    expect((await alice.run(runId)).error_code).toBe("sandbox_unresponsive");
    await expect
      .poll(() => readdirSync("/proc").filter((pid) => aboutProcess(pid, "cmdline") === "sleep\u0000986\u0000"))
      .toEqual([]);
  });

  test("a cancelled command leaves the stored files as they were, and the next one says so", async () => {
    const target = await withShell();
    await results(target, write("/a.txt", "Kept."));
    stack.model.script(shell("echo half > a.txt; sleep 985"));
    const stream = await replica.alice.openChat({ ...target, message: "Go." });
    await stack.until(() => processOf("sleep\u0000985\u0000"));
    await replica.alice.request("DELETE", `/api/v1/runs/${stream.runId}`);
    expect((await results(target, shell("cat a.txt")))[0]).toMatch(
      /^Kept\.\n.*\n\[The command before this one was cancelled/,
    );
  });

  test("a file whose key has no leading slash is changed in place", async () => {
    const target = await withShell();
    const { read, put } = filesOf(target);
    await results(target, shell("true"));
    await put("flow.txt", "one\n");
    await results(target, shell("echo two >> flow.txt"));
    expect([await read("flow.txt"), await read("/flow.txt")]).toEqual(["one\ntwo\n", undefined]);
    for (const content of ["three", "four"]) {
      await put("/flow.txt", content);
      expect(await results(target, shell("cat flow.txt"))).toEqual([`${content}\n[Exit code 0]`]);
    }
  });

  test("a command does not undo what another wrote while it ran", async () => {
    const target = await withShell();
    const { read, put } = filesOf(target);
    await results(target, write("/b.txt", "Old."));
    const removing = results(target, shell("rm b.txt; sleep 984; true"));
    const waiter = await stack.until(() => processOf("sleep\u0000984\u0000"));
    await put("/b.txt", "theirs");
    process.kill(waiter);
    expect((await removing)[0]).toMatch(/\[Not saved: \/b.txt \(something else changed it[^,]*$/);
    expect(await read("/b.txt")).toBe("theirs");

    const running = results(target, shell("seq 20 | xargs touch; echo mine > a.txt; sleep 987; true"));
    const sleeper = await stack.until(() => processOf("sleep\u0000987\u0000"));
    await put("/a.txt", "theirs");
    process.kill(sleeper);
    expect((await running)[0]).toMatch(/\[Not saved: \/a.txt \(something else changed it[^,]*$/);
    expect([await read("/a.txt"), await read("/20")]).toEqual(["theirs", ""]);
    expect(await results(target, shell("cat a.txt"))).toEqual(["theirs\n[Exit code 0]"]);
  });

  test("a locked folder loses no file, and does not stop the next turn", async () => {
    const target = await withShell("run");
    const lock = shell("mkdir -p ~/cache/module; chmod -R a-w ~/cache; chmod 644 notes");
    await results(target, write("/notes/a.txt", "Kept."), lock);
    expect(await results(target, shell("cat notes/a.txt; ls ~"))).toEqual(["Kept.\n[Exit code 0]"]);
  });

  test.each([
    ["thread", "kept.txt\nnode_modules\n[Exit code 0]"],
    ["run", "kept.txt\n[Exit code 0]"],
  ])("what is not the agent's file lasts for the %s", async (persistence, expected) => {
    const target = await withShell(persistence);
    const [, listed] = await results(target, shell("mkdir node_modules; touch node_modules/a kept.txt"), shell("ls"));
    expect(listed).toContain("node_modules");
    expect(await results(target, shell("ls"))).toEqual([expected]);
  });

  test("a command ends at its time limit, with its own end, and on a cancel", async () => {
    const target = await withShell();
    const sleepers = shell("cat /proc/*/comm | grep -c sleep");
    const [late, daemons, left, long] = await results(
      target,
      shell("timeout 1000 sleep 1000; true", { timeout: 1 }),
      shell("sleep 1000 & setsid sh -c 'sleep 1000 &'; env -i setsid sh -c 'sleep 1000 &'"),
      sleepers,
      shell("seq 1000000"),
    );
    expect(late).toBe("[Stopped after 1 seconds]");
    expect([daemons, left]).toEqual([
      "[Exit code 0]\n[Background processes ended with the command: 3]",
      "0\n[Exit code 1]",
    ]);
    expect(long).toContain("/large_tool_results/");

    stack.model.script(shell("sleep 1000"));
    const stream = await replica.alice.openChat({ ...target, message: "Go." });
    await expect.poll(stream.events).toContain("tool_start");
    await replica.alice.request("DELETE", `/api/v1/runs/${stream.runId}`);
    expect((await results(target, sleepers))[0]).toMatch(/^0\n\[Exit code 1\]/);
  });

  test("a command waits for a person unless the agent waives that, and needs a workspace", async () => {
    const target = await withShell("run", { interrupt_on: {} });
    stack.model.script(shell("touch made.txt"), shell("ls"));
    expect((await replica.alice.chat({ ...target, message: "Go." })).events().at(-1)).toBe("input_required");
    await replica.alice.resume(target, { type: "tool_approval", decision: "reject" });
    await replica.alice.resume(target, { type: "tool_approval", decision: "approve" });
    expect(stack.model.requests.at(-1).messages.at(-1).text).toBe("[Exit code 0]");

    expect((await results(await withShell("none"), shell("ls")))[0]).toContain("execute is not a valid tool");
    const choosy = await withShell("run", {
      workspace: { persistence: "run", sandbox_profile: "default" },
    });
    const { body } = await replica.alice.chat({ ...choosy, message: "Go." });
    expect(JSON.stringify(body)).toContain("workspace.sandbox_profile");
  });

  test("workers and their commands end with an engine that is killed", async () => {
    stack.model.script(shell("sleep 1000"));
    await replica.alice.openChat({ ...(await withShell()), message: "Go." });
    await stack.until(() => processOf("sleep\u00001000\u0000"));
    const family = familyOf(replica.child.pid);
    await replica.kill();
    await expect.poll(() => family.filter((pid) => (field(pid, "State") ?? "Z") !== "Z")).toEqual([]);
  });
});
