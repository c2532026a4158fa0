import type { Message } from "../../domain/messages.ts";

export interface RoleGroup<Role, Part> {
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
): RoleGroup<Role, Part>[] {
  const turns: RoleGroup<Role, Part>[] = [];
  for (const message of messages) {
    const role = roleOf(message);
    const last = turns.at(-1);
    if (last?.role === role) last.content.push(...encode(message));
    else turns.push({ role, content: encode(message) });
  }
  return turns;
}

/** For APIs with one text to a message. Chat templates such as Gemma's and Mistral's refuse two in a row of one role. */
export function alternating(messages: readonly Message[]): Message[] {
  const joined: Message[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (message.role === "tool" || last?.role !== message.role) {
      joined.push(message);
      continue;
    }
    const text = [last.text, message.text].filter(Boolean).join("\n\n");
    const files = [last, message].flatMap((each) => (each.role === "user" && each.attachments) || []);
    joined[joined.length - 1] = { ...message, text, ...(files.length > 0 && { attachments: files }) };
  }
  return joined;
}

/** For APIs whose tool results hold only text. A result's files follow in a message of the user's. */
export function withFilesAfterResults(messages: readonly Message[]): Message[] {
  const moved: Message[] = [];
  let waiting: Message[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "tool" && message.attachments) {
      const { attachments, ...result } = message;
      moved.push(result);
      waiting.push({ role: "user", text: `[These files are part of the result of ${message.name}.]`, attachments });
    } else moved.push(message);
    if (waiting.length === 0 || messages[index + 1]?.role === "tool") continue;
    moved.push(...waiting);
    waiting = [];
  }
  return moved;
}

/** For models that refuse a message of the user's straight after a tool's result, as follows a turn that failed. */
export function withReplyAfterResults(messages: readonly Message[]): Message[] {
  return messages.flatMap((message, index): Message[] =>
    message.role === "user" && messages[index - 1]?.role === "tool"
      ? [{ role: "assistant", text: "I have the results." }, message]
      : [message],
  );
}

/**
 * The turns to mark for Claude's cache: the end of this request, and the end of the one before. Claude looks only 20
 * blocks back from a mark, and a step with ten calls adds more than that.
 */
export function turnsToCache<Turn>(turns: readonly Turn[]): Turn[] {
  return [turns.at(-3), turns.at(-1)].filter((turn) => turn !== undefined);
}
