// What `--on` says: a version or an agent's file, perhaps on another model or harness.
import type { Client, Variant } from "../../client/index.ts";
import type { Written } from "../../common/written.ts";
import { encodeFiles } from "../../sandboxes/programs/code-files.ts";
import { saveOfFile } from "../agent-changes.ts";
import { UsageError } from "../command.ts";
import { type AgentFile, readAgents } from "../files/agent-files.ts";
import { readAll } from "../files/agent-paths.ts";
import { modelOf } from "../values.ts";

export interface WrittenVariant extends Variant {
  /** The agents in its file or folder, if it names one. */
  files?: AgentFile[];
}

export function readVariant(label: string): WrittenVariant {
  const variant: WrittenVariant = { label: label.slice(-200) };
  let hasBase = false;
  for (const part of label.split(",").map((one) => one.trim())) {
    const [, key, value = part] = /^(\w+)=(.*)$/.exec(part) ?? [];
    if (key === "model") variant.config = { ...variant.config, model: modelOf(value) };
    else if (key === "harness" && value) variant.config = { ...variant.config, harness: { id: value } };
    else if (hasBase) throw new UsageError(`--on ${label} names two versions or files. Give each its own --on.`);
    else {
      hasBase = true;
      if (/^[1-9]\d*$/.test(value) && (key ?? "version") === "version") variant.version = Number(value);
      else if (key || !value)
        throw new UsageError(`--on takes live, version=N, a file, model=PROVIDER/ID or harness=ID, not '${part}'.`);
      else if (value !== "live") variant.files = readAgents(readAll([value]));
    }
  }
  return variant;
}

/** As the engine takes it, with a program's folder uploaded. `source` is the agent in its file. */
export async function variantFor(
  client: Client,
  agentId: string,
  { files, ...variant }: WrittenVariant,
): Promise<{ variant: Variant; source?: Written }> {
  if (!files) return { variant };
  const file = files.find(({ id }) => id === agentId);
  if (!file) {
    const others = files.map(({ id }) => id).join(", ") || "no agent";
    throw new Error(`The cases are for ${agentId}, and --on ${variant.label} defines ${others}.`);
  }
  if (file.code) await client.agents.uploadCode(encodeFiles(file.code));
  return { variant: { ...variant, config: { ...saveOfFile(file), ...variant.config } }, source: file.source };
}
