import assert from "node:assert/strict";
import { Actor, APPROVE, type Case, says } from "../actor.ts";
import type { Reply } from "../scripted-model.ts";

const WITH_SHELL = { workspace: { persistence: "thread" } };

const executes = (command: string): Reply => ({ calls: [["execute", { command }]] });

export const SANDBOX_CASES: Case[] = [
  {
    name: "a command waits for its approval, and works on the agent's files",
    shows: ["sandbox.workspace"],
    only: "loops",
    async run(stage) {
      const actor = await Actor.cast(stage, WITH_SHELL);
      const write: Reply = { calls: [["write_file", { file_path: "/in.txt", content: "quiet" }]] };
      const answer = await actor.pauses(write, executes("tr a-z A-Z < in.txt > out.txt"));
      const read: Reply = { calls: [["read_file", { file_path: "/out.txt" }]] };
      await answer(APPROVE, read, says("Done."));
      assert.match(actor.history.at(-1) ?? "", /QUIET/);
    },
  },
  {
    name: "the sandbox has neither the engine's data nor its settings",
    shows: ["runtime.sandbox_isolation"],
    needs: ["sandbox.workspace"],
    only: "loops",
    async run(stage) {
      const actor = await Actor.cast(stage, { ...WITH_SHELL, interrupt_on: { builtin: { execute: false } } });
      const data = stage.engine.settings.HARNESS_ENGINE_DATA_DIR;
      const look = `test -e '${data}' || echo apart; cat /proc/$PPID/environ | grep -ac HARNESS_ENGINE_`;
      await actor.turn("Go.", executes(look), says("Done."));
      assert.match(actor.history.at(-1) ?? "", /^tool: apart\n0\n/);
    },
  },
];
