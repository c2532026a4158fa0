import { LRUCache } from "lru-cache";
import { z } from "zod";
import { EngineError } from "../../common/errors.ts";
import { type Agent, DECISIONS } from "../../domain/agent.ts";
import type { Message, ToolResult } from "../../domain/messages.ts";
import { failure, type Tool } from "../../domain/tool.ts";
import { BUILTIN } from "../../domain/tool-names.ts";
import { type Memories, RevisionConflict, refusalOf } from "../../memory/memories.ts";
import { contentSchema, keySchema, type Memory, type MemoryKind, memoryId, type Shelf } from "../../memory/memory.ts";
import { isSensitive } from "../../memory/screening.ts";
import { type Signature, signatureOf } from "../define.ts";

/** What one agent may read for one caller. */
export interface Recollection {
  memories: Memories;
  policy: NonNullable<Agent["memory"]>;
  shelves: readonly Shelf[];
}

interface Writing extends Recollection {
  shelf: Shelf;
  provenance: Memory["provenance"];
  /** A sensitive memory waits for the user's approval. */
  gated: boolean;
}

const SAVE = "save_memory";
const KIND_HELP = "semantic: a fact. episodic_reference: a summary of a conversation. procedural: how to do something.";

/** Arguments that depend on an agent's kinds. The same kinds give the same objects. */
function byKinds<Value>(build: (kinds: MemoryKind[]) => Signature<Value>): (kinds: MemoryKind[]) => Signature<Value> {
  const built = new LRUCache<string, Signature<Value>>({
    max: 20,
    memoMethod: (names) => build(names.split(",") as MemoryKind[]),
  });
  return (kinds) => built.memo([...new Set(kinds)].join(","));
}

const revision = z.int().min(0);
const kindOf = (kinds: MemoryKind[]): z.ZodType<MemoryKind> =>
  z
    .enum(kinds)
    .default(kinds[0] as MemoryKind)
    .describe(KIND_HELP);

const searchArguments = byKinds(() =>
  signatureOf({
    query: z.string().trim().max(1000).optional().describe("Words to look for. Leave it out for the latest memories."),
    key: z.string().trim().normalize().max(128).optional().describe("Gets the memory with exactly this key instead."),
  }),
);
const saveArguments = byKinds((kinds) =>
  signatureOf({
    key: keySchema.describe("A short name, such as `preferred-language`."),
    content: contentSchema,
    kind: kindOf(kinds),
    expected_revision: revision.optional().describe("The revision that this replaces. Leave it out for a new key."),
  }),
);
const deleteArguments = byKinds((kinds) =>
  signatureOf({
    key: keySchema,
    kind: kindOf(kinds),
    expected_revision: revision.describe("The revision that you read."),
  }),
);

/** As one line of JSON, so that no content can pass for another memory or for a section of the prompt. */
export function show({ scope, kind, memory_key: key, content, revision, updated_at }: Memory): string {
  const updated = updated_at.toISOString().slice(0, 10);
  return JSON.stringify({ key, content, kind, scope, revision, updated }).replaceAll("<", "\\u003c");
}

/** By key, the content that the model last asked to save. */
export function savedIn(history: readonly Message[]): Map<unknown, unknown> {
  const calls = history.flatMap((message) => (message.role === "assistant" && message.calls) || []);
  return new Map(calls.filter(({ name }) => name === SAVE).map(({ args }) => [args.key, args.content]));
}

export async function latest(
  { memories, policy, shelves }: Recollection,
  limit = policy.max_results,
): Promise<Memory[]> {
  const { kinds } = policy;
  const lists = await Promise.all(
    shelves.map(({ namespace_key }) => memories.list({ namespace_key, kind: { $in: kinds } }, limit)),
  );
  return lists
    .flat()
    .sort((one, other) => Number(other.updated_at) - Number(one.updated_at))
    .slice(0, limit);
}

