// With `previous_response_id`, the history is the provider's. It has the calls as the model made them, under the id of
// the model's last reply, while the program knows only the first id and the calls that it was given.
import { stringifyJson } from "../../../common/exact-json.ts";
import type { JsonObject, ToolCall } from "../../../domain/messages.ts";
import type { Item, RefusedCall } from "../api.ts";
import type { RelayHost } from "../host.ts";
import { developerNote, resultsOf } from "./calls.ts";

export interface Sequel {
  /** That of the model's last reply. */
  id: unknown;
  refused: RefusedCall[];
  edited: ToolCall[];
}

const keyOf = (responseId: unknown): string => `sequel:${responseId}`;

export async function rememberSequel(host: RelayHost, givenId: unknown, sequel: Sequel): Promise<void> {
  const differs = sequel.id !== givenId || sequel.refused.length > 0 || sequel.edited.length > 0;
  if (differs && !host.recall(keyOf(givenId))) await host.remember(keyOf(givenId), sequel);
}

const editNote = ({ id, name, args }: ToolCall): Item =>
  developerNote(`Before the call ${id} to ${name} ran, a person changed its arguments to ${stringifyJson(args)}`);

export function withSequel(host: RelayHost, body: JsonObject, history: Item[]): JsonObject {
  const sequel = body.previous_response_id ? (host.recall(keyOf(body.previous_response_id)) as Sequel) : undefined;
  if (!sequel) return body;
  const { id, refused, edited } = sequel;
  const input = [...resultsOf(refused), ...history, ...edited.map(editNote)];
  return { ...body, previous_response_id: id, input };
}
