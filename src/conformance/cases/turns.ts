import assert from "node:assert/strict";
import { deferred } from "../../common/deferred.ts";
import { Actor, type Case, NEVER, says } from "../actor.ts";
import { USAGE } from "../scripted-model.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const TWO_TURNS = ["user: First.", "assistant: One.", "user: Second."];

function attachment(name: string, shows: Case["shows"], mime_type: string, data: string): Case {
  return {
    name,
    shows,
    async run(stage) {
      const actor = await Actor.cast(stage);
      await actor.script(says("Seen.")).start({ message: "Look.", files: [{ mime_type, data, name: "file" }] });
      await actor.ends();
      const [file] = actor.lastRequest.messages.flatMap(
        (message) => (message.role === "user" && message.attachments) || [],
      );
      // A program may encode an image anew.
      assert(stage.manner ? file?.data : file?.data === data, "The model did not get the file");
    },
  };
}

export const TURN_CASES: Case[] = [
  {
    name: "text arrives while the model is still writing, and replays from any cursor",
    shows: ["stream.text", "stream.replay"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      const more = deferred();
      await actor.script({ text: ["Grüße, ", "世界\n", "🙂"], hold: more.promise }).start();
      await actor.streams("Grüße, ");
      more.resolve();
      const { text, events } = await actor.ends();
      assert.equal(text, "Grüße, 世界\n🙂");
      assert.deepEqual((await actor.look(2)).events, events.slice(2));
    },
  },
  {
    name: "reasoning streams apart from the answer",
    shows: ["stream.reasoning"],
    async run(stage) {
      const seen = await (await Actor.cast(stage)).turn("Think.", { reasoning: "Hm.", text: ["Yes."] });
      assert.deepEqual([seen.all("reasoning.delta")[0]?.text, seen.text], ["Hm.", "Yes."]);
    },
  },
  {
    name: "a run reports the tokens that it used",
    shows: ["stream.usage"],
    async run(stage) {
      assert.deepEqual((await (await Actor.cast(stage)).turn("Count.", says("Yes."))).run.usage, USAGE);
    },
  },
  {
    name: "invoke answers in one response",
    shows: ["invoke.non_streaming"],
    async run(stage) {
      const { target } = (await Actor.cast(stage)).script(says("All ", "at once."));
      assert.equal((await stage.api("POST", "/chat/invoke", { ...target, message: "Go." })).content, "All at once.");
    },
  },
  {
    name: "a turn sees the one before it, also after a restart of the runtime",
    shows: ["session.multi_turn", "runtime.restart"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      await actor.turn("First.", says("One."));
      await stage.api("POST", "/chat/restart-runtime", actor.target);
      await actor.turn("Second.", says("Two."));
      actor.assertHistory(...TWO_TURNS);
    },
  },
  {
    name: "a turn that was reported done is there for the next engine",
    shows: ["thread.durable_commit", "thread.eviction_restore", "session.cross_replica_resume"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      await actor.turn("First.", says("One."));
      await stage.restart();
      await actor.turn("Second.", says("Two."));
      actor.assertHistory(...TWO_TURNS);
    },
  },
  {
    name: "a cleared conversation starts from nothing",
    shows: ["session.clear"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      await actor.turn("First.", says("One."));
      await stage.api("POST", "/sessions/clear", actor.target);
      await actor.turn("Second.", says("Two."));
      actor.assertHistory("user: Second.");
      assert.doesNotMatch(actor.history.join(), /First\./);
    },
  },
  attachment("an image reaches the model", ["input.images"], "image/png", PIXEL),
  {
    ...attachment("a document reaches the model", ["input.documents"], "application/pdf", btoa("%PDF-1.4\n%%EOF\n")),
    only: "loops",
  },
  {
    name: "middleware wraps the model call",
    shows: ["middleware.portable"],
    only: "loops",
    async run(stage) {
      const params = { model_id: "spare-model", model_provider: "openai" };
      const actor = await Actor.cast(stage, { features: { middleware: [{ type: "model_fallback", params }] } });
      assert.equal((await actor.turn("Go.", { error: "Out of order." }, says("Spare."))).text, "Spare.");
    },
  },
  {
    name: "a cancel aborts the model call, keeps the partial text, and ends the turn for good",
    shows: ["runtime.cancel", "runtime.bounded_cleanup", "runtime.lease_fencing"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      await actor.script({ text: ["Half ", "way"], hold: NEVER }).start({ message: "First." });
      await actor.streams("Half ");
      await actor.cancel();
      await stage.until("the model call to be aborted", () => actor.lastRequest.signal.aborted);
      for (const watched of stage.turns) {
        await stage.until("`drive` to return after the cancel", () => watched.isOver);
        await assert.rejects(watched.turn.callModel({ system: watched.turn.system }));
      }
      await actor.turn("Second.", says("Two."));
      // A program's session has only whole replies, so it is told of the rest with the next message.
      if (stage.manner) assert.match(actor.history.join(), /First\..*Half .*Second\./s);
      else actor.assertHistory("user: First.", "assistant: Half ", "user: Second.");
    },
  },
  {
    name: "a run that a stopping engine parks is finished by the next",
    shows: ["runtime.eviction_recovery"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      await actor.script({ text: ["Half ", "lost"], hold: NEVER }, says("way.")).start();
      await actor.streams("Half ");
      await stage.restart();
      assert.equal((await actor.ends()).text, "Half way.");
      assert.match(actor.history.join(), /Half/, "The model is not told what it has said already");
    },
  },
  {
    name: "a model error fails the run, shows no detail and breaks nothing",
    shows: ["observability.redaction"],
    async run(stage) {
      const actor = await Actor.cast(stage);
      // An SDK must leave retries to the engine. A program has its own.
      const repeats = stage.manner !== undefined;
      await actor.script({ error: "The key sk-kit-secret is wrong.", repeats }).start({ message: "First." });
      const seen = await actor.ends("failed");
      assert.equal(seen.run.error_code, "provider_error");
      assert.doesNotMatch(JSON.stringify(seen), /sk-kit-secret/);
      await actor.turn("Second.", says("Two."));
      assert.match(actor.history.join(), /First\..*Second\./s);
    },
  },
  {
    name: "a run is counted, and its spans join the caller's trace without its words",
    shows: ["observability.metrics", "observability.tracing", "observability.trace_propagation"],
    async run(stage) {
      const actor = await Actor.cast(stage, { name: "Observed" });
      const traceId = "0123456789abcdef".repeat(2);
      await actor
        .script(says("Private."))
        .start({ message: "Private?" }, { traceparent: `00-${traceId}-${"1".repeat(16)}-01` });
      await actor.ends();
      const metrics = async (): Promise<string> => (await stage.request("GET", "/metrics")).text();
      await stage.until("the turn's metric", async () => /da_turn_duration.*"Observed"/.test(await metrics()));
      // An engine that stops sends the spans that it holds.
      await stage.restart();
      const spans = Buffer.concat(stage.surroundings.spans);
      assert(spans.includes(actor.runId) && spans.includes(traceId, "hex"), "The run is not in the caller's trace");
      assert(!spans.includes("Private"), "A span holds what was said");
    },
  },
  {
    name: "an empty answer, and a message that looks like a command, are turns like any other",
    shows: [],
    only: "loops",
    async run(stage) {
      const actor = await Actor.cast(stage);
      assert.equal((await actor.turn("/clear @/etc/hostname {{name}}", says())).text, "");
      assert.deepEqual(actor.history, ["user: /clear @/etc/hostname {{name}}"]);
    },
  },
  {
    name: "turns that run at once do not mix",
    shows: [],
    async run(stage) {
      const actors = await Promise.all([1, 2, 3].map(() => Actor.cast(stage)));
      const more = deferred();
      await Promise.all(
        actors.map((actor) => actor.script({ text: [actor.id, "!"], hold: more.promise }).start({ message: actor.id })),
      );
      await Promise.all(actors.map((actor) => actor.streams(actor.id)));
      more.resolve();
      for (const actor of actors) {
        assert.equal((await actor.ends()).text, `${actor.id}!`);
        actor.assertHistory(`user: ${actor.id}`);
      }
    },
  },
];
