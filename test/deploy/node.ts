// Stands in for a cluster's Job controller and kubelet: runs containers as processes, with the variables that the
// API server's objects give them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Kubernetes } from "../support/kubernetes.ts";

export interface Image {
  entrypoint: string;
  workdir?: string;
}

export function createNode({ request }: Kubernetes, namespace: string, images: Record<string, Image>) {
  const core = `/api/v1/namespaces/${namespace}`;
  const jobs = `/apis/batch/v1/namespaces/${namespace}/jobs`;

  async function secret(name: string): Promise<Record<string, string>> {
    const { data } = await request("GET", `${core}/secrets/${name}`);
    return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, atob(value)]));
  }

  async function start(container, more: Record<string, string> = {}) {
    const env = {};
    for (const { secretRef } of container.envFrom ?? []) Object.assign(env, await secret(secretRef.name));
    for (const { name, value, valueFrom } of container.env) {
      env[name] = value ?? (await secret(valueFrom.secretKeyRef.name))[valueFrom.secretKeyRef.key];
      if (env[name] === undefined) throw new Error(`The Secret has no key for ${name}.`);
    }
    const { entrypoint, workdir } = images[container.image];
    const child = spawn(process.execPath, [entrypoint, ...container.args], { cwd: workdir, env: { ...env, ...more } });
    const running = { child, log: "", exited: once(child, "close").then(([code]) => code) };
    for (const output of [child.stdout, child.stderr]) output.on("data", (part) => (running.log += part));
    return running;
  }

  async function runJob({ metadata, spec }) {
    const { containers, serviceAccountName } = spec.template.spec;
    if (serviceAccountName) await request("GET", `${core}/serviceaccounts/${serviceAccountName}`);
    const startTime = new Date().toISOString();
    const running = await start(containers[0]);
    const code = await running.exited;
    const conditions = (...types: string[]) => types.map((type) => ({ type, status: "True" }));
    const outcome =
      code === 0
        ? { succeeded: 1, completionTime: startTime, conditions: conditions("SuccessCriteriaMet", "Complete") }
        : { failed: 1, conditions: conditions("FailureTarget", "Failed") };
    await request("PATCH", `${jobs}/${metadata.name}/status`, { status: { startTime, ...outcome } });
    return { command: containers[0].name, code, log: running.log };
  }

  /** Runs each new Job until `release` settles. `exits` reads like `["up 0", "sweep 0"]`. */
  async function runJobsDuring(release: Promise<unknown>) {
    let error: string | undefined;
    let isSettled = false;
    release.catch(({ message }) => (error = message)).finally(() => (isSettled = true));
    const ran = [];
    while (!isSettled) {
      const job = (await request("GET", jobs)).items.find(({ status }) => !status.startTime);
      if (job) ran.push(await runJob(job));
      else await sleep(25);
    }
    return {
      error,
      exits: ran.map(({ command, code }) => `${command} ${code}`),
      log: ran.map(({ log }) => log).join(""),
    };
  }

  return { start, runJobsDuring };
}
