import { digest } from "../common/hash.ts";

/** The id of an agent that is given none. */
export function agentIdFor(name: unknown): string {
  // Validation refuses the name, and says why.
  if (typeof name !== "string" || !name.trim()) return `agent-${digest([name])}`;
  const words = name
    .slice(0, 120)
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return `agent-${words?.join("-") ?? digest([name]).slice(0, 12)}`;
}
