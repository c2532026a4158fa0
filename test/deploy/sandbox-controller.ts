// Stands in for the controller of kubernetes-sigs/agent-sandbox. Each "pod" is the template's own command, run as a
// process on a loopback address of its own. It isolates nothing and expires no claim. In place of a network policy,
// it tells a pod that the API server is at the pod's own address, where that port is closed.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { constants, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { createLog } from "../../src/common/log.ts";
import { repeat } from "../../src/common/repeat.ts";
import type { Kubernetes } from "../support/kubernetes.ts";
import { COMMAND } from "../support/stack.ts";

const GROUP = "extensions.agents.x-k8s.io";

const object = (properties, required = []) => ({ type: "object", properties, required });
const oneOf = (...values) => ({ type: "string", enum: values });
const anything = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const reference = object({ name: { type: "string" } }, ["name"]);

/** The fields of v1beta1 that the engine and its chart use. Any other is refused. */
const SPECS = {
  SandboxClaim: object(
    {
      warmPoolRef: reference,
      lifecycle: object({
        shutdownTime: { type: "string", format: "date-time" },
        shutdownPolicy: oneOf("Delete", "DeleteForeground", "Retain"),
      }),
    },
    ["warmPoolRef"],
  ),
  SandboxWarmPool: object(
    {
      replicas: { type: "integer", minimum: 0 },
      sandboxTemplateRef: reference,
      updateStrategy: object({ type: oneOf("Recreate", "OnReplenish") }),
    },
    ["sandboxTemplateRef"],
  ),
  SandboxTemplate: object(
    {
      podTemplate: anything,
      networkPolicyManagement: oneOf("Managed", "Unmanaged"),
      envVarsInjectionPolicy: oneOf("Allowed", "Overrides", "Disallowed"),
      volumeClaimTemplatesPolicy: oneOf("Allowed", "Overrides", "Disallowed"),
    },
    ["podTemplate"],
  ),
};

function definitionOf([kind, spec]) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: object({ spec, status: anything }, ["spec"]) };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1beta1", served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

/** `AGENT_SANDBOX_CRDS` may name a folder of that project's own definitions, with their conversion webhook taken out. */
export async function installDefinitions({ kubectl }: Kubernetes) {
  const list = { apiVersion: "v1", kind: "List", items: Object.entries(SPECS).map(definitionOf) };
  await kubectl(["create", "-f", process.env.AGENT_SANDBOX_CRDS ?? "-"], JSON.stringify(list));
  await vi.waitUntil(() => kubectl(["wait", "--for=condition=Established", "crd", "--all"]).catch(() => false), {
    timeout: 60_000,
  });
}

export async function startController({ request, url }: Kubernetes, namespace: string, poolName: string) {
  const base = `/apis/${GROUP}/v1beta1/namespaces/${namespace}`;
  const pool = await request("GET", `${base}/sandboxwarmpools/${poolName}`);
  const template = await request("GET", `${base}/sandboxtemplates/${pool.spec.sandboxTemplateRef.name}`);
  const folder = mkdtempSync(join(tmpdir(), "pods-"));
  const warm = [];
  /** By the uid of their claim. */
  const pods = new Map();

  const { volumes, containers } = template.spec.podTemplate.spec;
  const { name: volume, configMap } = volumes.find((each) => each.configMap);
  const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === volume);
  const mounted = join(folder, volume);
  mkdirSync(mounted);

  /** As the kubelet does. False while the ConfigMap lacks a key that the volume names: no pod starts until then. */
  async function mount() {
    const { data = {} } = await request("GET", `/api/v1/namespaces/${namespace}/configmaps/${configMap.name}`);
    if (configMap.items.some(({ key }) => !(key in data))) return false;
    // Never cut short, since a worker may be reading it.
    const flag = constants.O_WRONLY | constants.O_CREAT;
    for (const { key, path } of configMap.items) writeFileSync(join(mounted, path), data[key], { flag });
    return true;
  }

  function startPod() {
    const address = `127.${randomInt(1, 255)}.${randomInt(255)}.${randomInt(1, 255)}`;
    const args = containers[0].args.map((arg) =>
      arg
        .replace("$(POD_IP)", address)
        .replace(mountPath, mounted)
        .replace("=/sandbox", `=${join(folder, "sandbox", address)}`),
    );
    const { hostname, port } = new URL(url);
    const apiServer = controller.enforcesPolicy ? address : hostname;
    const child = spawn(process.execPath, [COMMAND, ...args], {
      env: { TMPDIR: folder, KUBERNETES_SERVICE_HOST: apiServer, KUBERNETES_SERVICE_PORT: port },
      stdio: ["ignore", "pipe", 2],
    });
    const pod = { address, child, exited: once(child, "exit"), isListening: false, told: undefined };
    child.stdout.once("data", () => (pod.isListening = true));
    return pod;
  }

  function statusOf({ child, isListening, address }) {
    const condition = (type, status, reason) => ({
      type,
      status,
      reason,
      message: reason,
      lastTransitionTime: new Date(),
    });
    if (child.exitCode !== null || child.signalCode) {
      return { conditions: [condition("Ready", "False", "PodFailed"), condition("Finished", "True", "PodFailed")] };
    }
    if (!isListening) return { conditions: [condition("Ready", "False", "DependenciesNotReady")] };
    return { conditions: [condition("Ready", "True", "DependenciesReady")], sandbox: { podIPs: [address] } };
  }

  const claims = async () => (await request("GET", `${base}/sandboxclaims`)).items;

  async function reconcile() {
    if (!(await mount())) return;
    const wanted = (await claims()).filter(({ spec }) => spec.warmPoolRef.name === poolName);
    for (const [uid, { child }] of pods) {
      if (!wanted.some(({ metadata }) => metadata.uid === uid)) pods.delete(uid) && child.kill("SIGKILL");
    }
    for (const { metadata } of controller.isPaused ? [] : wanted) {
      const pod = pods.get(metadata.uid) ?? (controller.enforcesPolicy ? warm.shift() : undefined) ?? startPod();
      pods.set(metadata.uid, pod);
      const status = statusOf(pod);
      if (pod.told === status.conditions[0].reason) continue;
      await request("PATCH", `${base}/sandboxclaims/${metadata.name}/status`, {
        metadata: { uid: metadata.uid },
        status,
      });
      pod.told = status.conditions[0].reason;
    }
    while (controller.enforcesPolicy && warm.length < pool.spec.replicas) warm.push(startPod());
  }

  const controller = {
    base,
    claims,
    podOf: (claim) => pods.get(claim.metadata.uid),
    /** As a cluster with no room: claims get no pod. */
    isPaused: false,
    /** Without it, each claim gets a new pod that does reach the API server. */
    enforcesPolicy: true,
    async stop() {
      await stopReconciling();
      await Promise.all([...warm, ...pods.values()].map(({ child, exited }) => child.kill("SIGKILL") && exited));
      rmSync(folder, { recursive: true, force: true });
    },
  };
  const stopReconciling = repeat(50, createLog("silent"), reconcile);
  return controller;
}
