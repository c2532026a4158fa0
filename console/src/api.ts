// The engine's client, and the cache of what it answered.

import type { apiKeySchema, newApiKeySchema } from "@engine/api/auth/api-keys.ts";
import type { signInOptionsSchema } from "@engine/api/auth/sign-in.ts";
import type { middlewareListSchema } from "@engine/api/catalog/middleware.ts";
import type { builtinToolsSchema } from "@engine/api/catalog/tools.ts";
import type { memoryPageSchema } from "@engine/api/memories/routes.ts";
import { isOutage } from "@engine/client/errors.ts";
import { ApiError, createClient } from "@engine/client/index.ts";
import type { fileListSchema, storedFileSchema } from "@engine/compat/caipe/routes/files.ts";
import type { suggestionSchema } from "@engine/compat/caipe/routes/suggest.ts";
import type { meSchema } from "@engine/services/accounts/sign-ins.ts";
import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import type { z } from "zod";

export type * from "@engine/client/index.ts";
export { ApiError };

// Answers that the client has no method for. The schemas are imported as types, so Zod stays out of the bundle.
export type Me = z.output<typeof meSchema>;
export type ApiKey = z.output<typeof apiKeySchema>;
export type NewApiKey = z.output<typeof newApiKeySchema>;
export type SignInOptions = z.output<typeof signInOptionsSchema>;
export type MemoryPage = z.output<typeof memoryPageSchema>;
export type BuiltinToolList = z.output<typeof builtinToolsSchema>;
export type BuiltinTool = BuiltinToolList["tools"][number];
export type MiddlewareList = z.output<typeof middlewareListSchema>;
export type MiddlewareKind = MiddlewareList["middleware"][number];
export type StoredFile = z.output<typeof storedFileSchema>;
export type FileListing = z.output<typeof fileListSchema>;
export type SuggestedText = z.output<typeof suggestionSchema>;

export const api = createClient();

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ApiError && statuses.includes(error.status);

export const hasCode = (error: unknown, code: string): error is ApiError =>
  error instanceof ApiError && error.code === code;

/** Has every list and item of these kinds read again. */
export async function refresh(...kinds: string[]): Promise<void> {
  await Promise.all(kinds.map((kind) => cache.invalidateQueries({ queryKey: [kind] })));
}

function noticeSignOut(error: unknown): void {
  if (hasStatus(error, 401)) void refresh("me");
}

export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  // The engine may be on this very machine, so a browser that thinks it is offline should still try.
  defaultOptions: {
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures === 0 && isOutage(error),
    },
    mutations: { networkMode: "always" },
  },
});
