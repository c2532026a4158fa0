import { fileURLToPath } from "node:url";
import { findBubblewrap } from "../../src/sandboxes/launchers/bubblewrap.ts";
import { ProcessLauncher } from "../../src/sandboxes/launchers/process.ts";
import { sandboxProfileSchema } from "../../src/settings/sandboxes.ts";
import { describeWith } from "../support/requirements.ts";

export const PUPPET = fileURLToPath(new URL("puppet.mjs", import.meta.url));
export const ON_PUPPET = { harness: { id: "puppet" } };

async function workingBubblewrap() {
  const path = findBubblewrap(undefined);
  const check = () => new ProcessLauncher(path, () => []).check(sandboxProfileSchema.parse({}));
  return (
    path &&
    (await check().then(
      () => path,
      () => undefined,
    ))
  );
}

export const describeBubblewrap = describeWith(await workingBubblewrap(), "no bubblewrap that can make namespaces");

/** One turn on the puppet: how it ended, which worker took it, and what the puppet found. */
export async function play({ model }, client, target, message) {
  const before = model.requests.length;
  const stream = await client.chat({ ...target, message });
  const { status, error_code } = await client.run(stream.runId);
  const request = model.requests.slice(before).at(-1);
  const history = request?.messages.map(({ text }) => text);
  return { outcome: error_code ?? status, stream, history, ...JSON.parse(request?.system ?? "{}") };
}

export const entryOf = async ({ anonymous }, id) =>
  (await anonymous.get("/api/v1/harnesses")).body.data.harnesses.find((entry) => entry.id === id);
