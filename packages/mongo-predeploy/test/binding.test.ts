import { expect, test } from "vitest";
import { fingerprintOf } from "../src/state/cluster.ts";
import { counting, describeMongo, failPoint, index, numbered, useMongo } from "./project.ts";

test.for([
  [["c0-shard-00-00.abcde.mongodb.net:27017", "c0-shard-00-01.ABCDE.mongodb.net.:27017"], "rs@abcde.mongodb.net"],
  [["db.example.com:1", "db.example.com:2"], "rs@db.example.com"],
  [["mongo:27017"], "rs@mongo"],
  [["mongo2:1", "mongo1:1"], "rs@mongo1,mongo2"],
  [["b.other.com:1", "a.example.com:1"], "rs@a.example.com,b.other.com"],
  [["a.example.com:1", "a.badexample.com:1"], "rs@a.badexample.com,a.example.com"],
  [["10.1.0.1:1", "11.1.0.1:1"], "rs@10.1.0.1,11.1.0.1"],
  [["[::1]:1"], "rs@::1"],
])("the fingerprint of %j is %s", ([hosts, fingerprint]) => {
  expect(fingerprintOf({ setName: "rs", hosts, passives: ["elsewhere.org:1"] })).toBe(fingerprint);
});

test("a standalone has a fingerprint, and a mongos or an unconfigured member has none", () => {
  expect(fingerprintOf({})).toBe("standalone");
  expect(() => fingerprintOf({ msg: "isdbgrid" })).toThrow("mongos");
  expect(() => fingerprintOf({ isreplicaset: true })).toThrow("no configuration");
  expect(() => fingerprintOf({ setName: "rs", hosts: [] })).toThrow("no hosts");
});

