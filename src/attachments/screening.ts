// Decides which of a message's files the model will get. One that fails a check is dropped, and the turn goes on.

import { z } from "zod";
import { giveWay } from "../common/pace.ts";
import type { Agent } from "../domain/agent.ts";
import type { Attachment, RefusedFile, UserMessage } from "../domain/messages.ts";
import type { ModelChoice, ModelGateway } from "../domain/model.ts";
import { type Screen, screenedInPieces } from "../domain/screen.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import { fileKind, fileLabel, modelAccepts, unreadNote } from "../models/files.ts";
import { describedModel } from "../models/limits/limits.ts";
import { claudeVersion } from "../models/traits.ts";
import type { Settings } from "../settings/settings.ts";
import type { Attachments, Holder, KeptFile } from "./attachments.ts";
import { decodeText, mediaTypeOf } from "./text.ts";

const inputFile = z
  .object({
    mime_type: z.string().max(255),
    data: z
      .string()
      .refine((data) => !/[^\w+/=\s-]/.test(data), "Value error, 'data' must be base64, with no 'data:' prefix")
      .nullish(),
    uri: z.string().max(8192).nullish(),
    name: z.string().max(1024).nullish(),
  })
  .refine(({ data, uri }) => data != null || uri, "Value error, InputFile requires either 'data' (base64) or 'uri'");

export const inputFiles = z.array(inputFile).max(1000).nullish();
export type InputFile = z.output<typeof inputFile>;

export interface DroppedFile {
  attachment: Attachment;
  reason:
    | "too_many_files"
    | "file_too_large"
    | "turn_too_large"
    | "unsupported_by_provider"
    | "not_accepted_by_model"
    | "invalid_text";
  why: string;
}

export interface ScreenedFiles {
  kept: KeptFile[];
  dropped: DroppedFile[];
}

const TEXT_TYPES = [
  "text/plain",
  "text/markdown",
  "text/csv",
  "text/tab-separated-values",
  "text/html",
  "application/json",
  "application/yaml",
];
const XML_TYPES = ["text/xml", "application/xml"];

export function isText({ mimeType }: Attachment): boolean {
  return TEXT_TYPES.includes(mimeType) || XML_TYPES.includes(mimeType);
}

export function unreadWarning(attachment: Attachment, why: string): string {
  return `Attached ${fileLabel(attachment)} wasn't read: ${why} — answering from your text only.`;
}

function megabytes(bytes: number): string {
  return `${Number((bytes / 1024 / 1024).toFixed(1))}MB max`;
}

interface ScreeningParts {
  settings: Settings;
  models: ModelGateway;
  attachments: Attachments;
}

export async function screenFiles(
  files: readonly InputFile[],
  holder: Holder,
  /** Absent for a program, which gets files of any type. */
  model: ModelChoice | undefined,
  { settings, models, attachments }: ScreeningParts,
  screen: Screen = (text) => text,
): Promise<ScreenedFiles> {
  const { MAX_INPUT_FILES: maxFiles, MAX_INPUT_FILE_BYTES: maxEach, MAX_INPUT_TURN_BYTES: maxTotal } = settings;
  const kept: KeptFile[] = [];
  const dropped: DroppedFile[] = [];
  let total = 0;

  function isSupported(model: ModelChoice, attachment: Attachment): boolean {
    if (!isText(attachment)) return models.readsFile(model, attachment);
    return !attachment.uri && (TEXT_TYPES.includes(attachment.mimeType) || claudeVersion(model.id) !== undefined);
  }

  function fault(attachment: Attachment, size: number): [DroppedFile["reason"], string] | undefined {
    if (maxFiles && kept.length >= maxFiles) return ["too_many_files", "too many files were attached this turn"];
    if (maxEach && size > maxEach)
      return ["file_too_large", `it exceeds the per-file size limit (${megabytes(maxEach)})`];
    if (maxTotal && total + size > maxTotal) {
      return ["turn_too_large", `the attachments exceed the per-message size limit (${megabytes(maxTotal)})`];
    }
    if (!model) return undefined;
    if (!isSupported(model, { mimeType: attachment.mimeType })) {
      return ["unsupported_by_provider", `its file type (${attachment.mimeType}) isn't supported for model input`];
    }
    if (!isSupported(model, attachment))
      return ["unsupported_by_provider", "the model's provider can't fetch it from that address"];
    if (modelAccepts(describedModel(settings, model.id), attachment)) return undefined;
    return ["not_accepted_by_model", `this agent's model (${model.id}) doesn't accept ${fileKind(attachment)} input`];
  }

  for (const file of files) {
    // Decoding and hashing them all at once would hold up other runs.
    await giveWay();
    const { mimeType, charset } = mediaTypeOf(file.mime_type, file.name);
    const uri = file.data ? undefined : file.uri || undefined;
    const attachment: Attachment = { name: file.name ? screen(file.name) : undefined, mimeType, uri };
    let bytes = uri ? undefined : Buffer.from(file.data ?? "", "base64");
    const [reason, why] = fault(attachment, bytes?.length ?? 0) ?? [];
    if (reason && why) {
      dropped.push({ attachment, reason, why });
      continue;
    }
    const decoded = bytes && isText(attachment) ? decodeText(bytes, charset) : undefined;
    if (decoded?.fault !== undefined) {
      dropped.push({ attachment, reason: "invalid_text", why: decoded.fault });
      continue;
    }
    total += bytes?.length ?? 0;
    if (decoded) bytes = Buffer.from(await screenedInPieces(decoded.text, screen));
    kept.push({ attachment: { ...attachment, key: bytes && attachments.keyOf(holder, bytes) }, bytes });
  }
  return { kept, dropped };
}

/** Screens the files of a message to `agent`. Rejects if its harness takes no such files, or a PII rule blocks one. */
export type ScreenFiles = (
  files: readonly InputFile[],
  holder: Holder,
  agent: Agent,
  screen: Screen,
) => Promise<ScreenedFiles>;

export function fileScreener(parts: ScreeningParts & { harnesses: Harnesses }): ScreenFiles {
  return (files, holder, { harness, model, program }, screen) => {
    const types = files.map(({ mime_type }) => mime_type);
    parts.harnesses.get(harness.id).requireInput(harness.profile_id, types);
    return screenFiles(files, holder, program ? undefined : model, parts, screen);
  };
}

/** What the model is told of the files that it does not get. */
function refusalNote(refused: readonly RefusedFile[] = []): string {
  return refused.map((file) => unreadNote(file, file.why)).join("");
}

/** The message as the journal keeps it. */
export function withFiles(message: UserMessage, { kept, dropped }: ScreenedFiles): UserMessage {
  const attachments = kept.length > 0 ? kept.map(({ attachment }) => attachment) : undefined;
  if (dropped.length === 0) return { ...message, attachments };
  const refused = dropped.map(({ attachment: { name, mimeType }, why }) => ({ name, mimeType, why }));
  return { ...message, attachments, refused, note: refusalNote(refused) };
}

/** With no limit of its own, a file is bounded by the request that brings it. */
export function maxAttachmentBytes(
  settings: Pick<Settings, "MAX_INPUT_FILE_BYTES" | "HARNESS_ENGINE_MAX_BODY_BYTES">,
): number {
  return settings.MAX_INPUT_FILE_BYTES || settings.HARNESS_ENGINE_MAX_BODY_BYTES;
}
