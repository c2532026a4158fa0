import type { IncomingHttpHeaders } from "node:http";
import type { Dispatcher } from "undici";
import { EngineError } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import type { Caller } from "../../domain/caller.ts";
import { agentOfAccount } from "../../domain/service-accounts.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Identity } from "../access.ts";
import type { Accounts } from "../accounts/accounts.ts";
import type { Cookies } from "../accounts/cookies.ts";
import type { Authority } from "../authorizers/authorizer.ts";
import { invalidBearer, notSignedIn } from "../refusals.ts";
import { isSameSecret } from "../same-secret.ts";
import { createBearerVerifier } from "./bearers.ts";
import { issuerOf } from "./issuer.ts";

const TRACEPARENT = /^00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]$/;
const SUBJECT_HEADER = "x-harness-engine-subject";

export interface IdentityParts {
  settings: Settings;
  dispatcher: Dispatcher;
  log: Log;
  accounts: Accounts;
  cookies: Cookies;
  authority: Authority | undefined;
}

function gatewayCaller(headers: IncomingHttpHeaders): Caller {
  const subject = headers[SUBJECT_HEADER]?.toString().trim();
  if (!subject) throw new EngineError(401, "Missing caller subject");
  return { subject, kind: "user", viaGateway: true, vouchedAt: Date.now(), groups: [], profile: { sub: subject } };
}

export function createIdentity(parts: IdentityParts): Identity {
  const { settings, dispatcher, log, accounts, cookies, authority } = parts;
  const issuer = issuerOf(settings);
  const verifyBearer = issuer && createBearerVerifier(issuer, settings, dispatcher, log);
  const serviceToken = settings.HARNESS_ENGINE_INTERNAL_TOKEN;

  async function authenticate(method: string, headers: IncomingHttpHeaders): Promise<Caller> {
    const token = /^Bearer +(.+)/i.exec(headers.authorization ?? "")?.[1];
    if (token && serviceToken && isSameSecret(serviceToken, token)) return gatewayCaller(headers);
    if (token?.includes(".") && verifyBearer) {
      const caller = await verifyBearer(token);
      if (await accounts.removals.includes(caller)) throw invalidBearer();
      return caller;
    }
    if (SUBJECT_HEADER in headers) throw new EngineError(401, "Invalid internal service credential");
    if (token) {
      const caller = await accounts.callerOf("api_key", token);
      if (!caller) throw invalidBearer();
      return caller;
    }
    const session = cookies.read(headers, "session");
    const caller = session && (await accounts.callerOf("session", session));
    if (!caller) throw notSignedIn(settings.DA_REQUIRE_BEARER);
    cookies.requireOwnSite(method, headers);
    return caller;
  }

  return {
    async identify({ method, headers }) {
      const trace = headers.traceparent?.toString().toLowerCase();
      const caller = { ...(await authenticate(method, headers)), traceparent: trace?.match(TRACEPARENT)?.[0] };
      const described = authority ? await authority.describe(caller, headers) : caller;
      if (agentOfAccount(described.subject)) throw invalidBearer("Nobody can sign in as an agent's own account");
      return described;
    },
  };
}