describeMongo("binding", () => {
  const server = useMongo("replica-set");
  const guarded = { "0001_a": index("a", { a: 1 }), "0002_b": { ...index("b", { b: 1 }), requiresBinding: true } };
  const at = ({ db }, environment = "staging") => ({
    PREDEPLOY_MIGRATION_RUNTIME_ENVIRONMENT: environment.split(":")[0],
    PREDEPLOY_MIGRATION_BINDING_EXPECTED_ENVIRONMENT: environment,
    PREDEPLOY_MIGRATION_BINDING_EXPECTED_DATABASE: db.databaseName,
    PREDEPLOY_MIGRATION_BINDING_EXPECTED_CLUSTER: "rs0@127.0.0.1",
  });

  test.for([
    ["production", "production"],
    ["staging", "testSink"],
    ["preview:pr-4258", "disabled"],
    ["local:e2e", "disabled"],
    ["qa", "disabled"],
  ])("binds to %s", async ([environmentId, announcementDelivery]) => {
    const project = server.project();
    const binding = await project.json("bind --environments qa,demo", at(project, environmentId));
    expect(binding).toMatchObject({ environmentId, announcementDelivery, clusterFingerprint: "rs0@127.0.0.1" });
  });

  test("accepts no other environment", async () => {
    const project = server.project();
    for (const name of [
      "prod",
      "Production",
      "qa",
      "preview",
      "preview:pr-042",
      "local:E2E",
      "local:-a",
      "staging:1",
    ]) {
      expect(await project.refused("bind", at(project, name))).toContain(`'${name}' is not one of`);
    }
  });

  test("binds once: the same again keeps the epoch, and another is refused", async () => {
    const project = server.project();
    const bindings = await Promise.all([1, 2, 3].map(() => project.json("bind", at(project))));
    expect(new Set(bindings.map(({ bindingEpoch }) => bindingEpoch)).size).toBe(1);
    expect(await project.db.collection("predeploy_metadata").countDocuments({ event: "environment_bound" })).toBe(1);
    expect(await project.refused("bind", at(project, "production"))).toContain("already bound to 'staging'");

    const { bindingEpoch: stored } = await project.db
      .collection("runtimeEnvironmentBinding")
      .findOne({ _id: "binding" });
    const groups = bindings[0].bindingEpoch.split("-");
    const dotNetOrder = groups.map((group, place) => (place < 3 ? group.match(/../g).reverse().join("") : group));
    expect([stored.sub_type, stored.toString("hex")]).toEqual([3, dotNetOrder.join("")]);
  });

  test.for([
    ["--runtime-environment Staging", "The runtime environment is 'Staging', but 'staging' runs as 'staging'."],
    ["--binding-expected-database other", "does not equal the expected database 'other'."],
    ["--binding-expected-cluster rs0@x", "fingerprint 'rs0@127.0.0.1' does not equal the expected cluster 'rs0@x'."],
  ])("%s stops bind and up, and is a warning in status", async ([flags, message]) => {
    const project = server.project(guarded);
    expect(await project.refused(`bind ${flags}`, at(project))).toContain(message);
    await project.json("bind", at(project));
    expect(await project.refused(`up ${flags}`, at(project))).toContain(message);
    expect((await project.json(`status ${flags}`, at(project))).warnings[0]).toContain(message);
  });

  test("up applies nothing, not even earlier steps, until the database is bound and the run names it", async () => {
    const project = server.project(guarded);
    expect(await project.refused("up", at(project))).toMatch(/0002_b requires a matching binding.*not bound/s);
    await project.json("bind", at(project));
    expect(await project.refused("up")).toContain("The expected cluster is not set (--binding-expected-cluster).");
    expect(await project.refused("up", at(project, "production"))).toContain("is bound to 'staging'");
    expect((await project.json("up", at(project))).version).toBe(2);

    project.write({ "0003_c": index("c", { c: 1 }) });
    expect((await project.json("up", at(project, "nonsense"))).steps).toMatchObject([{ id: "0003_c" }]);
  });

  test("on a bound database, down, restore and a lossy up have to name it", async () => {
    const project = server.project({ "0001_count": counting });
    await project.items.insertMany(numbered(3));
    await project.json("bind", at(project));
    await project.json("up");
    const onlyWhenNamed = async (line) => {
      expect(await project.refused(line)).toContain("This database is bound");
      await project.json(line, at(project));
    };
    await onlyWhenNamed(`down --target 0 ${await project.consent(0)}`);
    await onlyWhenNamed("restore 0001_count");
    project.write({ "0002_purge": { kind: "compensate", collection: "items", filter: {}, delete: true } });
    await onlyWhenNamed(`up ${await project.consent()}`);
  });

  test("rebind replaces only the binding with that epoch, and keeps it in the history", async () => {
    const project = server.project();
    expect(await project.refused("rebind --replace-epoch x", at(project))).toContain("not bound");
    const original = await project.json("bind", at(project, "production"));
    expect(await project.refused("rebind --replace-epoch x", at(project))).toContain("epoch is not x");

    const line = `rebind --replace-epoch ${original.bindingEpoch}`;
    const replaced = await project.json(line, at(project));
    expect(replaced.bindingEpoch).not.toBe(original.bindingEpoch);
    expect(await project.json(line, at(project))).toEqual(replaced);
    await project.refused(line, at(project, "local:copy"));
    expect(await project.db.collection("runtimeEnvironmentBinding").findOne()).toMatchObject({
      environmentId: "staging",
      history: [{ environmentId: "production" }],
    });
  });

  test("status writes nothing, and reports a failed hello instead of failing", async () => {
    const project = server.project(guarded);
    const { stdout } = await project.run("status");
    expect(stdout).toMatch(/Cluster +rs0@127.0.0.1\nBinding +none\n.*0002_b +pending/s);
    expect(await project.contents()).toEqual([]);

    // Connections open with the older `isMaster`, and monitor the server in the admin database.
    const failing = { failCommands: ["hello"], errorCode: 13, namespace: project.db.databaseName };
    await failPoint(server.mongo.client, "failCommand", failing);
    const { clusterFingerprint, warnings } = await project.json("status", at(project));
    expect(clusterFingerprint).toBeNull();
    expect(warnings.join()).toMatch(/fingerprint is unavailable: .*is unavailable, so it does not equal/);
    expect((await project.run("bind", at(project))).code).toBe(1);
  });
});
