import assert from "node:assert/strict";
import { Actor, APPROVE, type Case, calls, says, WITH_TOOLS } from "../actor.ts";
import type { Reply } from "../scripted-model.ts";
import { PEER, type Stage } from "../stage.ts";

function assertRan({ surroundings }: Stage, ...expected: string[]): void {
  assert.deepEqual(surroundings.calls.toSorted(), expected.toSorted());
}

/** A parent whose subagent pauses for an approval, and carries on from it. */
async function delegate(stage: Stage, parentFields = {}, childFields = {}): Promise<void> {
  stage.surroundings.calls.length = 0;
  const child = await Actor.cast(stage, { ...WITH_TOOLS, ...childFields });
  const subagents = [{ agent_id: child.id, name: "Helper", description: "Helps." }];
  const parent = await Actor.cast(stage, { subagents, ...parentFields });
  child.script(calls("change A"), says("Changed."));
  const answer = await parent.pauses({ calls: [["task", { subagent_type: child.id, description: "Change A." }]] });
  assert.equal((await answer(APPROVE, says("It is done."))).text, "It is done.");
  assert.match(child.history.join(), /user: .*Change A\./s);
  assert.match(parent.history.at(-1) ?? "", /^tool: .*Changed\./s);
  assertRan(stage, "change A");
}

