// A chat through the typed client, for the tests of messages, steering and branches.
import { createClient } from "../../src/client/index.ts";

export const typed = ({ url, headers }) => createClient({ url, headers });
export const textFile = (name, text) => ({ name, mime_type: "text/plain", data: Buffer.from(text).toString("base64") });
export const answer = (text) => ({ chunks: [text] });
export const GATED = { interrupt_on: { tickets: { close: true } } };

/** A new conversation of `user`'s, with a new agent that has the tools of the server `tickets`. */
export async function newChat(world, fields = {}, user = world.alice) {
  const agent = { harness: { id: "native" }, allowed_tools: { tickets: true }, ...fields };
  const { agent_id } = await world.stack.addAgent(agent);
  const { conversation } = await typed(user).conversations.create({ agent_id, title: "Chat", client_type: "webui" });
  return chatOf(world, conversation, user);
}

export function chatOf(world, { _id: id, agent_id }, user = world.alice) {
  const api = typed(user);
  const target = { agent_id, conversation_id: id };
  const start = (body) => api.runs.start({ ...target, ...(typeof body === "string" ? { message: body } : body) });
  const finished = async (starting) => {
    const { run_id } = await starting;
    return { run_id, ...(await api.runs.wait(run_id)) };
  };
  return {
    id,
    api,
    target,
    start,
    as: (other) => chatOf(world, { _id: id, agent_id }, other),
    /** A whole run, in which the model gives these replies. */
    say(body, ...replies) {
      world.model.script(...replies);
      return finished(start(body));
    },
    decide({ interrupt: { interrupt_id } }, decision, ...replies) {
      world.model.script(...replies);
      return finished(api.runs.resume({ ...target, interrupt_id, resume_data: { type: "tool_approval", decision } }));
    },
    history: (query = {}) => api.conversations.history(id, query),
    turns: async (query = {}) => (await api.conversations.history(id, query)).turns,
    share: (name, permission) =>
      api.conversations.share(id, { users: [{ email: `${name}@example.com`, permission }], teams: [] }),
  };
}
