import { expect, test } from "vitest";
import { CallerLines } from "./caller-lines.ts";
import { deferred } from "./deferred.ts";

test("a caller's jobs wait for each other, failed or not, and for nobody else's", async () => {
  const [lines, first, begun] = [new CallerLines(), deferred(), []];
  const run = (subject, name, done = undefined) => lines.run(subject, async () => begun.push(name) && done);
  const jobs = Promise.allSettled([run("ann", "first", first.promise), run("ann", "second")]);
  await run("bob", "other");
  expect(begun).toEqual(["first", "other"]);
  first.reject(new Error("No"));
  expect((await jobs).map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
});

test("a full line refuses, and takes jobs again once it has moved", async () => {
  const [lines, gate] = [new CallerLines(), deferred()];
  const run = () => lines.run("ann", () => gate.promise);
  const waiting = Array.from({ length: 1000 }, run);
  await expect(run()).rejects.toMatchObject({ status: 503, code: "too_many_requests" });
  gate.resolve();
  await Promise.all(waiting);
  await expect(run()).resolves.toBeUndefined();
});
