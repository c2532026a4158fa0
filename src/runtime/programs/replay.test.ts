import { describe, expect, test } from "vitest";
import { fingerprintOf } from "./fingerprint.ts";
import { Replay } from "./replay.ts";

const [ONE, OTHER] = ["0b8f6f0e-6f55-4c53-9d0a-3f1d1c2b7a10", "7c1e2d44-90ab-4f6e-8a21-5be0c9d3e7f2"];
const write = (text, id = 0) => ({ wire: "call", id, callId: `call_${id}`, ...fingerprintOf(text) });
const model = (text, id, more) => ({ wire: "model", id, tools: "same", ...fingerprintOf(text), ...more });

describe("a write takes a record", () => {
  test.each([
    ['{"at":"2027-01-02T17:30:05.123Z"}', '{"at":"2027-01-03T09:00:59.001Z"}'],
    ["at=2027-01-02+17%3A30%3A05", "at=2027-01-02+18%3A00%3A00"],
    ['{"at":1798911005.25}', '{"at":1798911999.7}'],
    ['{"at":1798911005123}', '{"at":1798911999000}'],
    [`{"key":"${ONE}"}`, `{"key":"${OTHER}"}`],
    ['{"key":"01JGKX8Y5M3ZQ4V7T2N9B6C1DA"}', '{"key":"01JGKY0A7P8RS2W4X6Y9Z3E5FB"}'],
  ])("that differs by chance: %s", (before, now) => {
    expect(new Replay([write(before)]).takeCall(fingerprintOf(now))).toBeDefined();
  });

  test.each([
    ['{"amount":500}', '{"amount":501}'],
    ['{"due":"2027-01-02"}', '{"due":"2027-01-03"}'],
    ['{"order":"ORD-10001"}', '{"order":"ORD-10002"}'],
    ['{"card":"4111111111111111"}', '{"card":"4012888888881881"}'],
    [`{"key":"${ONE}","to":"Ann"}`, `{"key":"${OTHER}","to":"Bob"}`],
  ])("never one that differs in meaning: %s", (before, now) => {
    expect(new Replay([write(before)]).takeCall(fingerprintOf(now))).toBeUndefined();
  });

  test.each([ONE, OTHER])("never across an id that the program was told", (told) => {
    const replay = new Replay([write(`refund ${ONE}`)]);
    replay.tell(() => `The open order is ${told}.`);
    expect(replay.takeCall(fingerprintOf(`refund ${OTHER}`))).toBeUndefined();
  });

  test("and if the very request comes after all, that is known", () => {
    const replay = new Replay([write(`refund ${ONE}`)]);
    replay.takeCall(fingerprintOf(`refund ${OTHER}`));
    expect(replay.wasMistaken(fingerprintOf(`refund ${ONE}`))).toBe(true);
  });
});

test("a model call takes the next record only where the order is certain", () => {
  expect(new Replay([model("a", 0), model("b", 1)]).takeNextModel("same")).toMatchObject({ id: 0 });
  expect(new Replay([model("a", 0, { overlapped: true })]).takeNextModel("same")).toBeUndefined();
  expect(new Replay([model("a", 0)]).takeNextModel("other tools")).toBeUndefined();
  const overlapping = [
    model("a at 10:00:01", 0, { overlapped: true }),
    model("b at 10:00:01", 1, { overlapped: true }),
  ];
  expect(new Replay(overlapping).takeModel(fingerprintOf("b at 10:05:00"))).toMatchObject({ id: 1 });
});

test("a reply that was meant for an earlier model call goes to no later one", () => {
  const after = (asked, ...prompts) => {
    const replay = new Replay(prompts.map((prompt, id) => model(prompt, id)));
    const record = replay.takeModel(fingerprintOf(asked));
    replay.giveBack(record.key, record);
    return replay.nextModel("same");
  };
  expect([after("a", "a"), after("a", "a", "a"), after("b", "a", "b")]).toEqual([undefined, undefined, undefined]);
  expect(after("a", "a", "b")).toMatchObject({ id: 1 });
});

test("a model call whose reply has gone to another is known, whatever time it holds", () => {
  const replay = new Replay([model("a at 10:00:01", 0)]);
  replay.takeNextModel("same");
  expect(replay.wasMistaken(fingerprintOf("a at 10:05:00"))).toBe(true);
});

test("a request that its own retry overtakes is the same call, also once that has its answer", () => {
  const replay = new Replay([]);
  const request = fingerprintOf("refund");
  const [first, retry] = [replay.ask(request), replay.ask(request)];
  retry.record = write("refund");
  replay.answered(request.key, retry);
  expect([first.record, replay.ask(request).record]).toEqual([retry.record, undefined]);
});
