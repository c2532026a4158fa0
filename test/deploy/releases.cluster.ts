import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { request } from "undici";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  buildCharts,
  type Charts,
  describeKubernetes,
  type Kubernetes,
  startKubernetes,
} from "../support/kubernetes.ts";
import { describeMongo, startMongo } from "../support/mongod.ts";
import { createNode, type Image } from "./node.ts";
import { BINDING, maintenance, REQUIRED, VARIANTS } from "./variants.ts";

const ENGINE = join(import.meta.dirname, "../../dist/cli/main.js");
const TOOL = join(import.meta.dirname, "../../packages/mongo-predeploy/dist/bin.js");
const NO_DELAY = { sweep: { delaySeconds: 0 } };

const STUDY_MIGRATIONS = {
  "0001_by_title": { kind: "createIndex", collection: "studies", name: "by_title", key: { title: 1 } },
  "0002_stage": {
    kind: "backfill",
    collection: "studies",
    filter: { stage: { $exists: false } },
    update: { $set: { stage: "new" } },
    down: { filter: { stage: { $exists: true } }, update: { $unset: { stage: "" } } },
  },
  "0003_remove_drafts": { kind: "compensate", collection: "studies", filter: { draft: true }, delete: true },
};

/** An image of the tool, with the first `count` of those migrations. */
function studiesImage(count: number): Image {
  const workdir = mkdtempSync(join(tmpdir(), "image-"));
  onTestFinished(() => rmSync(workdir, { recursive: true }));
  mkdirSync(join(workdir, "migrations"));
  for (const [id, definition] of Object.entries(STUDY_MIGRATIONS).slice(0, count)) {
    writeFileSync(join(workdir, "migrations", `${id}.json`), JSON.stringify({ description: id, ...definition }));
  }
  return { entrypoint: TOOL, workdir };
}

