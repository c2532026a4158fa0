// What every encoder shares.
import { stringifyJson } from "../../common/exact-json.ts";
import type { RunEvent } from "../../domain/events.ts";

/** Turns one event into any number of frames. An encoder serves one response, and may keep state. */
export type Encoder = (event: RunEvent) => string;

/** An event with sequence 0 is not in the log, so its frame has no id to resume from. */
export function frame(sequence: number, name: string, data: object): string {
  return `${sequence ? `id: ${sequence}\n` : ""}event: ${name}\ndata: ${stringifyJson(data)}\n\n`;
}

/** For protocols whose frames have neither a name nor an id. */
export function dataFrame(data: object): string {
  return `data: ${stringifyJson(data)}\n\n`;
}

/** Ends a stream of Chat Completions or of the AI SDK. */
export const DONE = "data: [DONE]\n\n";

export const encodeRunEvent: Encoder = ({ sequence, type, data }) => frame(sequence, type, data);

/** Stands for the text in the frame that `textFrames` is given. */
export const TEXT = "\0";

/** Writes frames that differ only in one text, without serializing the rest again. This is the per-token path. */
export function textFrames(sample: string): (text: string) => string {
  const mark = JSON.stringify(TEXT);
  const at = sample.lastIndexOf(mark);
  const [before, after] = [sample.slice(0, at), sample.slice(at + mark.length)];
  return (text) => before + JSON.stringify(text) + after;
}
