import { afterAll, beforeAll, expect, test } from "vitest";
import { buildCharts, type Charts, describeKubernetes } from "../support/kubernetes.ts";
import { BINDING, maintenance, REQUIRED, VARIANTS } from "./variants.ts";

describeKubernetes("what the engine's chart renders", () => {
  let charts: Charts;
  beforeAll(async () => {
    charts = await buildCharts("harness-engine");
  });
  afterAll(() => charts?.remove());

  async function render(values: object) {
    const objects = await charts.render("harness-engine", { ...REQUIRED, ...values });
    const all = (kind: string) => objects.filter((object) => object.kind === kind);
    return { all, jobs: all("Job"), pod: all("Deployment")[0].spec.template.spec };
  }
  const variablesOf = ({ containers }) => Object.fromEntries(containers[0].env.map(({ name, value }) => [name, value]));

  test.each([
    ["defaults", ["up PreSync 0", "sweep PostSync 0"]],
    ["no-jobs", []],
    ["bound", ["bind PreSync -1", "up PreSync 0", "sweep PostSync 0"]],
    ["down", ["down PostSync 0"]],
    ["lossy-up", ["up PostSync 0"]],
    ["restore", ["restore PostSync 0"]],
  ])("%s: Argo CD runs %j", async (variant, expected) => {
    const { jobs, pod } = await render(VARIANTS[variant]);
    const hooks = jobs.map(({ metadata: { annotations }, spec }) => {
      const command = spec.template.spec.containers[0].args[1];
      return `${command} ${annotations["argocd.argoproj.io/hook"]} ${annotations["argocd.argoproj.io/sync-wave"]}`;
    });
    expect(hooks.sort()).toEqual(expected.sort());
    expect(variablesOf(pod).HARNESS_ENGINE_MIGRATIONS_PRE_DEPLOY).toBe(String(expected.length > 0));
  });

  test("numbers, flags and lists reach the engine as they were written", async () => {
    const { pod, jobs } = await render(VARIANTS.everything);
    expect(variablesOf(pod)).toMatchObject({
      MAX_INPUT_TURN_BYTES: "20261014",
      SSL_VERIFY: "false",
      CORS_ORIGINS: '["https://example.com"]',
      MONGODB_DATABASE: "2026",
    });
    expect(variablesOf(pod)).not.toHaveProperty("NO_PROXY");
    const up = jobs.find(({ metadata }) => metadata.name.endsWith("-up"));
    expect(up.spec.activeDeadlineSeconds).toBe(20261014);
    expect(variablesOf(up.spec.template.spec).HARNESS_ENGINE_MIGRATION_ACTOR).toBe("test:engine:20261014");
  });

  test("text stays text", async () => {
    const text = 'a "b": {{ .Values }} # c\n- <ü> \\';
    expect(variablesOf((await render({ env: { NOTE: text } })).pod).NOTE).toBe(text);
  });

  test("the grace period outlasts the drain, and the sweep waits for the old pods", async () => {
    const { pod, jobs } = await render({ drainSeconds: 600 });
    const preStop = Number(pod.containers[0].lifecycle.preStop.exec.command[1]);
    expect(pod.terminationGracePeriodSeconds).toBeGreaterThan(preStop + 600);
    const sweep = jobs.find(({ metadata }) => metadata.name.endsWith("-sweep")).spec.template.spec;
    expect(sweep.initContainers[0].command).toEqual(["sleep", String(pod.terminationGracePeriodSeconds)]);
  });

  test("a Job's pod gets no traffic, counts in no budget, and holds only the connection string", async () => {
    const { all, jobs } = await render({});
    const selectors = [all("Service")[0].spec.selector, all("PodDisruptionBudget")[0].spec.selector.matchLabels];
    for (const selector of selectors) {
      expect(all("Deployment")[0].spec.template.metadata.labels).toMatchObject(selector);
      for (const job of jobs) expect(job.spec.template.metadata.labels).not.toMatchObject(selector);
    }
    const [container] = jobs[0].spec.template.spec.containers;
    expect(container.envFrom).toBeUndefined();
    expect(container.env.filter(({ valueFrom }) => valueFrom).map(({ name }) => name)).toEqual(["MONGODB_URI"]);
  });

  test("long names that differ only at the end give different Jobs", async () => {
    const renders = await Promise.all(["a", "b"].map((end) => render({ fullnameOverride: "x".repeat(60) + end })));
    expect(new Set(renders.flatMap(({ jobs }) => jobs.map(({ metadata }) => metadata.name))).size).toBe(4);
  });

  test("the token of a step that needs no downtime goes to the usual up Job, and the replicas stay", async () => {
    const { all, jobs } = await render({ migrations: { confirmWhileServing: "lose-1-0" } });
    expect(all("Deployment")[0].spec.replicas).toBe(2);
    expect(jobs[0].metadata.annotations["argocd.argoproj.io/hook"]).toBe("PreSync");
    const { env } = jobs[0].spec.template.spec.containers[0];
    expect(env).toContainEqual({ name: "HARNESS_ENGINE_MIGRATION_CONFIRM", value: "lose-1-0" });
  });

  const down = { rollback: { targetVersion: 0 } };
  test.concurrent.each([
    [{ existingSecret: "" }, "HARNESS_ENGINE_SECRET"],
    [{ image: {} }, "Set image.repository"],
    [{ image: { repository: "example/engine", tag: 1.1 } }, "/image/tag"],
    [{ sandbox: { enabled: true } }, "Set sandbox.namespace"],
    [{ sandbox: { enabled: true, namespace: "default" } }, "Set sandbox.namespace"],
    [{ replicas: 3 }, "'replicas' not allowed"],
    [{ env: { HARNESS_ENGINE_SECRET: "in the open" } }, "it comes from existingSecret"],
    [{ env: { HARNESS_ENGINE_MIGRATIONS_PRE_DEPLOY: false } }, "it comes from migrations.enabled"],
    [{ env: { HARNESS_ENGINE_MIGRATION_TARGET: 3 } }, "it comes from migrations.*"],
    [{ migrations: down }, "migrations.rollback.targetVersion starts maintenance, which needs 0 replicas, not 2"],
    [{ migrations: { rollback: { targetVersion: "0" } } }, "needs 0 replicas"],
    [{ migrations: { confirm: "lose-1-0" } }, "migrations.confirm starts maintenance"],
    [{ migrations: { restore: "0002_x" } }, "migrations.restore starts maintenance"],
    [{ migrations: { skipWriterCheck: true } }, "is for one maintenance run"],
    [maintenance({ ...down, enabled: false }), "needs migrations.enabled"],
    [maintenance({ ...down, restore: "0002_x" }), "not both"],
    [maintenance({ rollback: { target: 3 } }), "'target' not allowed"],
    [maintenance({ rollback: { targetVersion: -1 } }), "/rollback/targetVersion"],
    [{ migrations: { binding: { bind: true } } }, "needs migrations.binding.expectedEnvironment"],
    [{ migrations: { binding: BINDING.binding } }, "needs migrations.runtimeEnvironment"],
    [{ migrations: { ...BINDING, enabled: false } }, "bind needs migrations.enabled"],
    [{ migrations: { binding: { replaceEpoch: "1" } } }, "replaceEpoch needs migrations.binding.bind"],
  ])("%j is refused", async (values, message) => {
    await expect(render(values)).rejects.toThrow(message);
  });
});
