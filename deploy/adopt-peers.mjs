// Rewrites package.json for the image, so that `npm prune` keeps the optional peers, at their locked versions, and
// drops the development tools.
import { readFileSync, writeFileSync } from "node:fs";

const { name, dependencies, peerDependencies: peers } = JSON.parse(readFileSync("package.json", "utf8"));

const { WITH_CLAUDE_SDK: withClaude } = process.env;
if (withClaude === "false") delete peers["@anthropic-ai/claude-agent-sdk"];
else if (withClaude !== "true") throw new Error(`WITH_CLAUDE_SDK must be true or false, not "${withClaude}".`);

writeFileSync("package.json", JSON.stringify({ name, dependencies: { ...dependencies, ...peers } }));
