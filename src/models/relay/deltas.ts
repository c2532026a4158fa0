import { objectOf, objectsOf } from "../../common/json-values.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { DeltaSink } from "../../domain/model.ts";

/** Passes on the text or the reasoning that an event of any of the three APIs adds to a reply. */
export function hearDelta({ type, delta, choices }: JsonObject, sink: DeltaSink): void {
  const added = objectOf(choices ? objectsOf(choices)[0]?.delta : delta);
  const text = type === "response.output_text.delta" ? delta : (added.text ?? added.content);
  const isReasoning = type === "response.reasoning_summary_text.delta" || type === "response.reasoning_text.delta";
  const reasoning = isReasoning ? delta : (added.thinking ?? added.reasoning_content);
  if (typeof reasoning === "string" && reasoning) sink.reasoning(reasoning);
  if (typeof text === "string" && text) sink.text(text);
}
