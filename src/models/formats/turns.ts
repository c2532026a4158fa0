import type { Message } from "../../conversations/messages.ts";

export interface Turn<Part> {
  role: "user" | "assistant";
  content: Part[];
}

/** For APIs in which user and assistant strictly alternate, and tool results are the user's. */
export function alternatingTurns<Part>(
  messages: readonly Message[],
  encode: (message: Message) => Part[],
): Turn<Part>[] {
  const turns: Turn<Part>[] = [];
  for (const message of messages) {
    const role = message.role === "assistant" ? "assistant" : "user";
    const last = turns.at(-1);
    if (last?.role === role) last.content.push(...encode(message));
    else turns.push({ role, content: encode(message) });
  }
  return turns;
}
