// Starts a hosted program, and joins its output and its wires to the engine.

import { once } from "node:events";
import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { mapValues } from "../../common/map-values.ts";
import type { Channels } from "../channels.ts";
import { channelsOf, type Exit, isSetup, type Launch, MCP_PATH } from "../protocol.ts";
import type { Folder } from "./folder.ts";
import { openProxy } from "./network/proxy.ts";
import { openInputPipe, openPipes, type Pipe } from "./pipes.ts";
import type { Shell } from "./shell.ts";
import { splice } from "./splice.ts";

/** A program is what its user waits for, so it gives way to the engine less than a command does. */
const NICENESS = 5;
const NO_KEY = "harness-engine-adds-the-real-key";

/** SDKs would upload their traces, with the conversation in them, or wait for a host that they cannot reach. */
const NO_UPLOADS = {
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false",
  LOGFIRE_SEND_TO_LOGFIRE: "false",
  OTEL_SDK_DISABLED: "true",
  CREWAI_DISABLE_TELEMETRY: "true",
  MASTRA_TELEMETRY_DISABLED: "1",
  LITELLM_LOCAL_MODEL_COST_MAP: "True",
  DO_NOT_TRACK: "1",
};

function wireVariables(address: string): Record<string, string> {
  return {
    OPENAI_BASE_URL: `${address}/v1`,
    OPENAI_API_BASE: `${address}/v1`,
    OPENAI_API_KEY: NO_KEY,
    ANTHROPIC_BASE_URL: address,
    ANTHROPIC_API_KEY: NO_KEY,
    HARNESS_ENGINE_MCP_URL: `${address}${MCP_PATH}`,
  };
}

function withWires(env: Launch["env"] = {}, address: string): Record<string, string> {
  const wires = new Map(Object.entries(wireVariables(address)));
  const fill = (value: string): string => value.replace(/\$\{(\w+)\}/g, (whole, name) => wires.get(name) ?? whole);
  return mapValues(env, fill);
}

/** A file, so that a program which never reads its input holds nothing up, and `/dev/stdin` can be opened. */
function openInput(folder: string, { id, input }: Launch): number {
  const path = join(folder, `.input-${id}`);
  writeFileSync(path, `${input}\n`, { mode: 0o600 });
  const descriptor = openSync(path, "r");
  rmSync(path);
  return descriptor;
}

/** Resolves when the program has exited. It is killed if the engine closes the channel of its output. */
export async function launchProgram(
  folder: Folder,
  shell: Shell,
  channels: Channels,
  launch: Launch & { cwd?: string },
): Promise<Exit> {
  const names = channelsOf(launch.id);
  const wires = createServer({ noDelay: true, allowHalfOpen: true }, (socket) =>
    splice(socket, channels.open(names.wires)),
  );
  await once(wires.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${(wires.address() as AddressInfo).port}/${launch.id}`;
  const proxy = await openProxy(folder, channels, launch.network, {
    ...shell.environment(),
    PYTHONUNBUFFERED: "1",
    ...NO_UPLOADS,
    ...(!isSetup(launch) && wireVariables(address)),
    ...withWires(launch.env, address),
  });
  const { env } = proxy;

  const [output, log] = openPipes(folder.base, 2, env) as [Pipe, Pipe];
  const input = launch.input === undefined ? openInputPipe(folder.base, env) : undefined;
  const stdio = [input?.descriptor ?? openInput(folder.base, launch), output.descriptor, log.descriptor];
  const dismissal = new AbortController();
  const channel = channels.open(names.output, address).once("close", () => dismissal.abort());
  splice(output.reader, channel);
  if (input) channel.pipe(input.writer.on("error", () => {}));
  splice(log.reader, channels.open(names.log));
  try {
    return await shell.supervise({ ...launch, env, stdio, niceness: NICENESS, signal: dismissal.signal });
  } finally {
    input?.writer.destroy();
    wires.close();
    proxy.close();
    for (const descriptor of stdio) closeSync(descriptor);
  }
}
