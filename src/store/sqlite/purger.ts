// Removes deleted content from SQLite's files. `secure_delete` zeroes a row as it is deleted, and truncating the
// write-ahead log removes the row's earlier versions. But when SQLite moves a row to another page it may leave a copy in
// the old page's unused space, and only rewriting the whole file with VACUUM removes those.
import { setTimeout as sleep } from "node:timers/promises";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { DAY_MILLISECONDS } from "../../common/day.ts";

/** A cautious guess at how fast VACUUM is. Nothing else runs in the process meanwhile. */
const BYTES_PER_MILLISECOND = 100_000;
/** A file that takes longer than this to rewrite waits for a quiet time. */
const LONGEST_PAUSE_MILLISECONDS = 150;
/** How many times as long as a rewrite the engine works between two, or has been quiet before a long one. */
const WORK_PER_PAUSE = 20;
const CHECK_MILLISECONDS = 10_000;
/** An engine that is never quiet takes the pause after this long, and so at most once in this time. */
const LONGEST_OWED_MILLISECONDS = DAY_MILLISECONDS;

export class Purger {
  #wroteAt = performance.now();
  #triedAt = performance.now();
  #nextAt = 0;
  #waiting: Promise<void> | undefined;
  readonly #timer: NodeJS.Timeout;

  constructor(private readonly database: DatabaseSyncInstance) {
    // A row here means that a rewrite is owed, also after a restart. It holds since when, in Unix milliseconds.
    database.exec(
      "PRAGMA secure_delete = ON; CREATE TABLE IF NOT EXISTS harness_purge (owed INTEGER PRIMARY KEY) STRICT",
    );
    this.#timer = setInterval(() => this.#rewriteIfDue(), CHECK_MILLISECONDS).unref();
  }

  noteWrite(): void {
    this.#wroteAt = performance.now();
  }

  /** Deletes that come together share one purge. */
  purge(): Promise<void> {
    this.#waiting ??= sleep(Math.max(this.#nextAt - performance.now(), 0)).then(() => {
      this.#waiting = undefined;
      const began = performance.now();
      this.database
        .prepare("INSERT INTO harness_purge SELECT ? WHERE NOT EXISTS (SELECT 1 FROM harness_purge)")
        .run(Date.now());
      if (this.#rewriteMilliseconds() <= LONGEST_PAUSE_MILLISECONDS) this.#rewrite();
      else this.#truncateLog();
      this.#nextAt =
        performance.now() + Math.min(performance.now() - began, LONGEST_PAUSE_MILLISECONDS) * WORK_PER_PAUSE;
    });
    return this.#waiting;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #rewriteMilliseconds(): number {
    const size = "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size";
    return this.database.prepare(size).get().bytes / BYTES_PER_MILLISECOND;
  }

  #rewriteIfDue(): void {
    const since: number | undefined = this.database.prepare("SELECT owed FROM harness_purge").get()?.owed;
    if (since === undefined) return;
    const isOverdue = Date.now() - since > LONGEST_OWED_MILLISECONDS;
    const rested = performance.now() - (isOverdue ? this.#triedAt : Math.max(this.#wroteAt, this.#triedAt));
    if (rested > Math.max(this.#rewriteMilliseconds() * WORK_PER_PAUSE, CHECK_MILLISECONDS)) this.#rewrite();
  }

  /** If the disk has no room for a copy, or a backup is reading, the rewrite stays owed. */
  #rewrite(): void {
    try {
      this.database.exec("VACUUM");
      if (this.#truncateLog()) this.database.exec("DELETE FROM harness_purge");
    } catch {
      // It is tried again after a rest.
    }
    this.#triedAt = performance.now();
  }

  /** False if another process is reading. Waiting for it would hold up every run. */
  #truncateLog(): boolean {
    const { timeout } = this.database.prepare("PRAGMA busy_timeout").get();
    this.database.exec("PRAGMA busy_timeout = 0");
    try {
      return this.database.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get().busy === 0;
    } finally {
      this.database.exec(`PRAGMA busy_timeout = ${timeout}`);
    }
  }
}
