// The files of a message that is not sent yet. They are read as they are attached, so that the draft can keep them.

import { useMutation } from "@tanstack/react-query";
import { base64Of } from "../../ui/base64.ts";
import { useDraft } from "../../ui/use-draft.ts";

/** Well above what the engine passes to a model. Past it, the browser would stall on a request that is then refused. */
const MOST_BYTES = 45 * 2 ** 20;
/** A tab's storage holds about 5 million characters, for all its drafts. */
const MOST_STORED_BYTES = 3 * 2 ** 20;

/** Browsers give these no type, or one that models do not take, though they are plain text. */
const TEXT_FILE = /\.(txt|md|log|jsonl?|ya?ml|toml|ini|conf|tf|sh|py|[jt]sx?|go|rs|java|sql|diff|patch)$/i;

interface DraftFile {
  /** Tells files of one name apart. */
  key: number;
  name: string;
  mime_type: string;
  size: number;
  /** In base64. Missing after a reload if the file was too large to store. */
  data?: string;
}

export interface DraftFiles {
  list: DraftFile[];
  attach(files: File[]): void;
  remove(files: DraftFile[]): void;
  isReading: boolean;
  error: Error | null;
}

async function read(file: File): Promise<DraftFile> {
  const { name, type, size } = file;
  const mime_type = TEXT_FILE.test(name) ? "text/plain" : type || "application/octet-stream";
  return { key: Math.random(), name, mime_type, size, data: await base64Of(file) };
}

function storable(files: DraftFile[]): DraftFile[] {
  let room = MOST_STORED_BYTES;
  return files.map((file) => {
    if (file.size > room) return { ...file, data: undefined };
    room -= file.size;
    return file;
  });
}

export function useDraftFiles(draftKey: string): DraftFiles {
  // Apart from the text, which is stored anew at every key press.
  const draft = useDraft<DraftFile[]>(`files ${draftKey}`, [], storable);
  const reading = useMutation({
    async mutationFn(files: File[]) {
      const isReplaced = ({ name, data }: DraftFile): boolean =>
        data === undefined && files.some((file) => file.name === name);
      const all = [...draft.value.filter((file) => !isReplaced(file)), ...files];
      if (all.reduce((total, { size }) => total + size, 0) > MOST_BYTES) {
        throw new Error(`The files of one message may have ${MOST_BYTES / 2 ** 20} MB together.`);
      }
      const added = await Promise.all(files.map(read));
      draft.set((before) => [...before.filter((file) => !isReplaced(file)), ...added]);
    },
  });
  return {
    list: draft.value,
    attach: reading.mutate,
    remove(files) {
      reading.reset();
      draft.set((before) => before.filter((file) => !files.includes(file)));
    },
    isReading: reading.isPending,
    error: reading.error,
  };
}
