// The shared suite on the official Python clients, which run in one process beside the tests.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { afterAll } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { findPythonClients } from "./environment.mjs";
import { AGENTS, describeClients } from "./suite.ts";

const python = spawn(`${findPythonClients()}/bin/python`, [`${import.meta.dirname}/python/chats.py`], {
  env: {},
  stdio: ["pipe", "pipe", "inherit"],
});
afterAll(() => void python.kill());

const calls = [];
createInterface(python.stdout).on("line", (line) => calls[JSON.parse(line).id].resolve(JSON.parse(line)));

const METHODS = ["say", "heard", "decide", "cancel", "rejoin", "intrude", "offer", "give"];

function inPython(kind, traits = {}) {
  async function call(settings, method, args) {
    const id = calls.push(deferred()) - 1;
    python.stdin.write(`${JSON.stringify({ id, kind, settings, method, args })}\n`);
    const { result, error } = await calls[id].promise;
    if (error) throw new Error(error);
    return result;
  }
  const open = (settings) => Object.fromEntries(METHODS.map((name) => [name, (...args) => call(settings, name, args)]));
  return Object.assign(open, traits);
}

describeClients(
  {
    "OpenAI's Responses in Python": inPython("responses", { hasTools: true }),
    "MCP in Python": inPython("mcp", { cancelsByClosing: true }),
    "A2A in Python": inPython("a2a"),
  },
  Object.keys(AGENTS),
);
