// Runners that race, die and freeze, and servers that fail, all for real.
import { expect, onTestFinished, test } from "vitest";
import { counting, describeMongo, expectEachVisitedOnce, failPoint, index, numbered, useMongo } from "./project.ts";

const total = 2000;
/** Small batches make a backfill long enough to interrupt, and a short lease spares the wait. */
const slowly = "up --batch-size 5 --lease-seconds 1";

async function startBackfill(project, line = slowly) {
  await project.items.insertMany(numbered(total));
  const runner = project.start(line);
  await expect.poll(async () => (await project.record("0001_count"))?.work?.changed).toBeGreaterThan(0);
  return runner;
}

const activeBuilds = async (client) => {
  const building = { "command.createIndexes": "items", msg: { $exists: true } };
  return (await client.db("admin").command({ currentOp: 1, $all: true, ...building })).inprog.length;
};

for (const topology of ["replica-set", "standalone"]) {
  describeMongo(`runners on a ${topology}`, () => {
    const server = useMongo(topology);

    test("of 20 that start together, one applies each step and all exit 0", async () => {
      const { json, items, record } = server.project({ "0001_count": counting, "0002_a": index("a", { a: 1 }) });
      await items.insertMany(numbered(total));
      const results = await Promise.all(Array.from({ length: 20 }, () => json("up --batch-size 100")));
      expect(results.map(({ version }) => version)).toEqual(Array(20).fill(2));
      expect(results.flatMap(({ steps }) => steps.map(({ id }) => id))).toEqual(["0001_count", "0002_a"]);
      expect((await record("0001_count")).history).toHaveLength(1);
      await expectEachVisitedOnce(items, total);
    });

    test("after kill -9 in a backfill, the next carries on from the checkpoint", async () => {
      const project = server.project({ "0001_count": counting });
      const { child, exited } = await startBackfill(project);
      child.kill("SIGKILL");
      await exited;
      expect(await project.record("0001_count")).toMatchObject({ status: "running" });

      // Only a walk that started over would come by this one.
      await project.items.insertOne({ _id: -1 });
      await project.json("up");
      expect(await project.items.findOneAndDelete({ _id: -1 })).toEqual({ _id: -1 });
      await expectEachVisitedOnce(project.items, total);
    });

    test("after kill -9 in a lossy step, the same token finishes it and every document can be restored", async () => {
      const project = server.project({ "0001_count": { kind: "compensate", collection: "items", ...counting.down } });
      // Each is saved, changed and put back, so there are fewer of them, in smaller batches to leave time for the kill.
      await project.items.insertMany(numbered(450, () => ({ done: true, visits: 1 })));
      const [before, flags] = [await project.bytes(), await project.consent()];
      const { child, exited } = project.start(`up --batch-size 3 --lease-seconds 1 ${flags}`);
      await expect.poll(() => project.items.countDocuments({ done: null })).toBeGreaterThan(0);
      child.kill("SIGKILL");
      expect(await exited).toBeNull();
      await project.json(`up ${flags}`);
      await project.json("restore 0001_count --skip-writer-check");
      expect(await project.bytes()).toEqual(before);
    });

    test("after kill -9 in an index build, the index is still recorded as ours", async () => {
      const { start, json, items, indexNames } = server.project({ "0001_a": index("a", { a: 1 }) });
      await items.insertMany(numbered(10));
      const finishBuild = await failPoint(server.mongo.client, "hangAfterStartingIndexBuildUnlocked");
      const { child, exited } = start(slowly);
      await expect.poll(indexNames).toEqual(["a"]);
      child.kill("SIGKILL");
      await exited;
      await finishBuild();

      expect((await json("up")).steps).toMatchObject([{ outcome: "applied" }]);
      await json("down --target 0");
      expect(await indexNames()).toEqual([]);
    });

    test("one that was frozen wakes, writes nothing more and exits 0", async () => {
      const project = server.project({ "0001_count": counting });
      const frozen = await startBackfill(project);
      frozen.child.kill("SIGSTOP");
      expect((await project.json("up")).steps).toHaveLength(1);
      await expectEachVisitedOnce(project.items, total);

      // With every document in need again, any late batch would show.
      await project.items.updateMany({}, counting.down.update);
      frozen.child.kill("SIGCONT");
      expect(await frozen.exited, frozen.output).toBe(0);
      expect(await project.items.countDocuments({ done: true })).toBe(0);
      expect((await project.record("0001_count")).history).toHaveLength(1);
    });

    test("a batch that was on its way when the lease was taken over does not land", async () => {
      const project = server.project({
        "0001_count": { kind: "script", module: "freeze.mjs" },
        "freeze.mjs": `export const up = ({ walk }) => walk({
          collection: "items",
          filter: { done: null },
          update({ _id }) {
            if (_id === 7 && !process.env.VITEST) console.log("frozen"), process.kill(process.pid, "SIGSTOP");
            return { $set: { done: true } };
          },
        });`,
      });
      await project.items.insertMany(numbered(20));
      const frozen = project.start(slowly);
      await expect.poll(() => frozen.output).toContain("frozen");
      await project.json("up");
      await project.items.updateMany({}, { $unset: { done: "" } });
      // It may print the word a moment before it stops, and a signal that came too early would be lost.
      await expect.poll(() => frozen.child.kill("SIGCONT")).toBe(false);
      expect(await frozen.exited, frozen.output).toBe(0);
      expect(await project.items.countDocuments({ done: true })).toBe(0);
    });

    test("SIGTERM gives the lease back, and until then others wait for it", async () => {
      const project = server.project({ "0001_count": counting });
      const { child, exited } = await startBackfill(project, "up --batch-size 1 --actor first");
      expect((await project.json("status")).lease).toMatchObject({ holder: { actor: "first" } });
      const impatient = await project.run("up --lease-wait-seconds 0");
      expect(impatient).toMatchObject({ code: 2, stderr: expect.stringContaining("still held by first") });

      child.kill("SIGTERM");
      expect(await exited).toBe(1);
      await project.json("up --lease-wait-seconds 0");
      await expectEachVisitedOnce(project.items, total);
    });

    test("a service that keeps writing loses nothing to a backfill", async () => {
      const { json, items } = server.project({ "0001_count": counting });
      await items.insertMany(numbered(total));
      let [writes, running] = [0, true];
      const backfill = json("up").finally(() => (running = false));
      for (; running; writes++) await items.updateOne({ _id: (writes % 4) * 500 }, { $inc: { views: 1 } });
      await backfill;
      await expectEachVisitedOnce(items, total);
      expect(await items.aggregate([{ $group: { _id: 0, views: { $sum: "$views" } } }]).next()).toEqual({
        _id: 0,
        views: writes,
      });
    });
  });
}

