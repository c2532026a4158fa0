import type { Message } from "../../conversations/messages.ts";

export interface Turn<Role, Part> {
  role: Role;
  content: Part[];
}

/** In most APIs, tool results are the user's. */
export function userOrAssistant({ role }: Message): "user" | "assistant" {
  return role === "assistant" ? role : "user";
}

/** Joins neighbouring messages of one role, for APIs in which roles must alternate. */
export function joinTurns<Role, Part>(
  messages: readonly Message[],
  roleOf: (message: Message) => Role,
  encode: (message: Message) => Part[],
): Turn<Role, Part>[] {
  const turns: Turn<Role, Part>[] = [];
  for (const message of messages) {
    const role = roleOf(message);
    const last = turns.at(-1);
    if (last?.role === role) last.content.push(...encode(message));
    else turns.push({ role, content: encode(message) });
  }
  return turns;
}
