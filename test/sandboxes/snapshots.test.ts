// Snapshots between the engine and workers that it reaches over TCP, as it does pods.
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { ByteBudget } from "../../src/common/byte-budget.ts";
import { createLog } from "../../src/common/log.ts";
import { Transcript } from "../../src/domain/transcript.ts";
import { parseEngineSettings } from "../../src/engine-settings.ts";
import { EngineKey, parsePublicKey } from "../../src/sandboxes/engine-key.ts";
import { WorkerLink } from "../../src/sandboxes/link.ts";
import { Peer } from "../../src/sandboxes/peer.ts";
import { hashOfPack } from "../../src/sandboxes/snapshots/format.ts";
import { WORKSPACE_NOTE } from "../../src/sandboxes/snapshots/note.ts";
import { SnapshotStore } from "../../src/sandboxes/snapshots/store.ts";
import { WorkspaceSnapshots } from "../../src/sandboxes/snapshots/workspace-snapshots.ts";
import { Worker } from "../../src/sandboxes/worker/worker.ts";
import { intercepted } from "../../src/store/intercept.ts";
import { startS3 } from "../support/s3.ts";
import { describeStores, startStack } from "../support/stack.ts";

const COLLECTIONS = ["snapshots", "packs", "pieces"].map((name) => `harness_workspace_${name}`);
const IN_TWO_HOURS = new Date(Date.now() + 7_200_000);
const log = createLog("silent");
const key = new EngineKey();
const alice = { caller: { subject: "alice" }, signal: new AbortController().signal };
const newOwner = () => ({ conversation: randomUUID(), epoch: 0 });

