import { fileURLToPath } from "node:url";
import { findPython } from "../programs/sdks/environments.mjs";
import { cached, createCondaEnvironment, succeeds } from "../support/programs.mjs";

const MCP_CONFORMANCE = "0.1.16";

/**
 * A virtual environment with the Python clients and Schemathesis.
 * @type {() => string | undefined}
 */
export const findPythonClients = () =>
  findPython("python-clients", fileURLToPath(new URL("python/requirements.txt", import.meta.url)));

/**
 * MCP's conformance suite, and the Node.js 22 that it needs.
 * @type {() => string | undefined}
 */
export const findMcpConformance = () =>
  cached(`mcp-conformance-${MCP_CONFORMANCE}`, (folder) => {
    const suite = `@modelcontextprotocol/conformance@${MCP_CONFORMANCE}`;
    return (
      createCondaEnvironment(folder, ["nodejs=22"]) &&
      succeeds("npm", [
        "install",
        "--prefix",
        folder,
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--loglevel=error",
        suite,
      ])
    );
  });