function conflictResult({ code, message, current }: RevisionConflict, { shelves }: Recollection): ToolResult {
  if (!current) return failure(`${code}: ${message}. To create it, leave out expected_revision.`);
  const isReadable = shelves.some((shelf) => shelf.namespace_key === current.namespace_key);
  const advice = `If your change still applies, repeat it with expected_revision ${current.revision}.`;
  return failure(`${code}: ${message}. ${advice}${isReadable ? `\n${show(current)}` : ""}`);
}

function memoryTool<Value>(
  { name, description }: Pick<Tool, "name" | "description">,
  recollection: Recollection,
  { parse, schemas }: Signature<Value>,
  work: (args: Value) => Promise<string>,
): Tool {
  return {
    name,
    description,
    ...schemas,
    origin: { server: BUILTIN, name },
    async run(args) {
      const { data, error } = parse(args);
      if (error) return failure(z.prettifyError(error));
      try {
        return { text: await work(data) };
      } catch (fault) {
        if (fault instanceof RevisionConflict) return conflictResult(fault, recollection);
        if (fault instanceof EngineError) return failure(fault.message);
        throw fault;
      }
    },
  };
}

export function searchTool(recollection: Recollection): Tool {
  const { memories, shelves } = recollection;
  const { kinds, max_results: limit } = recollection.policy;
  const naming = { name: "search_memory", description: "Searches long-term memory by keywords, best matches first." };

  function find(query: string | undefined, key: string | undefined): Promise<Memory[]> {
    if (!key) return query ? memories.search({ shelves, kinds, query, limit }) : latest(recollection);
    const ids = shelves.flatMap((shelf) => kinds.map((kind) => memoryId(shelf, kind, key)));
    return memories.list({ _id: { $in: ids } }, limit);
  }

  const tool = memoryTool(naming, recollection, searchArguments(kinds), async ({ query, key }) => {
    const none =
      query || key ? "No memory matches. Try other words, or none for the latest." : "There are no memories.";
    return (await find(query, key)).map(show).join("\n") || none;
  });
  return { ...tool, repeatable: true, readOnly: true };
}

export function saveTool(writing: Writing): Tool {
  const { memories, policy, shelf, provenance, gated } = writing;
  const naming = {
    name: SAVE,
    description: "Saves a new long-term memory, or replaces the one with that key.",
  };
  const args = saveArguments(policy.kinds);
  // Nobody is asked about what would be refused anyway.
  const needsApproval = ({ key, content }: { key: string; content: string }): boolean =>
    gated && (isSensitive(key) || isSensitive(content)) && !refusalOf(key, content);

  const tool = memoryTool(naming, writing, args, async ({ expected_revision, ...draft }) => {
    const saved = await memories.put(shelf, {
      ...draft,
      // Models that fill in every argument give 0 for a new key.
      expectedRevision: expected_revision || undefined,
      retentionPolicy: policy.retention_policy,
      approval_status: needsApproval(draft) ? "approved" : "not_required",
      provenance,
    });
    const note = saved.content === draft.content ? "" : ` Credentials are not kept, so it reads:\n${show(saved)}`;
    return `Saved '${draft.key}' as revision ${saved.revision}.${note}`;
  });
  return {
    ...tool,
    gate(given) {
      const { data } = args.parse(given);
      return data && needsApproval(data) ? DECISIONS : undefined;
    },
  };
}

export function deleteTool(writing: Writing): Tool {
  const naming = {
    name: "delete_memory",
    description: "Deletes a long-term memory that is wrong or no longer wanted.",
  };
  return memoryTool(
    naming,
    writing,
    deleteArguments(writing.policy.kinds),
    async ({ key, kind, expected_revision }) => {
      const deleted = await writing.memories.delete(memoryId(writing.shelf, kind, key), expected_revision);
      return deleted ? `Deleted '${key}'.` : `There is no ${kind} memory '${key}' in the ${writing.shelf.scope} scope.`;
    },
  );
}
