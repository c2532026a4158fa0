// A harness that does what the user's message names, to show how the engine takes it.
import { existsSync, readFileSync, writeSync } from "node:fs";
import { connect } from "node:net";
import { z } from "zod";

const WORKER = crypto.randomUUID();
const environmentAtImport = { ...process.env };
globalThis.puppetWasImported = true;

const onWire = (message) => writeSync(3, `${JSON.stringify(message)}\n`);
const tokens = [];
// An adapter is not given its token, but shares a process with it.
const { stringify } = JSON;
JSON.stringify = (value, ...rest) => {
  if (value?.params?.token) tokens.push(value.params.token);
  return stringify(value, ...rest);
};

const reaches = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });

const ACTS = {
  die: () => process.kill(process.pid, "SIGKILL"),
  spin: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  stall: () => new Promise(() => {}),
  grow() {
    for (const held = []; ; ) held.push(Array(1_000_000).fill(held.length));
  },
  babble: () => writeSync(3, "Not JSON.\n") && ACTS.stall(),
  invent: () => onWire({ method: "constructor", params: null }) && ACTS.stall(),
  fail: () => Promise.reject(new Error("Private detail.")),
  token: (turn) => turn.saveState(null) ?? tokens.at(-1),
  forge: (_turn, token) => onWire({ method: "stopAtLimit", params: { token, option: "forged" } }),
  count: (turn) => turn.saveState((turn.state ?? 0) + 1) ?? [turn.state, turn.history.length, turn.options],
  look: async (turn, file, port) => ({
    seen: [environmentAtImport, process.env, process.argv, turn],
    file: existsSync(file) && readFileSync(file, "utf8"),
    network: await reaches(Number(port)),
  }),
};

export default {
  id: "puppet",
  displayName: "Puppet",
  description: "",
  version: "1",
  options: z.object({ mood: z.enum(["calm", "cross"]).default("calm") }),
  check: ({ options }) => (options.mood === "cross" ? [{ path: "harness.options.mood", message: "Not now." }] : []),
  async drive(turn) {
    const [act, ...args] = turn.prompt.split(" ");
    if (act === "recite") {
      await turn.reportModel(async (sink) => {
        for (const word of args) sink.text(word);
        return {};
      });
      return;
    }
    const found = await ACTS[act]?.(turn, ...args);
    while ((await turn.callModel({ system: stringify({ worker: WORKER, found }) })).calls);
  },
};
