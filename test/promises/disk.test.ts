// The SQLite store's disk: when it fills, and when it is copied.
import { execFileSync, spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeWith } from "../support/requirements.ts";
import { COMMAND, startStack } from "../support/stack.ts";

let stack;
let mcp;
let replica;
beforeAll(async () => {
  stack = await startStack();
  mcp = await startMcpServer([{ name: "pay", run: () => "Paid." }]);
  await stack.addServer("bank", mcp.url);
  stack.model.reply = ({ messages }) => ({ chunks: [messages.map(({ text }) => text).join("|")] });
  replica = await stack.spawn();
});
afterAll(async () => {
  await stack.close();
  await mcp.close();
});

function integrityOf(directory) {
  const database = new DatabaseSync(join(directory, "engine.sqlite"));
  const { integrity_check } = database.prepare("PRAGMA integrity_check").get();
  database.close();
  return integrity_check;
}

describeWith(spawnSync("prlimit", ["--version"]).stdout?.toString(), "no prlimit, which is part of util-linux")(
  "A full disk",
  () => {
    /** The kernel refuses the engine's writes past this size, which may be in the middle of one. */
    const limitFiles = (bytes) =>
      execFileSync("prlimit", ["--pid", `${replica.child.pid}`, `--fsize=${bytes}:unlimited`]);

    test("fails the turn cleanly, starts no tool and corrupts nothing", async () => {
      const { alice } = replica;
      const target = await stack.addAgent({ allowed_tools: { bank: true } });
      const before = await alice.chat({ ...target, message: "One." });
      const released = deferred();
      const calls = [{ name: "bank_pay", args: { memo: "x".repeat(20_000) } }];
      stack.model.script({ chunks: [], calls, holdAfter: 0, release: released.promise });
      const caught = await alice.openChat({ ...target, message: "Two." });
      limitFiles(statSync(join(stack.directory, "engine.sqlite-wal")).size + 1000);
      released.resolve();
      await caught.ended;
      expect(caught.frames).toMatchObject([{ event: "error", data: { code: "thread_durability_uncertain" } }]);
      expect(await alice.chat({ ...(await stack.addAgent()), message: "Other." })).toMatchObject({
        status: 503,
        body: { code: "store_full" },
      });
      expect((await alice.replay(before.runId)).text()).toBe("One.");

      limitFiles("unlimited");
      expect((await alice.chat({ ...target, message: "Three." })).text()).toMatch(/^One.\|One.\|Two.\s*\|?Three.$/);
      expect((await alice.run(caught.runId)).status).toBe("failed");
      expect([mcp.calls, integrityOf(stack.directory)]).toEqual([[], "ok"]);
      const metrics = async () => (await replica.anonymous.get("/metrics")).body;
      await expect.poll(metrics).toContain("harness_engine_recoveries_total 1");
    });
  },
);

test("a backup of a live store is one that an engine can start on", async () => {
  const folder = join(stack.directory, "copies", "it's monday");
  const backup = (env = {}) =>
    spawnSync(process.execPath, [COMMAND, "backup", join(folder, "engine.sqlite")], {
      env: { ...stack.env, ...env },
      encoding: "utf8",
    });
  const target = await stack.addAgent();
  await replica.alice.chat({ ...target, message: "One." });
  stack.model.script({ chunks: ["a", "b"], holdAfter: 1 });
  const live = await replica.alice.openChat({ ...(await stack.addAgent()), message: "Go." });
  await expect.poll(live.text).toBe("a");

  expect(backup({ HARNESS_ENGINE_DATA_DIR: join(stack.directory, "typo") }).stderr).toMatch(/no store in/);
  expect(backup({ MONGODB_URI: "mongodb://127.0.0.1:1" }).stderr).toMatch(/only SQLite/);
  expect(backup()).toMatchObject({ status: 0, stderr: "" });
  expect(backup()).toMatchObject({ status: 1, stderr: expect.stringContaining("already exists") });
  expect([integrityOf(folder), statSync(join(folder, "engine.sqlite")).mode & 0o077]).toEqual(["ok", 0]);

  const { alice } = await stack.start({ HARNESS_ENGINE_DATA_DIR: folder });
  expect((await alice.chat({ ...target, message: "Two." })).text()).toBe("One.|One.|Two.");
  expect((await alice.run(live.runId)).error_code).toBe("thread_durability_uncertain");
  expect((await replica.alice.run(live.runId)).status).toBe("running");
});
