// The driver of coding harnesses, on an agent that an operator's profile adds. The real ones are in *.coding.ts.
import { expect, test } from "vitest";
import { data } from "../console-api/support.ts";
import { begin, follow, REJECT, resume, start } from "../programs/runs.ts";
import { CREDENTIAL, saveAgent } from "../programs/sites.ts";
import { callInShell } from "../programs/sources.ts";
import { describeBubblewrap } from "../sandboxes/support.ts";
import { uniqueId } from "../support/stack.ts";
import { FOURTH, shell, useFourth } from "./fourth.ts";
import { serveRepository } from "./git-server.ts";
import { calling, callsOf, moveAgent, saying } from "./support.ts";

const execute = (command) => calling({ name: "execute", args: { command } });
const WITH_SHELL = { workspace: { persistence: "thread" }, interrupt_on: { builtin: { execute: false } } };

describeBubblewrap("a coding harness", () => {
  const world = useFourth();
  const add = (fields) => world.stack.addAgent({ system_prompt: "Be brief.", harness: FOURTH, ...fields });

  test("is added by a profile alone, and after a restart is given the reply that waited at its gate", async () => {
    const target = await add({ interrupt_on: { program: { shell: true } } });
    world.stack.model.script({ chunks: ["Looking. "], ...shell("echo once >> ran; cat ran") }, saying("Done."));
    const paused = await start(world.replica.alice, target, "Look.");
    expect([paused.error, paused.status]).toEqual([undefined, "paused"]);
    await world.restart();
    const run = await resume(world.replica.alice, target, paused);
    expect([paused.text + run.text, run.warnings, world.stack.lastResult()]).toEqual(["Looking. Done.", [], "once\n"]);
    expect(callsOf(run)[0].details).toMatchObject([{ kind: "command", command: "echo once >> ran; cat ran" }]);
    expect(world.stack.model.requests.map(({ system }) => system)).toEqual(
      Array(2).fill("You are the fourth. Be brief."),
    );
  });

  test("takes over another harness's conversation, and forgets a branch that an edit leaves", async () => {
    const target = await saveAgent(world.replica, { system_prompt: "Be brief.", harness: { id: "native" } });
    world.stack.model.script(saying("Plum."), shell("touch kept"), saying("Pear."), shell("ls"), saying("Fig."));
    await start(world.replica.alice, target, "Name a fruit.");
    await moveAgent(world.replica, target, FOURTH);
    const second = await start(world.replica.alice, target, "And a green one.");
    expect(second.warnings).toEqual([expect.stringContaining("has begun a new session")]);
    expect(world.stack.model.requests[1].messages[0].text).toMatch(
      /User: Name a fruit\.\s+Assistant: Plum\..*green one\.$/s,
    );

    const { conversation_id, agent_id } = target;
    const { body } = await world.replica.alice.get(
      `/api/chat/conversations/${conversation_id}/history?agent_id=${agent_id}`,
    );
    const edited = await start(world.replica.alice, target, "And a purple one.", { edit: body.data.turns[1].id });
    expect([edited.text, world.stack.lastResult()]).toEqual(["Fig.", "kept\n"]);
    expect(world.stack.lastRequest()).toContain("Plum.");
    expect(world.stack.lastRequest()).not.toMatch(/green|Pear/);
  });

  test("finishes a paused turn, and then leaves its workspace and its messages to a harness that the engine drives", async () => {
    const target = await saveAgent(world.replica, { harness: FOURTH, interrupt_on: { program: { shell: true } } });
    world.stack.model.script(
      shell("echo plum > fruit"),
      saying("Noted."),
      execute("cat fruit"),
      saying("Plum."),
      saying("Yes."),
    );
    const paused = await start(world.replica.alice, target, "Note a fruit.");
    await moveAgent(world.replica, target, { id: "native" }, { system_prompt: "Be brief.", ...WITH_SHELL });
    expect((await resume(world.replica.alice, target, paused)).text).toBe("Noted.");
    const moved = await start(world.replica.alice, target, "Which was it?");
    expect([moved.text, moved.warnings]).toEqual(["Plum.", [expect.stringContaining("has left a coding harness")]]);
    expect(world.stack.lastResult()).toContain("plum");
    expect(world.stack.model.requests[2].messages.map(({ text }) => text)).toEqual([
      "Note a fruit.",
      "Noted.",
      "Which was it?",
    ]);
    expect((await start(world.replica.alice, target, "Sure?")).warnings).toEqual([]);
  });

  test("keeps its workspace apart from that of a subagent's commands", async () => {
    const { agent_id } = await world.stack.addAgent({ harness: { id: "native" }, ...WITH_SHELL });
    const target = await add({ subagents: [{ agent_id, name: "Helper", description: "Helps." }] });
    const delegate = callInShell("task", { subagent_type: agent_id, description: "Look." });
    world.stack.model.script(
      shell("touch mine"),
      shell(delegate),
      execute("echo files: *"),
      saying("None."),
      saying("Done."),
    );
    expect((await start(world.replica.alice, target)).text).toBe("Done.");
    expect(world.stack.model.requests[3].messages.at(-1).text).toContain("files: *");
  });

  test("is told after a restart how much of its reply the user has seen", async () => {
    world.stack.model.script(
      { chunks: ["First. "], ...shell("true") },
      { chunks: ["Second. "], ...shell("sleep 86125") },
      saying("Third."),
    );
    const runId = await begin(world.replica.alice, await add());
    await expect.poll(() => world.stack.isRunning("sleep\u000086125")).toBe(true);
    await world.restart();
    expect((await follow(world.replica.alice, runId)).text).toBe("First. Second. Third.");
    expect(world.stack.model.requests[2].messages.at(-1).text).toMatch(
      /do not repeat it:\n(First\. )?Second\..*unknown.*sleep 86125/s,
    );
  });

  test("is told the output schema, and is asked again in the same session if its answer does not fit", async () => {
    const output_schema = { type: "object", properties: { files: { type: "integer" } }, required: ["files"] };
    const target = await add({ output_schema });
    world.stack.model.script(
      { chunks: ["Counting. "], ...shell("ls") },
      saying("There are two."),
      saying('{"files": 2}'),
    );
    const run = await start(world.replica.alice, target, "Count.");
    expect([run.error, run.of("run.completed")[0].output]).toEqual([undefined, { files: 2 }]);
    expect(run.of("warning").map(({ code }) => code)).toEqual(["output_mismatch"]);
    const told = world.stack.model.requests[2].messages.filter(({ role }) => role === "user").map(({ text }) => text);
    expect(told).toEqual([
      expect.stringContaining(JSON.stringify(output_schema)),
      expect.stringMatching(/^The answer does not fit/),
    ]);

    world.stack.model.script({ chunks: ["Looking. "], ...shell("ls") }, saying('{"empty": true}'));
    const own = { type: "object", properties: { empty: { type: "boolean" } } };
    const next = await start(world.replica.alice, target, "Is it empty?", { output_schema: own });
    expect([next.warnings, next.of("run.completed")[0].output]).toEqual([[], { empty: true }]);
    expect(world.stack.model.requests[3].messages.at(-1).text).toContain(JSON.stringify(own));
  });

  test("has its repository cloned and set up once for each commit, and says why a clone fails", async () => {
    const { url, commit } = serveRepository(world.sites, world.stack.directory, { version: "one\n" });
    const network = [{ host: world.sites.shop.host, headers: CREDENTIAL }];
    const save = (workspace) => saveAgent(world.replica, { harness: FOURTH, workspace: { network, ...workspace } });
    const { agent_id } = await save({ repository: { url, ref: "main" }, setup: "cp version built" });
    async function converse() {
      world.stack.model.script(shell("cat built; git branch --show-current; echo mine > built"), saying("Seen."));
      const run = await start(world.replica.alice, { agent_id, conversation_id: uniqueId("conversation") });
      return [run.error, run.of("setup.started").length, world.stack.lastResult()];
    }
    expect(await converse()).toEqual([undefined, 1, "one\nmain\n"]);
    expect(await converse()).toEqual([undefined, 0, "one\nmain\n"]);
    commit({ version: "two\n" });
    expect(await converse()).toEqual([undefined, 1, "two\nmain\n"]);

    for (const [workspace, cause] of [
      [{ repository: { url, ref: "mian" } }, "it has no branch or tag 'mian'"],
      [{ repository: { url, ref: "0123abc" } }, "couldn't find remote ref 0123abc"],
      [{ repository: { url }, network: [world.sites.shop.host] }, "it wants a credential"],
    ]) {
      const { error } = await start(world.replica.alice, await save(workspace));
      expect(error).toEqual({ code: "repository_unavailable", message: expect.stringContaining(cause) });
    }
  });

  test("starts from a ref that no clone has, and the approver of its push is told which refs would change", async () => {
    const { url, git, commit } = serveRepository(world.sites, world.stack.directory, { version: "one\n" });
    const first = git("rev-parse", "HEAD");
    for (const branch of ["old", "moved"]) git("branch", branch);
    commit({ version: "two\n" });
    const second = git("rev-parse", "HEAD");
    git("update-ref", "refs/pull/7/head", second);
    git("reset", "--hard", first);
    const network = [{ host: world.sites.shop.host, headers: CREDENTIAL }];
    const workspace = { repository: { url, ref: "refs/pull/7/head" }, network };
    const target = await saveAgent(world.replica, { harness: FOURTH, workspace });
    world.stack.model.script(shell("git push origin HEAD:moved :old HEAD:refs/heads/né"), saying("Not pushed."));
    const paused = await start(world.replica.alice, target);
    expect(callsOf(paused).at(-1).args.push.toSorted()).toEqual([
      `Create refs/heads/né at ${second}`,
      `Delete refs/heads/old, which is at ${first}`,
      `Move refs/heads/moved from ${first} to ${second}`,
    ]);
    expect((await resume(world.replica.alice, target, paused, REJECT)).text).toBe("Not pushed.");
    expect(git("branch", "--format=%(refname:short) %(objectname)")).toBe(
      ["main", "moved", "old"].map((name) => `${name} ${first}`).join("\n"),
    );
  });

  test("on a trigger sends the trigger's chain with a write that is approved after a restart", async () => {
    const { agent_id } = await saveAgent(world.replica, {
      harness: FOURTH,
      workspace: { network: [{ host: world.sites.shop.host, headers: CREDENTIAL }] },
      triggers: [{ id: "main", schedule: "0 0 1 1 *", message: "Order." }],
    });
    const admin = () => world.replica.as("admin", { groups: ["admins"] });
    world.stack.model.script(shell(`curl -s -d plums ${world.sites.shop.url}/orders`), saying("Ordered."));
    const { run_id, conversation_id } = await data(admin().post(`/api/triggers/${agent_id}/main/run`));
    const paused = await follow(admin(), run_id);
    await world.restart();
    expect((await resume(admin(), { agent_id, conversation_id }, paused)).text).toBe("Ordered.");
    expect(world.sites.seen.at(-1)).toMatchObject({
      line: "POST /orders",
      headers: { "harness-trigger-chain": expect.stringMatching(/./) },
    });
  });

  test("whose setup fails in any of its lines does not start", async () => {
    const target = await saveAgent(world.replica, {
      harness: FOURTH,
      workspace: { setup: "sh -c 'exit 3'\ntouch built" },
    });
    const { error } = await start(world.replica.alice, target);
    expect(error).toEqual({ code: "program_setup_failed", message: expect.stringContaining("exited with code 3") });
  });

  test("that cannot start fails the run with the cause", async () => {
    const { error } = await start(world.replica.alice, await add({ harness: { id: "acp", profile_id: "missing" } }));
    expect(error).toEqual({ code: "program_failed", message: expect.stringContaining("its command was not found") });
  });

  test.each([
    [
      { harness: { id: "codex" } },
      "harness.id",
      "npm install --global --prefix /nowhere @agentclientprotocol/codex-acp@",
    ],
    [{ harness: { id: "claude_code" } }, "model.provider", "does not support this model provider"],
    [{ interrupt_on: { program: { shel: true } } }, "interrupt_on.program.shel", "Did you mean 'shell'?"],
    [{ skills: ["any"] }, "skills", "skills_folder"],
    [
      { workspace: { repository: { url: "https://git.example.com/a.git" } } },
      "workspace.repository.url",
      "Add git.example.com",
    ],
    [
      { workspace: { repository: { url: "https://a:b@example.com/a.git" } } },
      "workspace.repository.url",
      "no credential",
    ],
  ])("is refused by field: %j", async (fields, field_path, words) => {
    const model = { provider: "openai", id: "example-model" };
    const { body } = await world.replica.alice.post("/api/dynamic-agents", {
      name: "Coder",
      harness: FOURTH,
      model,
      ...fields,
    });
    expect(JSON.stringify(body)).toContain(field_path);
    expect(JSON.stringify(body)).toContain(words);
  });

  test("is refused without an isolated sandbox", async () => {
    await world.restart({ HARNESS_ENGINE_SANDBOX_BUBBLEWRAP: "off" });
    const { body } = await world.replica.alice.post("/api/dynamic-agents", { name: "Coder", harness: FOURTH });
    expect(JSON.stringify(body)).toMatch(/harness\.id.*It needs an isolated sandbox/);
  });
});