export const TOOL_CASES: Case[] = [
  {
    name: "the calls of one message run once each, and the model gets their results",
    shows: ["tool.mcp"],
    async run(stage) {
      const actor = await Actor.cast(stage, WITH_TOOLS);
      const seen = await actor.turn("Go.", { ...calls("look A", "look B"), text: ["Looking. "] }, says("Both."));
      assertRan(stage, "look A", "look B");
      const results = actor.history.filter((line) => line.startsWith("tool: "));
      assert.deepEqual(results.map((line) => /look .: done/.exec(line)?.[0]).sort(), ["look A: done", "look B: done"]);
      assert.equal(seen.text, "Looking. Both.");
    },
  },
  {
    name: "the loop goes on for fifteen steps, also when each repeats the last",
    shows: ["tool.mcp"],
    async run(stage) {
      const steps = Array.from({ length: 15 }, () => "look A");
      await (await Actor.cast(stage, WITH_TOOLS)).turn("Go.", ...steps.map((step) => calls(step)), says("Done."));
      assertRan(stage, ...steps);
    },
  },
  {
    name: "an error, an unknown tool, bad arguments and an odd name each get a result, and the loop goes on",
    shows: ["tool.mcp"],
    only: "loops",
    async run(stage) {
      const actor = await Actor.cast(stage, WITH_TOOLS);
      const faulty: Reply["calls"] = [
        ["kit_fail", { id: "A" }],
        ["Bash", { command: "true" }],
        ["kit_look", { id: 5 }],
        ["kit_look", "{oops"],
        ["kit_odd.name", { id: "B" }],
      ];
      await actor.turn("Go.", { calls: faulty }, says("Sorry."));
      assertRan(stage, "fail A", "odd.name B");
      assert.equal(actor.history.length, 2 + faulty.length);
    },
  },
  {
    name: "a server that is down costs only its own tools",
    shows: ["tool.partial_availability"],
    async run(stage) {
      const actor = await Actor.cast(stage, { allowed_tools: { down: true, kit: true } });
      assert.equal((await actor.turn("Go.", calls("look A"), says("Done."))).all("warning").length, 1);
      assert.match(actor.lastRequest.system, /Unavailable Resources/);
      assertRan(stage, "look A");
    },
  },
  {
    name: "a tool gets the caller's token, and the harness does not",
    shows: ["tool.caller_credentials"],
    async run(stage) {
      const actor = await Actor.cast(stage, { allowed_tools: { personal: true } });
      actor.script({ calls: [["personal_look", { id: "A" }]] }, says("Done."));
      // The service token stands for no user's bearer, so this caller comes in behind the HTTP routes.
      const { record } = await stage.engine.runs.admit({
        caller: {
          subject: actor.subject,
          kind: "user",
          viaGateway: true,
          groups: [],
          profile: {},
          token: "ada-bearer",
        },
        agentId: actor.id,
        conversationId: actor.conversationId,
        command: { kind: "start", message: { role: "user", text: "Go." } },
        turn: {},
      });
      actor.runId = record.run_id;
      await actor.ends();
      assert.equal(stage.surroundings.authorization, "Bearer ada-bearer");
      assert.doesNotMatch(JSON.stringify([stage.turns, actor.lastRequest]), /ada-bearer/);
    },
  },
  {
    name: "a cancel does not wait for a tool, which is never run again",
    shows: ["tool.cancellation"],
    async run(stage) {
      const actor = await Actor.cast(stage, WITH_TOOLS);
      await actor.script(calls("hang A")).start();
      await stage.until("the tool to start", () => stage.surroundings.calls.length > 0);
      await actor.cancel();
      await actor.turn("Next.", says("Fine."));
      assert.match(actor.history.join(), /outcome (of each )?is unknown/);
      assertRan(stage, "hang A");
    },
  },
  {
    name: "a file that one call writes, the next reads",
    shows: ["tool.builtin"],
    only: "loops",
    async run(stage) {
      const actor = await Actor.cast(stage);
      const write: Reply = { calls: [["write_file", { file_path: "/note.txt", content: "Kept." }]] };
      await actor.turn("Go.", write, { calls: [["read_file", { file_path: "/note.txt" }]] }, says("Read."));
      assert.match(actor.history.at(-1) ?? "", /Kept\./);
    },
  },
  {
    name: "nothing runs before an approval, which another engine can take",
    shows: ["interrupt.tool_approval", "session.cross_replica_resume"],
    needs: ["interrupt.tool_approval"],
    only: "loops",
    async run(stage) {
      const actor = await Actor.cast(stage, WITH_TOOLS);
      const answer = await actor.pauses(calls("look A", "change B"));
      await stage.restart();
      assertRan(stage);
      await answer(APPROVE, calls("look C"), says("Done."));
      assertRan(stage, "look A", "change B", "look C");
      assert.equal(actor.history[0], "user: Go.");
    },
  },
  {
    name: "one answer approves, edits and rejects",
    shows: ["interrupt.multi_tool"],
    only: "loops",
    async run(stage) {
      const answer = await (await Actor.cast(stage, WITH_TOOLS)).pauses(calls("change A", "change B", "change C"));
      const decisions = [
        { decision: "approve" },
        { decision: "edit", edited_args: { id: "D" } },
        { decision: "reject" },
      ];
      await answer({ type: "tool_approval", decisions }, says("Two."));
      assertRan(stage, "change A", "change D");
    },
  },
  {
    name: "what the user fills in reaches the model",
    shows: ["interrupt.form_input"],
    async run(stage) {
      const actor = await Actor.cast(stage, { builtin_tools: { request_user_input: { enabled: true } } });
      const form = { prompt: "Where?", fields: [{ field_name: "city" }] };
      const answer = await actor.pauses({ calls: [["request_user_input", form]] });
      await answer({ type: "form_input", values: { city: "Oslo" } }, says("Thanks."));
      assert.match(actor.history.at(-1) ?? "", /Oslo/);
    },
  },
  {
    name: "the model is told of a skill, and can read it",
    shows: ["skills"],
    only: "loops",
    async run(stage) {
      const skill = { _id: "tea", id: "tea", name: "Tea", description: "Brews.", visibility: "global" };
      await stage.store("agent_skills", { ...skill, skill_content: "Warm the pot." });
      const actor = await Actor.cast(stage, { skills: [skill.id] });
      const file_path = "/skills/agent-skills/tea/SKILL.md";
      await actor.turn("Go.", { calls: [["read_file", { file_path }]] }, says("Done."));
      assert(actor.lastRequest.system.includes(file_path), "The system prompt does not list the skill");
      assert.match(actor.history.at(-1) ?? "", /Warm the pot/);
    },
  },
  {
    name: "a subagent pauses, carries on and answers its parent",
    shows: ["subagents"],
    needs: ["interrupt.tool_approval"],
    run: delegate,
  },
  {
    name: "it is the parent, and the subagent, of an agent on another harness",
    shows: ["subagents.mixed_harness"],
    needs: ["interrupt.tool_approval"],
    async run(stage) {
      const onPeer = { harness: { id: PEER.id } };
      await delegate(stage, {}, onPeer);
      await delegate(stage, onPeer, {});
    },
  },
];
