// The engine's store in OpenFGA, through the SDK. Needs OpenFGA 1.10, for writes that may be repeated.
import { readFile } from "node:fs/promises";
import {
  type ClientBatchCheckItem,
  type ClientWriteRequest,
  ClientWriteRequestOnDuplicateWrites,
  ClientWriteRequestOnMissingDeletes,
  ConsistencyPreference,
  CredentialsMethod,
  ErrorCode,
  FgaApiError,
  FgaApiValidationError,
  OpenFgaClient,
} from "@openfga/sdk";
import { transformer } from "@openfga/syntax-transformer";
import { chunksOf } from "../../common/chunks.ts";
import { packagePath } from "../../common/package-path.ts";
import { createNodeAgent } from "../../network/node-agent.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Tuple } from "./tuples.ts";

const MODEL_FILE = packagePath("openfga/model.fga");
const MAX_TUPLES_PER_WRITE = 100;
const MAX_WRITE_ATTEMPTS = 5;
const MAX_CHECKS_PER_BATCH = 50;
/** OpenFGA refuses a request past 600 kB, and a tuple of ours takes under 500 bytes. */
const MAX_TUPLES_PER_BATCH = 1200;
/** Two fill OpenFGA's 30 database connections. More only queue there, and it gives a request three seconds. */
const MAX_PARALLEL_BATCHES = 2;
// OpenFGA's cache would let a revoked grant work a while longer.
const FRESH = { consistency: ConsistencyPreference.HigherConsistency };
const REPEATABLE = {
  conflict: {
    onDuplicateWrites: ClientWriteRequestOnDuplicateWrites.Ignore,
    onMissingDeletes: ClientWriteRequestOnMissingDeletes.Ignore,
  },
};

export interface Connection {
  storeId: string;
  check(checks: ClientBatchCheckItem[]): Promise<boolean[]>;
  read(filter: { user?: string; object: string }): Promise<Tuple[]>;
  /** Not atomic past 100 tuples, so it revokes first. */
  change(revoke: Tuple[], grant: Tuple[]): Promise<void>;
  /** Whether an error says that OpenFGA has lost what this connection set up in it. */
  isForgotten(error: unknown): boolean;
}

/** Names are not unique, so replicas that each create the store at once agree on the oldest. */
async function findStore(client: OpenFgaClient, name: string): Promise<string | undefined> {
  const { stores } = await client.listStores({ name, pageSize: 100 });
  return stores
    .filter((store) => store.name === name)
    .map((store) => store.id)
    .sort()[0];
}

/** On a database, OpenFGA aborts the later of two writes of one tuple at once, even if told to ignore duplicates. */
async function write(client: OpenFgaClient, change: ClientWriteRequest, attempt = 1): Promise<void> {
  try {
    await client.write(change, REPEATABLE);
  } catch (error) {
    if (!(error instanceof FgaApiError && error.statusCode === 409) || attempt === MAX_WRITE_ATTEMPTS) throw error;
    await write(client, change, attempt + 1);
  }
}

function batchSizeFor(checks: ClientBatchCheckItem[]): number {
  const largest = checks.reduce((most, check) => Math.max(most, check.contextualTuples?.tuple_keys.length ?? 0), 0);
  return Math.min(MAX_CHECKS_PER_BATCH, Math.floor(MAX_TUPLES_PER_BATCH / (1 + largest)));
}

export async function connect(apiUrl: string, settings: Settings): Promise<Connection> {
  const { HARNESS_ENGINE_OPENFGA_STORE: storeName, HARNESS_ENGINE_OPENFGA_TOKEN: token } = settings;
  const agent = createNodeAgent(settings, apiUrl);
  const client = new OpenFgaClient({
    apiUrl,
    credentials: token ? { method: CredentialsMethod.ApiToken, config: { token } } : undefined,
    // The SDK's HTTP client would read the proxy variables by rules of its own.
    baseOptions: { timeout: 5000, proxy: false, httpAgent: agent, httpsAgent: agent },
    retryParams: { maxRetry: 1, minWaitInMs: 50 },
  });
  let storeId = await findStore(client, storeName);
  if (!storeId) {
    const created = await client.createStore({ name: storeName });
    storeId = (await findStore(client, storeName)) ?? created.id;
  }
  client.storeId = storeId;
  // Each replica decides by the model that it shipped with, whatever another release has written since.
  const model = transformer.transformDSLToJSONObject(await readFile(MODEL_FILE, "utf8"));
  client.authorizationModelId = (await client.writeAuthorizationModel(model)).authorization_model_id;

  return {
    storeId,
    async check(checks) {
      const numbered = checks.map((check, at) => ({ ...check, correlationId: String(at) }));
      const batching = { maxBatchSize: batchSizeFor(checks), maxParallelRequests: MAX_PARALLEL_BATCHES };
      const { result } = await client.batchCheck({ checks: numbered }, { ...FRESH, ...batching });
      const failed = result.find(({ error }) => error);
      if (failed) throw new Error(`A check failed: ${failed.error?.message}`);
      const allowed = new Set(result.filter((answer) => answer.allowed).map((answer) => answer.correlationId));
      return numbered.map(({ correlationId }) => allowed.has(correlationId));
    },
    async read(filter) {
      const found: Tuple[] = [];
      let continuationToken: string | undefined;
      do {
        const page = await client.read(filter, { ...FRESH, pageSize: 100, continuationToken });
        found.push(...page.tuples.map(({ key: { user, relation, object } }) => ({ user, relation, object })));
        continuationToken = page.continuation_token;
      } while (continuationToken);
      return found;
    },
    async change(revoke, grant) {
      for (const deletes of chunksOf(revoke, MAX_TUPLES_PER_WRITE)) await write(client, { deletes });
      for (const writes of chunksOf(grant, MAX_TUPLES_PER_WRITE)) await write(client, { writes });
    },
    isForgotten: (error) =>
      error instanceof FgaApiValidationError && error.apiErrorCode === ErrorCode.AuthorizationModelNotFound,
  };
}
