// `npm run test:protocols`. It installs what the tests need, and runs them with no network but a loopback of their own:
// Schemathesis makes up addresses, and the engine must not be able to reach those.
import { spawnSync } from "node:child_process";
import { findMcpConformance, findPythonClients } from "./environment.mjs";

if (!findPythonClients())
  throw new Error("The Python clients could not be installed. They need python3-venv and PyPI.");
if (!findMcpConformance()) throw new Error("MCP's conformance suite could not be installed. It needs micromamba.");

const vitest = ["npx", "vitest", "run", "--config", "test/protocols/vitest.config.ts", ...process.argv.slice(2)];
// A network namespace does not hide the sockets that are files, such as Docker's.
const isolation = ["--dev-bind", "/", "/", "--tmpfs", "/run", "--unshare-net", "--die-with-parent"];
const { status, error } = spawnSync("bwrap", [...isolation, ...vitest], { stdio: "inherit" });
if (error) throw error;
process.exitCode = status ?? 1;
