// Every conversation reaches a provider with the same key. So the id of something that is kept there, such as a
// response, a file or a container, may be used only by the conversation that made it.
import { isJsonObject } from "../../common/exact-json.ts";
import { digest } from "../../common/hash.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Api, Item, Reply } from "./api.ts";
import { Unserved } from "./failures.ts";
import type { RelayHost } from "./host.ts";

const ID_FIELDS = new Set([
  "previous_response_id",
  "approval_request_id",
  "conversation",
  "container",
  "container_id",
  "file_id",
  "file_ids",
  "vector_store_ids",
  "skill_id",
]);
/** Objects whose `id` names something that is kept. */
const ID_HOLDERS = new Set(["conversation", "container", "prompt", "audio"]);
/** What a program, a model or a tool's server writes freely. A `file_id` in there is not the provider's. */
const FREE_FORM = new Set([
  "parameters",
  "input_schema",
  "input_examples",
  "output_schema",
  "schema",
  "metadata",
  "client_metadata",
  "arguments",
  "action",
  "operation",
  "headers",
  "attributes",
]);

type Found = (id: string, field: string) => void;

function findIds(value: unknown, found: Found): void {
  if (Array.isArray(value)) {
    for (const part of value) findIds(part, found);
    return;
  }
  if (!isJsonObject(value) || value.type === "mcp_list_tools") return;
  // Anthropic's own skills are open to all.
  if (value.type === "anthropic" && value.skill_id) return;
  for (const field in value) {
    const part = value[field];
    if (ID_FIELDS.has(field)) for (const id of [part].flat()) if (typeof id === "string") found(id, field);
    if (typeof part !== "object" || part === null || FREE_FORM.has(field)) continue;
    if (field === "input" && !Array.isArray(part) && String(value.type).endsWith("tool_use")) continue;
    if (ID_HOLDERS.has(field) && "id" in part && typeof part.id === "string") found(part.id, field);
    findIds(part, found);
  }
}

/** Whether the provider has to look this item up by its id. */
export function isReference({ type, role, encrypted_content }: Item): boolean {
  return type === "item_reference" || (type == null && !role) || (type === "reasoning" && !encrypted_content);
}

const keyOf = (id: string): string => `made:${digest([id], "base64url").slice(0, 22)}`;

export function refuseOthersIds(host: RelayHost, body: JsonObject, history: Item[]): void {
  const demandOwn: Found = (id, field) => {
    if (host.recall(keyOf(id))) return;
    throw new Unserved(
      `\`${field}\` names '${id.slice(0, 100)}', which this conversation did not make. The provider's key is ` +
        "shared, so a program may use only what its own conversation has stored there.",
    );
  };
  findIds(body, demandOwn);
  for (const item of history) {
    if (typeof item.id === "string" && isReference(item)) demandOwn(item.id, String(item.type ?? "item_reference"));
  }
}

export async function rememberIds(host: RelayHost, api: Api, reply: Reply, request: JsonObject): Promise<void> {
  const { envelope, items } = reply;
  const made = new Set<unknown>();
  findIds([{ container: envelope.container }, items], (id) => made.add(id));
  if (api.name === "responses") {
    const isStored = request.store !== false;
    if (isStored) made.add(envelope.id);
    for (const item of items) {
      if (isStored || isReference(item) || item.type === "mcp_approval_request") made.add(item.id);
    }
  }
  const keys = [...made].flatMap((id) => (typeof id === "string" ? keyOf(id) : []));
  await Promise.all(keys.filter((key) => !host.recall(key)).map((key) => host.remember(key, 1)));
}
