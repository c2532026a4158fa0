// A coding harness with no engine, as an editor would run it: what the engine's requests and times are compared with.
// It has the same paths as in a sandbox.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const PORT = 4000;
export const ADDRESS = `http://127.0.0.1:${PORT}`;
/** Left to its defaults a program calls its maker, so it gets no network. This is its one way out, to the model. */
const FORWARDER = `
const net = require("node:net");
net.createServer({ noDelay: true }, (near) => {
  const far = net.connect("/sandbox/model.sock");
  require("node:stream").pipeline(near, far, near, () => {});
}).listen(${PORT}, "127.0.0.1", () => {
  require("node:child_process").spawn(process.argv[1], { shell: true, stdio: "inherit" }).on("exit", process.exit);
});`;

/**
 * Resolves once its session is open. `modelUrl` is on loopback.
 * @param {{ command: string, mode?: string, env: Record<string, string>, files?: Record<string, string> }} program
 * @param {{ prefix: string, modelUrl: string }} options
 * @returns {Promise<{ prompt(text: string): Promise<void>, stop(): Promise<void> }>}
 */
export async function startAlone({ command, mode, env, files = {} }, { prefix: given, modelUrl }) {
  const prefix = realpathSync(given);
  const folder = mkdtempSync(join(tmpdir(), "alone-"));
  for (const name of ["workspace", "home"]) mkdirSync(join(folder, name));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, "home", path)), { recursive: true });
    writeFileSync(join(folder, "home", path), content);
  }
  const gate = createServer((near) => {
    const far = connect({ port: Number(new URL(modelUrl).port), host: "127.0.0.1", noDelay: true });
    near
      .on("error", () => far.destroy())
      .pipe(far)
      .on("error", () => near.destroy())
      .pipe(near);
  });
  await once(gate.listen(join(folder, "model.sock")), "listening");

  const seen = ["/usr", "/bin", "/lib", "/lib64", "/etc", prefix].flatMap((path) => ["--ro-bind-try", path, path]);
  const own = ["--bind", folder, "/sandbox", "--tmpfs", "/tmp", "--proc", "/proc", "--dev", "/dev"];
  const apart = ["--unshare-all", "--die-with-parent", "--chdir", "/sandbox/workspace"];
  const child = spawn("bwrap", [...own, ...seen, ...apart, "node", "--eval", FORWARDER, command], {
    stdio: ["pipe", "pipe", "ignore"],
    env: {
      PATH: `${prefix}/bin:/usr/local/bin:/usr/bin:/bin`,
      HOME: "/sandbox/home",
      ANTHROPIC_API_KEY: "dummy",
      ANTHROPIC_BASE_URL: ADDRESS,
      OPENAI_API_KEY: "dummy",
      OPENAI_BASE_URL: `${ADDRESS}/v1`,
      ...env,
    },
  });
  const closed = once(child, "close");
  async function stop() {
    child.kill("SIGKILL");
    await closed;
    gate.close();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }

  const { agent } = client({ name: "alone" })
    .onNotification("session/update", () => {})
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  try {
    await agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: { elicitation: { form: {} } },
    });
    const { sessionId } = await agent.request("session/new", { cwd: "/sandbox/workspace", mcpServers: [] });
    if (mode) await agent.request("session/set_mode", { sessionId, modeId: mode });
    const prompt = async (text) => {
      await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
    };
    return { prompt, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
