import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { startStack } from "../support/stack.ts";

const read = (name) => parse(readFileSync(new URL(`../../deploy/monitoring/${name}`, import.meta.url), "utf8"));

test("the alerts and the dashboard ask only for series that a replica serves", async () => {
  const stack = await startStack();
  onTestFinished(() => stack.close());
  const { alice } = await stack.start();
  stack.model.script({ calls: [{ name: "ls", args: {} }] }, { chunks: ["Done."] });
  await alice.chat({ ...(await stack.addAgent()), message: "Go." });

  const rules = read("alerts.yaml").groups.flatMap(({ rules }) => rules);
  const targets = read("dashboard.json").panels.flatMap(({ targets }) => targets);
  const asked = [...rules, ...targets].flatMap(({ expr }) => expr.match(/\b(da|harness|process|nodejs)_\w+/g));
  expect(asked.length).toBeGreaterThan(20);
  await expect
    .poll(async () => (await alice.get("/metrics")).body.match(/^\w+/gm))
    .toEqual(expect.arrayContaining(asked));
});