describeKubernetes("the charts, on a real API server", () => {
  let charts: Charts;
  let cluster: Kubernetes;
  beforeAll(async () => {
    await Promise.all([
      buildCharts("harness-engine", "example-service").then((built) => (charts = built)),
      startKubernetes().then((started) => (cluster = started)),
    ]);
    const labels = { "pod-security.kubernetes.io/warn": "restricted" };
    await cluster.request("PATCH", "/api/v1/namespaces/default", { metadata: { labels } });
  });
  afterAll(async () => {
    charts?.remove();
    await cluster?.stop();
  });

  async function dryRun(variants: Record<string, object>) {
    const renders = Object.entries(variants).map(([name, values]) =>
      charts.render("harness-engine", { ...REQUIRED, ...values }, name),
    );
    const items = (await Promise.all(renders)).flat();
    const flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=name"];
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    return { items, accepted: (await cluster.kubectl(["apply", ...flags, "-f", "-"], list)).trim().split("\n") };
  }

  test("every variant is valid, and meets the restricted pod standard", async () => {
    const { items, accepted } = await dryRun(VARIANTS);
    expect(accepted).toHaveLength(items.length);
  });

  test.each([
    [{ resources: { limit: { memory: "1Gi" } } }, "unknown field"],
    [{ securityContext: { allowPrivilegeEscalation: true } }, "would violate PodSecurity"],
  ])("that check refuses %j", async (values, message) => {
    await expect(dryRun({ wrong: values })).rejects.toThrow(message);
  });

  describeMongo("released by Helm, with their Jobs run on MongoDB", () => {
    let mongo;
    beforeAll(async () => {
      mongo = await startMongo("standalone");
    });
    afterAll(() => mongo?.stop());

    /** An empty namespace but for one Secret. The release has the namespace's name. */
    async function prepare(chart: string, name: string, secret: object, images: Record<string, Image>) {
      await cluster.request("POST", "/api/v1/namespaces", { metadata: { name } });
      const stringData = { MONGODB_URI: mongo.uri, ...secret };
      await cluster.request("POST", `/api/v1/namespaces/${name}/secrets`, { metadata: { name }, stringData });
      const node = createNode(cluster, name, images);
      const args = ["upgrade", "--install", name, charts.path(chart), "--namespace", name, "--values", "-"];
      return {
        release: (values: object) =>
          node.runJobsDuring(cluster.helm(args, JSON.stringify({ ...values, existingSecret: name }))),
        deployment: async () =>
          (await cluster.request("GET", `/apis/apps/v1/namespaces/${name}/deployments`)).items[0]?.spec,
        async start(container, more?: Record<string, string>) {
          const running = await node.start(container, more);
          onTestFinished(() => void running.child.kill("SIGKILL"));
          return running;
        },
      };
    }

    test("the engine installs, passes its probes, and goes down to version 0 once its pod has left", async () => {
      const secret = { HARNESS_ENGINE_SECRET: "s".repeat(32), HARNESS_ENGINE_INTERNAL_TOKEN: "t".repeat(32) };
      const images = { "example/engine:0.1.0": { entrypoint: ENGINE } };
      const { release, deployment, start } = await prepare("harness-engine", "engine", secret, images);
      const values = { ...REQUIRED, env: { HARNESS_ENGINE_ALLOWED_HOSTS: "agents.example.com" } };
      const applied = () =>
        mongo.client.db("caipe").collection("harness_engine_migrations").countDocuments({ status: "applied" });

      const installed = await release({ ...values, migrations: { ...BINDING, ...NO_DELAY } });
      expect(installed).toMatchObject({ error: undefined, exits: ["bind 0", "up 0", "sweep 0"] });
      expect(await applied()).toBeGreaterThan(0);

      const [container] = (await deployment()).template.spec.containers;
      const pod = await start(container, { HOST: "127.0.0.1", PORT: "0" });
      await expect.poll(() => pod.log, { timeout: 90_000 }).toContain('"Listening"');
      const origin = `http://127.0.0.1:${/"port":(\d+)/.exec(pod.log)?.[1]}`;
      for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe]) {
        await expect.poll(async () => (await request(origin + httpGet.path)).statusCode).toBe(200);
      }
      pod.child.kill("SIGTERM");
      expect(await pod.exited).toBe(0);

      const undone = await release({ ...values, ...maintenance({ ...BINDING, rollback: { targetVersion: 0 } }) });
      expect(undone).toMatchObject({ error: undefined, exits: ["down 0"] });
      expect(await applied()).toBe(0);
    });

    test("another service goes through a release, a rollback, a lossy step and its restore", async () => {
      const db = mongo.freshDatabase();
      const studies = db.collection("studies");
      await studies.insertMany([{ title: "a" }, { title: "b", draft: true }]);
      const images = { "studies:2": studiesImage(2), "studies:3": studiesImage(3) };
      const secret = { MONGODB_DATABASE: db.databaseName };
      const { release, deployment, start } = await prepare("example-service", "studies", secret, images);
      const deploy = (migrationsImage: string, migrations = {}, replicaCount = 0) =>
        release({ migrationsImage, replicaCount, migrations: { ...NO_DELAY, ...migrations } });
      const tokenIn = ({ log }) => /lose-[\w-]+/.exec(log)?.[0];

      expect((await deploy("studies:2", {}, 2)).exits).toEqual(["up 0", "sweep 0"]);
      expect(await studies.countDocuments({ stage: "new" })).toBe(2);
      const serving = await deployment();
      const [check, announce] = serving.template.spec.initContainers;
      expect(await (await start(check)).exited).toBe(0);
      const sidecar = await start(announce);
      await expect.poll(() => sidecar.log).toContain("studies is in the writers' list");

      // A release that would lose data stops before its pods, and the old ones stay.
      const refused = await deploy("studies:3", {}, 2);
      expect(refused).toMatchObject({ error: expect.stringContaining("pre-upgrade"), exits: ["up 2"] });
      expect(await deployment()).toEqual(serving);

      const down = { rollback: { targetVersion: 1 } };
      const confirm = tokenIn(await deploy("studies:2", down));
      const blocked = await deploy("studies:2", { ...down, confirm, writerWaitSeconds: 0 });
      expect(blocked).toMatchObject({ exits: ["down 2"], log: expect.stringContaining("Still writing") });
      expect((await deploy("studies:2", { ...down, confirm, skipWriterCheck: true })).exits).toEqual(["down 0"]);
      expect(await studies.countDocuments({ stage: "new" })).toBe(0);
      sidecar.child.kill("SIGTERM");
      await sidecar.exited;

      const lossy = { confirm: tokenIn(await deploy("studies:3")) };
      expect((await deploy("studies:3", lossy)).exits).toEqual(["up 0"]);
      expect(await studies.countDocuments()).toBe(1);
      expect((await deploy("studies:3", { restore: "0003_remove_drafts" })).exits).toEqual(["restore 0"]);
      expect(await studies.countDocuments()).toBe(2);
    });

    test("a release that expects another database changes nothing, until it replaces the binding", async () => {
      const db = mongo.freshDatabase();
      const secret = { MONGODB_DATABASE: db.databaseName };
      const { release } = await prepare("example-service", "copy", secret, { "studies:1": studiesImage(1) });
      const deployTo = (name: string, more = {}) => {
        const binding = { ...BINDING.binding, expectedEnvironment: name, expectedDatabase: db.databaseName, ...more };
        const migrations = { runtimeEnvironment: name, binding, sweep: { enabled: false } };
        return release({ migrationsImage: "studies:1", migrations });
      };

      expect((await deployTo("production")).exits).toEqual(["bind 0", "up 0"]);
      const refused = await deployTo("qa", { environments: ["qa"] });
      expect(refused.exits).toEqual(["bind 2"]);
      const replaceEpoch = /--replace-epoch ([\w-]+)/.exec(refused.log)?.[1];
      expect((await deployTo("qa", { environments: ["qa"], replaceEpoch })).exits).toEqual(["rebind 0", "up 0"]);
    });
  });
});
