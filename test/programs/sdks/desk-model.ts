// The model behind the refund desk. It knows each of the desk's agents by the first word of its prompt.
import { vi } from "vitest";
import type { ScriptedReply, SeenRequest } from "../../support/model-server.ts";

export const ANSWER = ["Two orders ", "are refunded."];

/** The tools through which SDKs take a typed answer, where they do not ask for a JSON schema. */
const TYPED_ANSWER = /^(Verdict|final_result|strands_structured_output)$/;
/** With the arguments that each SDK's way of handing off takes. */
const HAND_OFFS = {
  transfer_to_refunds: {},
  handoff_to_agent: { agent_name: "refunds", message: "Refund these." },
  strands_structured_output: { agentId: "refunds", message: "Refund these." },
};

const roleOf = ({ system }: SeenRequest): string => /^\w+/.exec(system)?.[0] ?? "";
const callsIn = ({ messages }: SeenRequest) => messages.flatMap(({ calls = [] }) => calls);
const hasHandedOff = (request: SeenRequest): boolean =>
  roleOf(request) === "Route" && request.messages.at(-1).role === "tool";

/** The agent that refunds makes the calls of each of `steps` in turn, and then answers. */
export function deskModel(stack, steps: NonNullable<ScriptedReply["calls"]>[]) {
  const { model } = stack;
  const requestsOf = (role) => model.requests.filter((request) => roleOf(request) === role && !hasHandedOff(request));
  const timesPrinted = async () => (await stack.journalText()).split(JSON.stringify(ANSWER[0])).length;

  const roles: Record<string, (request: SeenRequest) => ScriptedReply | Promise<ScriptedReply>> = {
    Screen({ messages, tools }) {
      const args = { is_abuse: messages.at(-1).text.includes("abuse") };
      const name = tools.find((tool) => TYPED_ANSWER.test(tool));
      return name ? { calls: [{ name, args }] } : { chunks: [JSON.stringify(args)] };
    },

    // Neither is answered before both have been asked, so the branches really do run side by side.
    async Check({ system }) {
      await stack.until(() => requestsOf("Check").length % 2 === 0);
      return { chunks: [system.includes("order") ? "It was delivered." : "It is in time."] };
    },

    Route(request) {
      // Strands in Python lets an agent have the last word after it has handed off.
      if (hasHandedOff(request)) return { chunks: ["Handed over."] };
      const name = request.tools.find((tool) => tool in HAND_OFFS);
      return { calls: [{ name, args: HAND_OFFS[name] }] };
    },

    async Refund(request) {
      if (!request.system.includes("It is in time. It was delivered.")) throw new Error("the findings are missing");
      const wasMade = ({ name, args }) =>
        callsIn(request).some((made) => made.name === name && made.args.order === args.order);
      const calls = steps.find((step) => !step.every(wasMade));
      if (calls) return { calls };

      // The rest of the answer waits until the program has printed its start, so it really does stream.
      const before = await timesPrinted();
      const release = vi.waitUntil(async () => (await timesPrinted()) > before, { timeout: 30_000, interval: 300 });
      const name = request.tools.find((tool) => TYPED_ANSWER.test(tool));
      return { chunks: ANSWER, holdAfter: 1, release, calls: name ? [{ name, args: { message: "Done." } }] : [] };
    },
  };
  model.reply = (request) => roles[roleOf(request)](request);

  return {
    asked: () => Object.fromEntries(Object.keys(roles).map((role) => [role, requestsOf(role).length])),
    /** In the history that the model last had. */
    rejectionsSeen: () =>
      requestsOf("Refund")
        .at(-1)
        .messages.filter(({ role, text }) => role === "tool" && text.includes("User rejected")).length,
  };
}
