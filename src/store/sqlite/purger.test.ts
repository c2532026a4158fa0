import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { Purger } from "./purger.ts";

const HOUR = 3_600_000;

test("a large file that is never quiet is rewritten a day after the first delete", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date", "performance"] });
  const database = new DatabaseSync(":memory:");
  const purger = new Purger(database);
  onTestFinished(() => {
    purger.close();
    database.close();
    vi.useRealTimers();
  });
  database.exec("CREATE TABLE kept (bytes BLOB); INSERT INTO kept VALUES (zeroblob(20000000)), (zeroblob(1000000))");
  const freePages = () => database.prepare("PRAGMA freelist_count").get().freelist_count;
  function workFor(milliseconds) {
    for (let passed = 0; passed < milliseconds; passed += 5000) {
      purger.noteWrite();
      vi.advanceTimersByTime(5000);
    }
  }

  database.exec("DELETE FROM kept WHERE rowid = 2");
  await purger.purge();
  workFor(23 * HOUR);
  await purger.purge();
  expect(freePages()).toBeGreaterThan(0);
  workFor(2 * HOUR);
  expect(freePages()).toBe(0);
});
