import { expect, test } from "vitest";
import { EventFold, withSubagents } from "./event-fold.ts";

const text = (text, namespace = []) => ({ type: "content.delta", data: { text, namespace } });
const started = (id, namespace = []) => ({
  type: "tool.started",
  data: { tool_call_id: id, tool_name: "task", arguments: {}, namespace },
});
const completed = (id) => ({ type: "tool.completed", data: { tool_call_id: id, result: "Done.", is_error: false } });

function folded(events, earlier?) {
  const fold = new EventFold(earlier);
  for (const [at, event] of events.entries()) fold.add(event, at * 10);
  return fold;
}

test("a subagent's work goes inside its call, and the answer is what follows the last call", () => {
  const { parts, steps } = folded([
    text("Asking."),
    started("a"),
    text("Found ", ["a"]),
    text("it.", ["a"]),
    completed("a"),
    text("Yes."),
  ]);
  expect(parts).toMatchObject([
    { text: "Asking." },
    { id: "a", parts: [{ text: "Found it." }], result: { text: "Done." } },
    { text: "Yes." },
  ]);
  expect(steps).toMatchObject([{ id: "a", start_ms: 10, duration_ms: 30 }]);
  expect(new EventFold().splitAnswer(parts)).toEqual({ earlier: "Asking.", answer: "Yes." });
  expect(new EventFold().splitAnswer(withSubagents(parts)).answer).toBe("Found it.Yes.");
});

test("carrying on from stored parts changes none of them, and replaces only what an event touches", () => {
  const stored = folded([text("One."), started("a"), started("b", ["a"]), started("c")]).parts;
  const before = structuredClone(stored);
  const fold = folded([started("c")], stored);
  const [first, subagent, other] = fold.parts;
  fold.add(completed("b"));
  expect(stored).toEqual(before);
  expect(fold.parts.map((part, at) => part === [first, subagent, other][at])).toEqual([true, false, true]);
  expect(fold.parts[1].parts[0].result.text).toBe("Done.");
});

test("the text of a subagent that an earlier run began is not taken for the answer", () => {
  expect(folded([text("Inner.", ["earlier"]), text("Outer.")]).splitAnswer().answer).toBe("Outer.");
});

test("a program's setup is one part, and no part of the answer", () => {
  const fold = folded([
    { type: "setup.started", data: { namespace: [] } },
    { type: "setup.output", data: { text: "Installed 3 packages.\n", namespace: [] } },
    { type: "setup.ended", data: { succeeded: true, duration_ms: 900, namespace: [] } },
    text("Hello."),
  ]);
  expect(fold.parts[0]).toEqual({ kind: "setup", text: "Setting the program up.\nInstalled 3 packages.\nDone.\n" });
  expect(fold.splitAnswer()).toEqual({ earlier: "", answer: "Hello." });
});
