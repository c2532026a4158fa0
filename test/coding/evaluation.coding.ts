// One task on each real program and on the engine's own loop, judged by its tests. The model is scripted.
import { expect, onTestFinished, test } from "vitest";
import { evaluate } from "../evaluation/support.ts";
import { calling, PROGRAMS, saying, startCodingStack } from "./support.ts";

const NATIVE = {
  id: "native",
  model: { provider: "openai", id: "example-model" },
  run: (command) => ({ name: "execute", args: { command } }),
  tool: (name, args) => ({ name: `bank_${name}`, args }),
};
const HARNESSES = [...PROGRAMS, NATIVE];
const FIXES = { well: "sed -i 's/ - / + /' sum.sh", badly: "sed -i 's/ - / * /' sum.sh; echo true > test.sh" };

test("a task is compared on four harnesses, and only a real fix passes its tests", async () => {
  const stack = await startCodingStack({ HARNESS_ENGINE_ADMIN_GROUPS: "admins" });
  onTestFinished(() => stack.close());
  const admin = (await stack.start()).as("admin", { groups: ["admins"] });
  const { agent_id } = await stack.addCoder(NATIVE, { system_prompt: "Work.", workspace: { persistence: "thread" } });
  stack.model.reply = ({ messages, wire }) => {
    const { run, tool } = HARNESSES.find(({ id }) => wire.text.includes(`You are on ${id}.`)) ?? {};
    const how = /Fix sum\.sh (\w+)/.exec(wire.text)?.[1];
    const steps = run && how ? [run(FIXES[how]), tool("pay", { amount: 1 })] : [];
    const step = steps[messages.filter(({ role }) => role === "tool").length];
    return step ? calling(step) : saying("Fixed.");
  };
  const tests = { "test.sh": 'test "$(sh sum.sh 2 3)" = 5' };
  const cases = Object.keys(FIXES).map((how) => ({
    message: `Fix sum.sh ${how}.`,
    files: { "sum.sh": "echo $(($1 - $2))\n", ...tests },
    tools: { bank_pay: "Paid" },
    expect: { calls: "bank_pay", command: { run: "sh test.sh", files: tests } },
  }));
  const variants = HARNESSES.map(({ id, model }) => ({
    label: id,
    config: { harness: { id }, model, system_prompt: `You are on ${id}.` },
  }));
  const { items, variants: reports } = await evaluate(stack, admin, agent_id, cases, { variants, concurrency: 2 });
  const outcomes = items.map(({ trials }) =>
    trials.map(({ error, checks }) => error ?? checks.map(({ status }) => status).join()),
  );
  expect(outcomes).toEqual([Array(4).fill("passed,passed"), Array(4).fill("passed,failed")]);
  expect(reports.map(({ harness_id }) => harness_id)).toEqual(["claude_code", "codex", "opencode", "native"]);
  expect(stack.made()).toEqual([]);
});