describeMongo("three members", () => {
  const server = useMongo("three-members");

  async function roles() {
    const answers = await Promise.all(server.mongo.members.map(({ client }) => client.db().command({ hello: 1 })));
    const withRole = (role) => server.mongo.members.filter((_member, position) => answers[position][role]);
    return { primary: withRole("isWritablePrimary")[0], secondaries: withRole("secondary") };
  }

  /** The primary hands over to a secondary, and may stand again at once. */
  async function stepDown() {
    const { primary } = await roles();
    await primary.client.db("admin").command({ replSetStepDown: 60, secondaryCatchUpPeriodSecs: 50 });
    await expect.poll(async () => (await roles()).primary, { timeout: 100_000 }).toBeDefined();
    await primary.client.db("admin").command({ replSetFreeze: 0 });
  }

  test("plan of a dropIndex counts its use on each member", async () => {
    const { json, items } = server.project({ "0001_a": { ...index("a", { a: 1 }), kind: "dropIndex" } });
    await items.createIndex({ a: 1 }, { name: "a", writeConcern: { w: 3 } });
    const [{ host, client }] = (await roles()).secondaries;
    await client.db(items.dbName).collection("items").findOne({ a: 1 }, { hint: "a" });
    const { usage } = (await json("plan")).steps[0];
    expect(usage).toHaveLength(3);
    expect(usage.filter(({ operations }) => operations !== 0)).toMatchObject([{ member: host, operations: 1 }]);
  });

  test("a backfill outlives the primary stepping down", async () => {
    const project = server.project({ "0001_count": counting });
    const runner = await startBackfill(project, "up --batch-size 20");
    // Held still meanwhile, so that it cannot finish before the primary has changed.
    runner.child.kill("SIGSTOP");
    await stepDown();
    expect(await project.record("0001_count")).toMatchObject({ status: "running" });
    runner.child.kill("SIGCONT");
    expect(await runner.exited, runner.output).toBe(0);
    await expectEachVisitedOnce(project.items, total);
  });

  test("an index build outlives the primary stepping down, and is still ours", async () => {
    const { run, items, record } = server.project({ "0001_a": index("a", { a: 1 }) });
    await items.insertMany(numbered(10));
    const holds = server.mongo.members.map(({ client }) => failPoint(client, "hangAfterStartingIndexBuildUnlocked"));
    const releases = await Promise.all(holds);
    const running = run("up");
    const { primary } = await roles();
    await expect.poll(() => activeBuilds(primary.client)).toBeGreaterThan(0);
    await stepDown();
    for (const release of releases) await release();
    expect(await running).toMatchObject({ code: 0, stderr: expect.stringContaining("The primary changed") });
    expect(await record("0001_a")).toMatchObject({ status: "applied", outcome: "applied" });
  });

  test("a backfill slows down while one secondary is stalled, and speeds up after", async () => {
    const project = server.project({ "0001_count": counting });
    const { secondaries } = await roles();
    const resume = await failPoint(secondaries[0].client, "rsSyncApplyStop");
    const runner = await startBackfill(project, "up --batch-size 1");
    await expect.poll(() => runner.output).toContain("behind; slowing down");
    await resume();
    await expect.poll(() => runner.output).toContain("No secondary is behind");
    runner.child.kill("SIGTERM");
    await runner.exited;
    await project.json("up");
    await expectEachVisitedOnce(project.items, total);
  });

  test("a lagging secondary that stops answering no longer slows a backfill", async () => {
    const project = server.project({ "0001_count": counting });
    const [secondary] = (await roles()).secondaries;
    await failPoint(secondary.client, "rsSyncApplyStop");
    const runner = await startBackfill(project, "up --batch-size 1");
    await expect.poll(() => runner.output).toContain("behind; slowing down");
    secondary.process.kill("SIGSTOP");
    onTestFinished(() => void secondary.process.kill("SIGCONT"));
    await expect.poll(() => runner.output).toContain("No secondary is behind");
  });

  test("one dead member stalls neither an index build nor a backfill", async () => {
    const { json, items, indexNames } = server.project({ "0001_count": counting, "0002_a": index("a", { a: 1 }) });
    await items.insertMany(numbered(total));
    await (await roles()).secondaries[0].stop();
    await json("up");
    expect(await indexNames()).toEqual(["a"]);
    await expectEachVisitedOnce(items, total);
  });
});
