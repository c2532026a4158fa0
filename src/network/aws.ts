import { stringify } from "node:querystring";
import { PassThrough, pipeline } from "node:stream";
import type { Dispatcher } from "undici";
import type { Settings } from "../settings/settings.ts";

interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** The key in the settings, if there is one. Given none, an AWS client follows its own credential chain. */
function awsCredentials(settings: Settings): AwsCredentials | undefined {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = settings;
  if (!accessKeyId || !secretAccessKey) return undefined;
  return { accessKeyId, secretAccessKey, sessionToken: settings.AWS_SESSION_TOKEN };
}

interface AwsRequest {
  protocol: string;
  hostname: string;
  port?: number;
  method: string;
  path: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

interface RequestHandler {
  handle(request: AwsRequest, options?: { abortSignal?: AbortSignal }): Promise<{ response: object }>;
}

type Timeouts = Pick<Dispatcher.RequestOptions, "headersTimeout" | "bodyTimeout">;

function requestHandler(dispatcher: Dispatcher, timeouts: Timeouts): RequestHandler {
  return {
    async handle({ protocol, hostname, port, method, path, query = {}, headers, body }, { abortSignal } = {}) {
      const search = stringify(query);
      // The S3 client adds `Expect: 100-continue` to a large upload. It is not signed, and undici refuses it.
      const { Expect, expect, ...sent } = headers;
      const response = await dispatcher.request({
        origin: `${protocol}//${hostname}${port ? `:${port}` : ""}`,
        path: search ? `${path}?${search}` : path,
        method,
        headers: sent,
        body,
        signal: abortSignal,
        ...timeouts,
      });
      // Callers expect an ordinary stream. `setEncoding` on undici's own decodes nothing.
      const stream = pipeline(response.body, new PassThrough(), () => {});
      return { response: { statusCode: response.statusCode, headers: response.headers, body: stream } };
    },
  };
}

export interface AwsClientOptions {
  credentials: AwsCredentials | undefined;
  requestHandler: object;
  /** The credential chain makes its clients for STS and SSO with this. */
  clientConfig: { requestHandler: object };
}

/** Spread into any AWS client's options: its calls, and those that fetch its credentials, go through `dispatcher`. */
export function awsClientOptions(
  settings: Settings,
  dispatcher: Dispatcher,
  timeouts: Timeouts = {},
): AwsClientOptions {
  return {
    credentials: awsCredentials(settings),
    requestHandler: requestHandler(dispatcher, timeouts),
    clientConfig: { requestHandler: requestHandler(dispatcher, { headersTimeout: 30_000, bodyTimeout: 30_000 }) },
  };
}
