// For a coding harness, which has a loop, tools and a session of its own.
import assert from "node:assert/strict";
import { Actor, APPROVE, type Case, calls, says, WITH_TOOLS } from "../actor.ts";
import type { Manner } from "../manners.ts";
import type { Reply } from "../scripted-model.ts";
import { PROVIDER_KEY, type Stage } from "../stage.ts";

const ALL_GATED = { interrupt_on: { program: { "*": true } } };

const mannerOf = (stage: Stage): Manner => stage.manner as Manner;
const runs = (stage: Stage, ...commands: string[]): Reply => ({ ownCalls: commands.map(mannerOf(stage).run) });

const CASES: Case[] = [
  {
    name: "its commands need no approval, and what they write is there for the next engine",
    shows: ["sandbox.workspace", "tool.builtin"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      const seen = await actor.turn("Write.", runs(stage, "echo quiet > in.txt"), says("Written."));
      assert.match(JSON.stringify(seen.all("tool.detailed")), /"command":"[^"]*echo quiet/);
      await stage.restart();
      const later = await actor.turn("Read.", runs(stage, "tr a-z A-Z < in.txt"), says("Read."));
      assert.match(actor.history.at(-1) ?? "", /QUIET/);
      assert.deepEqual(later.all("warning"), [], "Its session was not resumed");
    },
  },
  {
    name: "the sandbox has neither the engine's data nor the provider's key, and it asks for no host",
    shows: ["runtime.sandbox_isolation"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      const data = stage.engine.settings.HARNESS_ENGINE_DATA_DIR;
      const look = `test -e '${data}' || echo set $((1 + 1)) apart; env | grep _KEY`;
      const seen = await actor.turn("Go.", runs(stage, look), says("Done."));
      assert.match(actor.history.at(-1) ?? "", /set 2 apart/);
      assert(!actor.lastRequest.system.includes(PROVIDER_KEY), "The provider's key is in the sandbox");
      assert.deepEqual(seen.all("warning"), []);
    },
  },
  {
    name: "a tool of the agent's waits for its approval, which another engine can take",
    shows: ["interrupt.tool_approval", "session.cross_replica_resume"],
    async run(stage) {
      const actor = await Actor.cast(stage, WITH_TOOLS);
      const answer = await actor.pauses(calls("change A"));
      await stage.restart();
      assert.deepEqual(stage.surroundings.calls, []);
      await answer(APPROVE, says("Done."));
      assert.deepEqual(stage.surroundings.calls, ["change A"]);
      assert.match(actor.history.join(), /change A: done/);
    },
  },
  {
    name: "one answer approves, edits and rejects calls of its own tools",
    shows: ["interrupt.multi_tool"],
    async run(stage) {
      const actor = await Actor.cast(stage, ALL_GATED);
      const answer = await actor.pauses(runs(stage, "touch a", "touch b", "touch c"));
      const { args } = mannerOf(stage).run("touch d");
      const edited_args = typeof args === "string" ? { input: args } : args;
      const decisions = [{ decision: "approve" }, { decision: "edit", edited_args }, { decision: "reject" }];
      await answer({ type: "tool_approval", decisions }, says("Two."));
      const list = await actor.pauses(runs(stage, "echo files: [a-d] end"));
      await list(APPROVE, says("Listed."));
      assert.match(actor.history.at(-1) ?? "", /files: a d end/);
    },
  },
  {
    name: "a command that a stopping engine cuts off is not run again, and the model is told",
    shows: ["runtime.eviction_recovery"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      await actor.script(runs(stage, "sh -c 'sleep 600'"), says("Checked.")).start();
      await stage.until("the command to start", async () => (await actor.look()).all("tool.detailed").length > 0);
      await stage.restart();
      await actor.ends();
      assert.match(actor.history.join(), /outcome of each is unknown.*sleep 600/s);
    },
  },
  {
    name: "a document is saved in the sandbox, and the model is told where",
    shows: ["input.documents"],
    async run(stage) {
      const actor = (await Actor.cast(stage)).script(runs(stage, "cat ~/attachments/*"), says("Seen."));
      await actor.start({
        message: "Look.",
        files: [{ mime_type: "text/plain", data: btoa("Pears."), name: "a.txt" }],
      });
      await actor.ends();
      assert.match(actor.history.join(), /attachments\/\S+a\.txt.*Pears\./s);
    },
  },
  {
    name: "the limit on model calls ends its turn",
    shows: ["middleware.portable"],
    async run(stage) {
      const middleware = [{ type: "model_call_limit", params: { run_limit: 1 } }];
      const actor = await Actor.cast(stage, { features: { middleware } });
      await actor.script(runs(stage, "true")).start();
      assert.equal((await actor.ends("failed")).run.error_code, "run_limit_exceeded");
    },
  },
  {
    name: "it finds the agent's skill among its own",
    shows: ["skills"],
    async run(stage) {
      const skill = { _id: "tea", id: "tea", name: "tea", description: "Brews oolong.", visibility: "global" };
      await stage.store("agent_skills", { ...skill, skill_content: "Warm the pot." });
      const actor = await Actor.cast(stage, { skills: [skill.id] });
      await actor.turn("Go.", runs(stage, "cat ~/.*/skills/tea/SKILL.md"), says("Done."));
      assert(actor.lastRequest.system.includes(skill.description), "The model is not told of the skill");
      assert.match(actor.history.at(-1) ?? "", /Warm the pot/);
    },
  },
  {
    name: "what a subagent of its own says is not the answer",
    shows: ["subagents"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      const task = `Count for ${actor.id}.`;
      stage.model.scriptFor(task, "Delegate this.").replies.push(says("Seven."));
      const steps = mannerOf(stage).delegate(task);
      const seen = await actor.turn("Delegate this.", ...steps.map((call) => ({ ownCalls: [call] })), says("Done."));
      assert.equal(seen.text, "Done.");
      assert.match(actor.lastRequest.system, /Seven\./);
    },
  },
];

export const PROGRAM_CASES = CASES.map((each): Case => ({ ...each, only: "programs" }));