describeStores("snapshots", (storeEnv, kind) => {
  let stack;
  beforeAll(async () => {
    stack = await startStack(storeEnv());
  });
  afterAll(() => stack.close());
  afterEach(() => Promise.all(COLLECTIONS.map((name) => stack.store.collection(name).delete({}))));

  const counts = () => Promise.all(COLLECTIONS.map((name) => stack.store.collection(name).count({})));

  /** A replica. `noted` is the snapshot that the journal names, and `around` sees each call to the store. */
  function replica({ env = {}, around = (_, proceed) => proceed(), noted = () => undefined } = {}) {
    const settings = parseEngineSettings({ ...stack.env, ...env });
    const snapshotStore = new SnapshotStore(settings, intercepted(stack.store, around), log);
    const budget = new ByteBudget(1024 * 1024);
    const load = async () => {
      const transcript = new Transcript();
      transcript.apply({ kind: "note", key: WORKSPACE_NOTE, value: { id: noted(), writers: [] } });
      return { transcript };
    };
    const snapshots = new WorkspaceSnapshots({ snapshotStore, journal: { load }, budget, settings, log });
    onTestFinished(() => snapshots.close().then(() => expect(budget.held).toBe(0)));

    async function linkTo(serve) {
      const server = createServer({ noDelay: true }, serve);
      await once(server.listen(0, "127.0.0.1"), "listening");
      const stream = connect({ port: server.address().port, host: "127.0.0.1", noDelay: true });
      await once(stream, "connect");
      server.close();
      const nothing = async () => ({});
      const link = new WorkerLink({ stream, autopsy: nothing, destroy: nothing, leave: nothing }, settings, log);
      onTestFinished(() => link.leave());
      return link;
    }
    const using = (link, owner) => ({
      link,
      save: (onBehalf = alice) => snapshots.save(link, owner, "workspace", onBehalf),
      restore: (id, from = owner) => snapshots.restore(link, from, "workspace", id, alice),
    });

    return {
      snapshots,
      snapshotStore,
      async worker(owner) {
        const base = mkdtempSync(join(stack.directory, "worker-"));
        mkdirSync(join(base, "home"));
        const link = await linkTo((socket) => new Worker(base, () => parsePublicKey(key.publicKey)).serve(socket));
        await link.greet({ binding: "one", generation: 0 }, key);
        const write = (name, content) => writeFileSync(join(base, "home", name), content);
        const read = (name) => readFileSync(join(base, "home", name), "latin1");
        return { ...using(link, owner), base, write, read };
      },
      /** A worker that does what `act` does when it is asked to save or restore. */
      async rogue(owner, act) {
        const link = await linkTo((socket) => {
          const handle = ({ channel }) => act((params) => peer.channels.open(channel, params));
          const peer = new Peer(socket, { saveSnapshot: handle, restoreSnapshot: handle }, 1_000_000);
        });
        return using(link, owner);
      },
    };
  }

  test("a workspace moves to another replica's worker, and an unchanged one costs no call to the store", async () => {
    const [owner, calls, large] = [newOwner(), [], randomBytes(9_000_000)];
    const first = await replica().worker(owner);
    first.write("large", large);
    writeFileSync(join(first.base, "unkept"), "");
    const id = await first.save();

    const second = await replica({ around: (method, proceed) => calls.push(method) && proceed() }).worker(owner);
    await second.restore(id);
    expect(second.read("large") === large.toString("latin1")).toBe(true);
    expect(readdirSync(second.base)).not.toContain("unkept");
    const next = await second.save();
    calls.length = 0;
    expect([await second.save(), calls]).toEqual([next, []]);
  });

  test("superseded snapshots go, but never the one that the journal names", async () => {
    const [owner, ids] = [newOwner(), []];
    const engine = replica({ noted: () => ids[1] });
    const worker = await engine.worker(owner);
    for (let count = 0; count < 8; count++) {
      worker.write("a", `Version ${count}`);
      ids.push(await worker.save());
    }
    await engine.snapshots.close();
    expect(await engine.snapshotStore.list(owner)).toEqual([ids[7], ids[6], ids[1]]);
    expect((await counts())[1]).toBe(6);
    await worker.restore(ids[1]);
    expect(worker.read("a")).toBe("Version 1");
    await expect(worker.restore(ids[2])).rejects.toMatchObject({ code: "workspace_lost" });
  });

  test("a crash at any write leaves the last snapshot whole, and the sweep removes the rest", async () => {
    const survivor = replica();
    for (let [crashAt, hasCrashed] = [1, true]; hasCrashed; crashAt++) {
      let [writes, noted] = [Number.NEGATIVE_INFINITY, undefined];
      const around = (method, proceed) => {
        if (!["get", "find", "sizes"].includes(method)) writes++;
        return writes >= crashAt ? Promise.reject(new Error("Crashed")) : proceed();
      };
      const [owner, doomed] = [newOwner(), replica({ around, noted: () => noted })];
      const worker = await doomed.worker(owner);
      for (const text of ["first", "second"]) {
        worker.write("a", text);
        noted = await worker.save();
      }
      await doomed.snapshots.close();
      writes = 0;
      worker.write("a", "third");
      await worker.save().catch((error) => expect(error.code).toBe("workspace_unavailable"));
      await doomed.snapshots.close();
      hasCrashed = writes >= crashAt;

      await survivor.snapshotStore.sweep(IN_TWO_HOURS, { epochOf: async () => 0 });
      const [snapshots, packs, pieces] = await counts();
      expect([packs, pieces]).toEqual([2 * snapshots, 4 * snapshots]);
      const heir = await survivor.worker(owner);
      await heir.restore(noted);
      expect(heir.read("a")).toBe("second");
      await survivor.snapshotStore.forget(owner);
    }
  });

  test("a copy outlasts its origin, and each goes with its own epoch", async () => {
    const [origin, fork, engine] = [newOwner(), newOwner(), replica()];
    const [worker, later] = [await engine.worker(origin), await engine.worker({ ...origin, epoch: 1 })];
    worker.write("a", "Forked.");
    const id = await worker.save();
    const laterId = await later.save();
    for (const _ of ["once", "again"]) await engine.snapshots.copy(origin, id, fork, alice);
    await engine.snapshotStore.forgetConversation(origin.conversation, 0);
    await expect(worker.restore(id)).rejects.toMatchObject({ code: "workspace_lost" });
    await expect(engine.snapshots.copy(origin, id, newOwner(), alice)).rejects.toMatchObject({
      code: "workspace_lost",
    });
    await later.restore(laterId);
    await later.restore(id, fork);
    expect(later.read("a")).toBe("Forked.");

    await engine.snapshotStore.forgetConversation(origin.conversation);
    // The fork's conversation was never stored.
    await engine.snapshotStore.sweep(IN_TWO_HOURS, { epochOf: async () => undefined });
    expect(await counts()).toEqual([0, 0, 0]);
  });

  if (kind !== "sqlite") return;

  test("in S3, the store holds none of the bytes, and a pack that has left the bucket is named", async () => {
    const s3 = await startS3();
    onTestFinished(() => s3.close());
    const [owner, engine] = [newOwner(), replica({ env: { ...s3.env, ATTACHMENT_S3_PREFIX: "kept" } })];
    const [worker, other] = [await engine.worker(owner), await engine.worker(owner)];
    worker.write("a", "In a bucket.");
    const id = await worker.save();
    await other.restore(id);
    expect([other.read("a"), await counts()]).toEqual(["In a bucket.", [1, 2, 0]]);
    await s3.delete((await s3.keys("kept/workspaces"))[0]);
    await expect((await engine.worker(owner)).restore(id)).rejects.toMatchObject({ code: "workspace_lost" });
    await engine.snapshotStore.forget(owner);
    expect(await s3.keys("kept")).toEqual([]);
  });

  test("a save that is cancelled leaves nothing, and the next one is whole", async () => {
    const [owner, cancel] = [newOwner(), new AbortController()];
    const engine = replica({ around: (_, proceed) => proceed().finally(() => cancel.abort()) });
    const [worker, other] = [await engine.worker(owner), await engine.worker(owner)];
    worker.write("large", randomBytes(9_000_000));
    await expect(worker.save({ ...alice, signal: cancel.signal })).rejects.toMatchObject({ name: "AbortError" });
    expect(await counts()).toEqual([0, 0, 0]);
    await other.restore(await worker.save());
    expect(other.read("large") === worker.read("large")).toBe(true);
  });

  const send = (open, bytes, claimed = bytes.length) => finished(open({ bytes: claimed }).end(bytes).resume());
  const sendMany = (size) => async (open) => {
    for (;;) await send(open, randomBytes(size));
  };
  test.each([
    ["names another owner's pack", "harness_event_invalid", (_, theirs) => theirs],
    [
      "names a pack by a false hash",
      "harness_event_invalid",
      async (open) => {
        await send(open, Buffer.from("a"));
        return { index: [hashOfPack(Buffer.from("b"))], content: [] };
      },
    ],
    ["says that nothing has changed, of no snapshot", "harness_event_invalid", () => null],
    ["sends more than it announced", "harness_event_invalid", (open) => send(open, Buffer.alloc(200_000), 100_000)],
    ["announces a pack of a gigabyte", "harness_event_invalid", (open) => send(open, Buffer.alloc(1), 2 ** 30)],
    [
      "opens many packs at once",
      "harness_event_invalid",
      (open) => Promise.all(Array.from({ length: 20 }, () => finished(open({ bytes: 100_000 })))),
    ],
    ["sends large packs without end", "workspace_too_large", sendMany(2_000_000)],
    ["sends small packs without end", "workspace_too_large", sendMany(16)],
    ["stalls within a pack", "sandbox_unresponsive", (open) => finished(open({ bytes: 100_000 }))],
  ])("a worker that %s is refused, and leaves nothing", async (_, code, act) => {
    const patience = code === "sandbox_unresponsive" ? "0.1" : "30";
    const env = { HARNESS_ENGINE_MAX_WORKSPACE_BYTES: "1000", HARNESS_ENGINE_SANDBOX_PATIENCE_SECONDS: patience };
    const [victim, honest] = [newOwner(), replica()];
    const theirs = await honest.snapshotStore.get(victim, await (await honest.worker(victim)).save());
    const before = await counts();
    const rogue = await replica({ env }).rogue(newOwner(), (open) => act(open, theirs));
    await expect(rogue.save()).rejects.toMatchObject({ code });
    expect(await counts()).toEqual(before);
  });

  test("a worker gets no pack but those of the snapshot that it is restoring", async () => {
    const [victim, engine, got] = [newOwner(), replica(), []];
    const id = await (await engine.worker(victim)).save();
    const [hash] = (await engine.snapshotStore.get(victim, id)).index;
    const rogue = await engine.rogue(newOwner(), async (open) => got.push(await buffer(open({ hash }).end())));
    await expect(rogue.restore(undefined)).rejects.toMatchObject({ code: "harness_event_invalid" });
    await expect(rogue.restore(id)).rejects.toMatchObject({ code: "workspace_lost" });
    expect(got).toEqual([]);
    await rogue.restore(id, victim);
    expect(got.map(hashOfPack)).toEqual([hash]);
  });
});
