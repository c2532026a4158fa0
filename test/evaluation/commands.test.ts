import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DomUtils, parseDocument } from "htmlparser2";
import { afterAll, beforeAll, expect, test } from "vitest";
import { environmentOf, useFolder } from "../cli/support.ts";
import { data } from "../console-api/support.ts";
import { turn } from "../spend/support.ts";
import { AGENTS, agentFields, obedient, says, startEvaluationStack } from "./support.ts";

const folder = useFolder();
let stack;
let alice;
let env;
const run = (...args) => folder.run(args, { env });

beforeAll(async () => {
  stack = await startEvaluationStack();
  ({ alice } = await stack.start());
  env = environmentOf(alice);
  await data(alice.post(`${AGENTS}?id=support`, agentFields()));
  stack.model.reply = (request) => (request.system.startsWith("Refuse") ? says("No <way> \u0007") : obedient(request));
  folder.write(
    "worse.yaml",
    "id: support\nname: Support\nsystem_prompt: Refuse.\nharness: native\nmodel: {provider: openai, id: example-model}\n",
  );
  folder.write(
    "cases.yaml",
    `agent: support
cases:
  - name: closes the ticket
    message: call tickets_close {}
    tools: { tickets_close: T-1 is closed. }
    expect: { calls: [tickets_close], contains: closed }
`,
  );
});
afterAll(() => stack.close());

test("eval passes on the live version, and fails on an unsaved file with JUnit and JSON", async () => {
  expect(await run("eval", ".")).toMatchObject({ code: 0, stdout: expect.stringMatching(/version 1 +1 +0 +0 +100%/) });
  const failed = await run(
    "eval",
    "cases.yaml",
    "--on",
    "worse.yaml",
    "--on",
    "live",
    "--junit",
    "out/j.xml",
    "--json-file",
    "out/r.json",
  );
  expect(failed).toMatchObject({ code: 1, stdout: expect.stringContaining('contains: The answer lacks "closed".') });
  expect(failed.stderr).toContain("2 of 2");
  const xml = parseDocument(readFileSync(join(folder.cwd, "out/j.xml"), "utf8"), { xmlMode: true });
  const tags = (name) => DomUtils.getElementsByTagName(name, xml);
  expect(tags("testsuite").map(({ attribs }) => attribs.failures)).toEqual(["1", "0"]);
  expect(DomUtils.textContent(tags("system-out")[0])).toBe("No <way> \ufffd");
  expect(JSON.parse(readFileSync(join(folder.cwd, "out/r.json"), "utf8"))).toMatchObject([
    { results: [{ trials: [{ status: "failed" }, { status: "passed" }] }] },
  ]);
  expect(stack.tickets.calls).toEqual([]);
});

test("compare fails on a fall that is not chance", async () => {
  const { code, stdout } = await run(
    "compare",
    "cases.yaml",
    "--on",
    "version=1",
    "--on",
    "worse.yaml",
    "--repeats",
    "5",
  );
  expect([code, stdout]).toEqual([
    1,
    expect.stringContaining("worse.yaml is 100 points below version=1. That is unlikely to be chance"),
  ]);
});

test("a mistake is told by file and line, before any agent's cases run", async () => {
  const before = stack.model.requests.length;
  folder.write(
    ".bad/a.yaml",
    'agent: support\ncases:\n  - name: a\n    message: Hi\n    expect:\n      contain: x\n      matches: "("\n',
  );
  expect((await run("eval", ".bad/a.yaml")).stderr.trim().split("\n").sort()).toEqual([
    ".bad/a.yaml:6: cases.0.expect.contain: Unknown field. Did you mean contains?",
    expect.stringContaining(".bad/a.yaml:7: cases.0.expect.matches: Invalid regular expression"),
  ]);
  await data(alice.post(`${AGENTS}?id=other`, agentFields()));
  folder.write(
    ".bad/b.yaml",
    "agent: other\ncases:\n  - name: a\n    message: Hi\n    tools:\n      tickets_clos: x\n",
  );
  expect(await run("eval", "cases.yaml", ".bad/b.yaml")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(".bad/b.yaml:6: cases.0.tools.tickets_clos: The agent has no tool"),
  });
  expect(stack.model.requests).toHaveLength(before);
});

test("Ctrl-C cancels the evaluation", async () => {
  const before = stack.model.requests.length;
  stack.model.script({ holdAfter: 0 });
  const { child, output, ended } = folder.start(["eval", "cases.yaml"], { env });
  await stack.until(() => stack.model.requests.length > before && output.stderr);
  child.kill("SIGINT");
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining("cancelled: 0 of 1") });
  const [id, ...columns] = (await run("evaluations", "list")).stdout.split("\n")[1].split(/ +/);
  expect(columns).toContain("cancelled");
  const again = await run("evaluations", "cancel", id, "--json");
  expect(JSON.parse(again.stdout)).toMatchObject({ id, status: "cancelled" });
});

test("a rated turn is stored as a case, runs, and comes back the same from its file", async () => {
  const message = 'call tickets_find {"id":1234567890123456789}';
  const { run_id } = await turn(alice, { agent_id: "support", conversation_id: "real" }, { message });
  await run("ratings", "up", run_id, "--comment", "Quick", "--share");
  expect((await run("ratings", "list", "support")).stdout).toMatch(/up +yes +run-\w+ +Quick/);
  expect((await run("cases", "add", run_id, "--name", "finds", "--contains", "found")).stdout).toBe("added finds\n");
  folder.write(".got/cases.yaml", (await run("cases", "get", "support")).stdout);
  expect((await run("cases", "apply", ".got/cases.yaml")).stdout).toBe("stored 1 for support\n");
  expect(await run("eval", "--stored", "support")).toMatchObject({ code: 0 });
  expect(stack.tickets.calls).toHaveLength(1);
  const deleted = await run("cases", "delete", "support", "finds", "--json");
  expect(JSON.parse(deleted.stdout)).toEqual({ deleted: "finds" });
});

test("a file is staged, tried, rolled out, promoted and rolled back", async () => {
  const printed = async (...args) => (await run(...args)).stdout;
  expect(await printed("agents", "stage", "worse.yaml")).toBe("staged support, version 2\n");
  expect(await printed("chat", "support", "Hi", "--agent-version", "2")).toContain("No <way>");
  expect(await printed("agents", "rollout", "support", "2", "10%")).toContain("version 2 gets 10%");
  expect(await printed("agents", "promote", "support")).toBe("support: version 3 is live, a copy of version 2\n");
  expect(await printed("agents", "rollback", "support")).toBe("support: version 4 is live, a copy of version 1\n");
});
