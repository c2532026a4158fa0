// Where the bytes of attached files and of workspaces are kept. A key never changes its content, so writing one twice
// is harmless.
import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { lazy } from "../common/lazy.ts";
import { missingPackage } from "../common/optional-package.ts";
import { awsClientOptions } from "../network/aws.ts";
import { createDispatcher } from "../network/outbound.ts";
import { type Settings, SettingsError } from "../settings/settings.ts";
import { Pieces } from "./pieces.ts";
import type { Store } from "./store.ts";

export interface Backend {
  put(key: string, bytes: Buffer): Promise<void>;
  /** Resolves to undefined if there is no such file. */
  get(key: string): Promise<Buffer | undefined>;
  delete(key: string): Promise<void>;
}

function localBackend(root: string): Backend {
  return {
    async put(key, bytes) {
      const path = join(root, key);
      const partial = `${path}.${randomUUID()}`;
      await mkdir(dirname(path), { recursive: true });
      await writeFile(partial, bytes, { flush: true, mode: 0o600 });
      await rename(partial, path);
    },
    get: (key) =>
      readFile(join(root, key)).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "ENOENT") throw error;
        return undefined;
      }),
    delete: (key) => rm(join(root, key), { force: true }),
  };
}

export function s3Backend(settings: Settings): Backend {
  const { ATTACHMENT_S3_BUCKET: Bucket, ATTACHMENT_S3_ENDPOINT_URL: endpoint } = settings;
  const fault = Bucket ? missingPackage("@aws-sdk/client-s3") : "s3 needs ATTACHMENT_S3_BUCKET";
  if (fault) throw new SettingsError(`ATTACHMENT_BACKEND: ${fault}`);
  const connect = lazy(async () => {
    const { S3 } = await import("@aws-sdk/client-s3");
    return new S3({
      region: settings.ATTACHMENT_S3_REGION,
      endpoint,
      forcePathStyle: endpoint !== undefined,
      ...awsClientOptions(settings, createDispatcher(settings, { headersTimeout: 60_000, bodyTimeout: 60_000 })),
    });
  });
  return {
    put: async (Key, Body) => void (await (await connect()).putObject({ Bucket, Key, Body })),
    async get(Key) {
      try {
        const { Body } = await (await connect()).getObject({ Bucket, Key });
        return Body && Buffer.from(await Body.transformToByteArray());
      } catch (error) {
        if ((error as Error).name !== "NoSuchKey") throw error;
        return undefined;
      }
    },
    delete: async (Key) => void (await (await connect()).deleteObject({ Bucket, Key })),
  };
}

export function piecesBackend(store: Store, collection: string): Backend {
  const pieces = new Pieces(store, collection);
  return {
    put: (key, bytes) => pieces.write(key, bytes),
    get: (key) => pieces.read(key),
    delete: (key) => pieces.delete(key),
  };
}

export function attachmentBackend(settings: Settings, store: Store): Backend {
  if (settings.ATTACHMENT_BACKEND === "s3") return s3Backend(settings);
  const local = localBackend(settings.ATTACHMENT_LOCAL_PATH);
  if (settings.ATTACHMENT_BACKEND === "local") return local;
  const pieces = piecesBackend(store, "harness_attachment_pieces");
  // With no backend set, Dynamic Agents used the local folder, and its conversations carry on here.
  return { ...pieces, get: async (key) => (await pieces.get(key)) ?? local.get(key) };
}
