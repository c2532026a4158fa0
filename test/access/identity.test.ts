import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { canAuthenticate } from "../../src/access/create-access.ts";
import { parseSettings } from "../../src/settings/settings.ts";
import { startIdentityServer } from "../support/identity-server.ts";
import { openAccess } from "./support.ts";

const SERVICE_TOKEN = "a-service-token-for-tests";
const context = (fields) => ({ "x-user-context": Buffer.from(JSON.stringify(fields)).toString("base64") });

let issuer;
beforeAll(async () => {
  issuer = await startIdentityServer();
});
afterAll(() => issuer.close());

describe("a bearer token", () => {
  test("names its caller, with keys found by discovery", async () => {
    const { identify } = openAccess({ OIDC_ISSUER: issuer.env.OIDC_ISSUER });
    const token = issuer.token({ sub: "auth0|1", email: "Ann@Example.com", groups: ["ops"], azp: "cli" });
    const traceparent = `00-${"A".repeat(32)}-${"b".repeat(16)}-01`;
    expect(await identify(token, { traceparent })).toMatchObject({
      subject: "auth0|1",
      email: "ann@example.com",
      groups: ["ops"],
      clientId: "cli",
      token,
      traceparent: traceparent.toLowerCase(),
    });
    expect((await identify(token, { traceparent: "nonsense" })).traceparent).toBeUndefined();
  });

  test("is refused unless its signature, issuer, audience, subject and times hold", async () => {
    const { identify } = openAccess(issuer.env);
    const [header, , signature] = issuer.token({ sub: "ann" }).split(".");
    const claims = issuer.token({ sub: "admin" }).split(".")[1];
    const faults = [
      { iss: "other" },
      { aud: "other" },
      { exp: 1 },
      { exp: undefined },
      { iat: undefined },
      { sub: "" },
    ];
    for (const token of [
      ...faults.map((fault) => issuer.token({ sub: "ann", ...fault })),
      `${header}.${claims}.${signature}`,
      `${Buffer.from('{"alg":"none"}').toString("base64url")}.${claims}.`,
      "not-a-token",
    ]) {
      await expect(identify(token)).rejects.toMatchObject({ status: 401, code: "bearer_invalid" });
    }
  });

  test("stops working when it expires, though it was verified before", async () => {
    const { identify } = openAccess(issuer.env);
    const exp = Math.floor(Date.now() / 1000) + 60;
    const token = issuer.token({ sub: "ann", exp });
    await identify(token);
    vi.useFakeTimers({ toFake: ["Date"], now: exp * 1000 });
    onTestFinished(() => void vi.useRealTimers());
    await expect(identify(token)).rejects.toMatchObject({ status: 401 });
  });

  test("gives no email that the issuer has not verified", async () => {
    const token = issuer.token({ sub: "eve", email: "ann@example.com", email_verified: false });
    expect((await openAccess(issuer.env).identify(token)).email).toBeUndefined();
  });

  test("is not called invalid while the issuer is down", async () => {
    const gone = await startIdentityServer();
    await gone.close();
    await expect(openAccess(gone.env).identify(gone.token({ sub: "ann" }))).rejects.toMatchObject({ status: 503 });
  });
});

test("the service token needs a subject, and is not kept", async () => {
  const { identify } = openAccess({ ...issuer.env, HARNESS_ENGINE_INTERNAL_TOKEN: SERVICE_TOKEN });
  const subject = { "x-harness-engine-subject": "ann" };
  const caller = await identify(SERVICE_TOKEN, subject);
  expect(caller).toMatchObject({ subject: "ann", viaGateway: true });
  expect(JSON.stringify(caller)).not.toContain(SERVICE_TOKEN);
  await expect(identify(SERVICE_TOKEN)).rejects.toThrow("Missing caller subject");
  await expect(identify(SERVICE_TOKEN.toUpperCase(), subject)).rejects.toThrow("Invalid internal service credential");
  expect(await identify(issuer.token({ sub: "bob" }), subject)).toMatchObject({ subject: "bob", viaGateway: false });
});

test("a server needs some way to authenticate callers", () => {
  expect(canAuthenticate(parseSettings({ DEBUG: "true" }))).toBe(false);
  expect(canAuthenticate(parseSettings({ KEYCLOAK_URL: "http://127.0.0.1:1" }))).toBe(true);
});

describe("X-User-Context", () => {
  const claimed = { email: "ann@example.com", name: "Ann", sub: "user-ann", is_admin: true, access_token: "secret" };
  const robot = (sub) => issuer.token({ sub, preferred_username: `service-account-${sub}` });

  test("is not read without the decision service", async () => {
    const caller = await openAccess(issuer.env).identify(issuer.token({ sub: "eve" }), context(claimed));
    expect(caller.profile).toEqual({ sub: "eve", email: null, name: null, groups: [] });
  });

  test("gives display fields, and no ownership, rank or credential", async () => {
    const { identify } = openAccess(issuer.decisionEnv);
    const caller = await identify(issuer.token({ sub: "eve" }), context(claimed));
    expect(caller).toMatchObject({ subject: "eve", email: undefined });
    expect(caller.profile).toEqual({ email: "ann@example.com", name: "Ann", sub: "eve", groups: [], is_admin: false });
    expect((await identify(issuer.token({ sub: "user-admin" }), context(claimed))).profile.is_admin).toBe(true);
    await expect(identify(issuer.token({ sub: "eve" }), context({}))).rejects.toThrow("Malformed X-User-Context");
  });

  test("lets only a service account that the decision service accepts act as a user", async () => {
    const { identify } = openAccess(issuer.decisionEnv);
    issuer.auditors.add("scheduler");
    expect(await identify(robot("scheduler"), context(claimed))).toMatchObject({ subject: "user-ann", kind: "user" });
    await expect(identify(robot("other"), context({ ...claimed, is_admin: false }))).rejects.toMatchObject({
      status: 403,
      code: "CAS_REJECTED",
    });
    await expect(identify(robot("scheduler"), context({ ...claimed, sub: "a#b" }))).rejects.toMatchObject({
      code: "invalid_delegated_subject",
    });
  });
});
