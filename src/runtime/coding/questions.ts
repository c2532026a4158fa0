// A program's questions to its user, which the protocol calls elicitations, as the engine's forms.
import type { CreateElicitationRequest, CreateElicitationResponse } from "@agentclientprotocol/sdk";
import { stringifyJson } from "../../common/exact-json.ts";
import { FORM_TOOL } from "../../domain/interrupt.ts";
import { parseArguments } from "../../models/reply-builder.ts";
import { elicitedForm } from "../../tools/builtin/elicited-form.ts";
import { requestUserInput } from "../../tools/builtin/form.ts";
import type { HostedProcess } from "../programs/process.ts";

export async function askUser(
  process: HostedProcess,
  request: CreateElicitationRequest,
  signal: AbortSignal,
): Promise<CreateElicitationResponse> {
  const args = elicitedForm(request);
  const { result } = await process.call({
    identity: stringifyJson([FORM_TOOL, args]),
    description: "a form",
    signal,
    prepare: async () => ({ name: FORM_TOOL, args }),
    toolFor: async () => requestUserInput,
  });
  // The result of a form that was dismissed, or left empty, is a sentence.
  const content = parseArguments(result.text);
  return content ? ({ action: "accept", content } as CreateElicitationResponse) : { action: "decline" };
}
