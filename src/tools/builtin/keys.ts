// The console imports this file, so it imports nothing.

/** The keys that a tool may be stored under. The first that is there counts. */
const KEYS: Record<string, string[]> = {
  wait: ["wait", "sleep"],
  self_identity: ["agent_info", "self_identity"],
};

export const keysOf = (id: string): string[] => KEYS[id] ?? [id];

/** Where an agent's `builtin_tools` holds the settings of the tool `id`, if it does. */
export function storedKey(stored: Record<string, unknown>, id: string): string | undefined {
  return keysOf(id).find((candidate) => stored[candidate] != null);
}
