// What people and the model are told of the calls that had run on a branch which was left.
import type { AlreadyRan } from "./views.ts";

/** The code of the warning that tells a run's client. */
export const ALREADY_RAN = "calls_already_ran";

export function alreadyRanWarning({ calls, total }: AlreadyRan): string {
  const names = [...new Set(calls.map(({ name }) => name))].join(", ");
  const count = total === 1 ? "1 tool call had" : `${total} tool calls had`;
  return `${count} already run on another branch of this conversation (${names}). Nothing was undone or repeated.`;
}

export function alreadyRanNote({ calls, total }: AlreadyRan): string {
  const lines = calls.map((call) => `\n- ${call.name} ${call.arguments} (outcome: ${call.outcome})`);
  const earlier = total > calls.length ? `\n- and ${total - calls.length} earlier calls` : "";
  return (
    "\n\n[From the system: the user has gone back to this point of the conversation. In the part that was left, which " +
    "you cannot see, these tool calls had already run. What they did still stands, so do not repeat one that changes " +
    `something unless the user wants it done again.${lines.join("")}${earlier}]`
  );
}
