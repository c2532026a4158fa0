// A file's bytes, from a draft or from the engine.

import { api } from "../../api.ts";
import { bytesOf } from "../../ui/base64.ts";

export type FileSource = { data: string } | { id: string; conversation_id: string; agent_id: string };

/** Not SVG, which can hold a script that would run if the picture were opened in a tab of its own. */
export const isPicture = (type: string): boolean => /^image\/(png|jpeg|gif|webp)$/.test(type);

export const isText = (type: string): boolean => /^text\/|^application\/(json|xml|yaml)$/.test(type);

export async function readContents(source: FileSource): Promise<Blob> {
  if ("data" in source) return new Blob([bytesOf(source.data)]);
  return api.conversations.attachment(source.conversation_id, source.id, { agent_id: source.agent_id });
}

/** As bytes of no type, so that the browser never renders them. */
export function download(name: string, contents: BlobPart): void {
  const href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
