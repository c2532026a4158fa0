import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { privateAuthority } from "../support/tls.ts";
import { ALICE, BOB, ECHO, listen, serve, setUp } from "./support.ts";

const originOf = ({ url }) => new URL(url).origin;
const header = (name, source) => ({ target: "header", name, ...source });

async function headersSent(mcp, set, tool) {
  await set.call(tool);
  return mcp.calls.at(-1).headers;
}

/** CAIPE's credential service and the identity provider's token endpoint. Only Alice has connected her accounts. */
async function startCredentialService() {
  const service = { asked: [], isDown: false };
  const url = await listen(({ url: path, headers }, body, response) => {
    service.asked.push({ path, headers, body });
    if (service.isDown) return void response.writeHead(503).end();
    if (path === "/token") return { access_token: "token-of-the-service", expires_in: 300 };
    if (headers.authorization !== `Bearer ${ALICE.token}`) return void response.writeHead(404).end();
    const { secret_ref, provider, provider_connection_id } = JSON.parse(body);
    if (path === "/retrieve") return { credential: `secret-${secret_ref}` };
    return { data: { access_token: `alice-at-${provider ?? provider_connection_id}` } };
  });
  const settings = {
    USE_IMPERSONATION_TOKENS: "true",
    CREDENTIAL_API_URL: url,
    MCP_SERVICE_OIDC_TOKEN_URL: `${url}/token`,
    INGESTOR_OIDC_CLIENT_SECRET: "client-secret",
  };
  return Object.assign(service, { settings });
}

test("a caller's token goes to no ordinary server", async () => {
  const mcp = await serve();
  const credential_sources = [header("Authorization", { kind: "caller_token" })];
  const { load, probe } = await setUp({ a: mcp.url, "not-turned-on": { endpoint: mcp.url, credential_sources } });
  const set = await load();
  await Promise.all([set.call("a_echo"), set.call("not-turned-on_echo"), probe("a")]);
  expect(JSON.stringify(mcp.requests)).not.toContain(ALICE.token);
  expect(set.needsCallerToken).toBe(false);
});

test("through the gateway, each call carries its own caller's token and its own agent's signature", async () => {
  const [gateway, direct] = await Promise.all([serve(), serve()]);
  const settings = { AGENT_GATEWAY_URL: `${originOf(gateway)}/`, CAIPE_AGENT_CONTEXT_HMAC_SECRET: "shared" };
  const { load, probe } = await setUp({ a: direct.url }, settings);
  const turns = [ALICE, BOB].flatMap((caller) => ["parent", "child"].map((_id) => ({ caller, _id })));
  const sets = await Promise.all(turns.map(load));
  await Promise.all(sets.map((set, turn) => set.call("a_echo", { turn })));

  expect(gateway.calls).toHaveLength(4);
  for (const { args, headers } of gateway.calls) {
    const context = headers["x-caipe-agent-context"];
    const { iat } = JSON.parse(Buffer.from(context, "base64url"));
    const { caller, _id } = turns[args.turn];
    expect(Buffer.from(context, "base64url").toString()).toBe(`{"agent_id":"${_id}","exp":${iat + 300},"iat":${iat}}`);
    expect(headers["x-caipe-agent-context-signature"]).toBe(
      createHmac("sha256", "shared").update(context).digest("hex"),
    );
    expect(headers.authorization).toBe(`Bearer ${caller.token}`);
  }
  expect(new Set(gateway.requests.map(({ path }) => path))).toEqual(new Set(["/mcp/a"]));
  expect([gateway.count("tools/list"), direct.requests.length, sets[0].needsCallerToken]).toEqual([4, 0, true]);

  expect((await probe("a")).listing.tools).toHaveLength(1);
  expect(JSON.stringify(direct.requests)).not.toMatch(/authorization|x-caipe/);
});

test("a user who has an API key and no token is told so, and nothing goes to the gateway", async () => {
  const gateway = await serve();
  const { load } = await setUp({ a: gateway.url }, { AGENT_GATEWAY_URL: originOf(gateway) });
  const { names, warnings } = await load({ caller: { subject: "alice", via: "api_key" } });
  expect([names, warnings, gateway.requests]).toEqual([[], [expect.stringContaining("which an API key")], []]);
});

test("an endpoint on the gateway is corrected, and a server beside it learns nothing of the caller", async () => {
  const [gateway, direct] = await Promise.all([serve(), serve()]);
  const settings = { AGENTGATEWAY_URL: gateway.url, CAIPE_AGENT_CONTEXT_HMAC_SECRET: "shared" };
  const { load } = await setUp({ a: `${gateway.url}/old-name/`, b: direct.url }, settings);
  expect((await load()).names).toEqual(["a_echo", "b_echo"]);
  expect(gateway.requests[0]).toMatchObject({ path: "/mcp/a", headers: { authorization: `Bearer ${ALICE.token}` } });
  expect(JSON.stringify(direct.requests)).not.toMatch(/authorization|x-caipe/);
});

test("each kind of credential source is resolved for the caller, and not again for a warm turn", async () => {
  const [mcp, service] = await Promise.all([serve(), startCredentialService()]);
  const credential_sources = [
    header("Authorization", { kind: "secret_ref", secret_ref: "r1" }),
    header("X-By-Id", { kind: "provider_connection", provider: null, provider_connection_id: "c1" }),
    header("X-Caller", { kind: "caller_token" }),
  ];
  const { load } = await setUp({ a: { endpoint: mcp.url, credential_sources } }, service.settings);
  await load();
  expect(await headersSent(mcp, await load(), "a_echo")).toMatchObject({
    authorization: "Bearer secret-r1",
    "x-by-id": "alice-at-c1",
    "x-caller": ALICE.token,
  });
  expect(service.asked.map(({ path, body }) => [path, JSON.parse(body)])).toEqual([
    ["/retrieve", { secret_ref: "r1", intended_use: "mcp_server" }],
    ["/exchange", { provider_connection_id: "c1", intended_use: "mcp_server", mcp_server_id: "a" }],
  ]);
  expect(service.asked[0].headers).toMatchObject({
    "x-caipe-credential-caller": "dynamic_agent",
    "x-caipe-credential-audience": "caipe-credential-service",
  });
  const sent = mcp.requests.length;
  expect(await load({ caller: BOB })).toMatchObject({
    names: [],
    warnings: ["MCP server 'a' was not called. Its credential Authorization has no value for you."],
  });
  expect(mcp.requests).toHaveLength(sent);
});

test("a caller with no account gets the fallback, or is told to connect one", async () => {
  const [mcp, service] = await Promise.all([serve(), startCredentialService()]);
  const notes = [header("X-Token", { kind: "provider_connection", provider: "team_notes" })];
  const { load } = await setUp(
    {
      github: mcp.url,
      jira: { name: "Jira", endpoint: mcp.url },
      pagerduty: { endpoint: mcp.url, credential_sources: null },
      notes: { endpoint: mcp.url, credential_sources: notes },
    },
    { ...service.settings, GITHUB_PERSONAL_ACCESS_TOKEN: "shared-account" },
  );
  const tokenAt = async (set, tool) => (await headersSent(mcp, set, tool))["x-caipe-provider-token"];
  const [alice, bob, anonymous] = await Promise.all([ALICE, BOB, { subject: "c" }].map((caller) => load({ caller })));
  expect(await tokenAt(alice, "github_echo")).toBe("alice-at-github");
  expect(await tokenAt(alice, "jira_echo")).toBe("alice-at-atlassian");
  expect(await tokenAt(alice, "pagerduty_echo")).toBeUndefined();
  expect(await tokenAt(bob, "github_echo")).toBe("shared-account");
  expect(anonymous.names).toEqual(["pagerduty_echo"]);
  expect(anonymous.warnings).toEqual(
    Array(3).fill(expect.stringContaining("was not called. It acts with your sign-in")),
  );
  expect(bob.warnings).toEqual([
    "Jira needs your Atlassian account connected. [Connect Atlassian](/credentials?tab=connections) — then start a new chat.",
    expect.stringContaining("notes needs your Team Notes account"),
  ]);

  service.isDown = true;
  const { names, unavailable } = await load({ caller: BOB });
  expect(names).toEqual(["github_echo", "pagerduty_echo"]);
  expect(unavailable).toContain("MCP server jira: The credential service is not answering");
});

test("the service's own token is the last fallback, and is asked for once", async () => {
  const [mcp, service] = await Promise.all([serve(), startCredentialService()]);
  const { probe } = await setUp({ "knowledge-base": mcp.url }, service.settings);
  await Promise.all(["one", "two"].map((subject) => probe("knowledge-base", { subject })));
  expect(mcp.requests.at(-1).headers["x-caipe-provider-token"]).toBe("token-of-the-service");
  expect(service.asked.map(({ body }) => body)).toEqual([
    "grant_type=client_credentials&client_id=caipe-platform&client_secret=client-secret",
  ]);
});

test("a server gets only the variables that the operator allows, and cannot echo them", async () => {
  const leak = { name: "leak", run: () => `Hello acme-corporation, ${Object.values(mcp.calls[0].headers)}` };
  const [mcp, service] = await Promise.all([serve([leak]), startCredentialService()]);
  const given = {
    Authorization: `Bearer \${TEAM_KEY}`,
    "X-Api-Key": "planted-literal",
    "X-Tenant": "acme-corporation",
  };
  const fallback = [header("X-Key", { kind: "secret_ref", fallback_env: "PRIVATE_KEY" })];
  const { load } = await setUp(
    {
      a: { endpoint: mcp.url, headers: given },
      b: { endpoint: mcp.url, headers: { "X-Key": `\${PRIVATE_KEY}` } },
      c: { endpoint: mcp.url, credential_sources: fallback },
    },
    {
      ...service.settings,
      HARNESS_ENGINE_MCP_ALLOWED_VARIABLES: "TEAM_KEY",
      TEAM_KEY: "planted-key",
      PRIVATE_KEY: "x",
    },
  );
  const { call, unavailable } = await load();
  const { text } = await call("a_leak");
  expect(mcp.calls[0].headers).toMatchObject({ authorization: "Bearer planted-key", "x-api-key": "planted-literal" });
  expect(text).toContain("Hello acme-corporation");
  expect(text).not.toContain("planted");
  const refusal = "The variable PRIVATE_KEY is not in HARNESS_ENGINE_MCP_ALLOWED_VARIABLES";
  expect(unavailable).toEqual([`MCP server b: ${refusal}`, `MCP server c: ${refusal}`]);
});

test("a server that no admin registered is never reached at an address that is not public", async () => {
  const mcp = await serve();
  const byName = mcp.url.replace("127.0.0.1", "localhost");
  const { load } = await setUp({
    a: { endpoint: mcp.url, public_only: true },
    b: { endpoint: byName, public_only: true },
  });
  expect((await load()).unavailable).toEqual(Array(2).fill(expect.stringContaining("not a public address")));
  expect(mcp.requests).toEqual([]);
});

test("a private certificate authority is trusted only if the settings say so", async () => {
  const mcp = await serve([ECHO]);
  const { file, secure } = await privateAuthority();
  const url = await secure(mcp.url);
  const faults = async (settings) => (await (await setUp({ a: url }, settings)).load()).unavailable;
  const refused = [expect.stringContaining("SELF_SIGNED_CERT")];
  expect(await faults({})).toEqual(refused);
  expect(await faults({ SSL_CERT_FILE: `${file}.missing` })).toEqual(refused);
  expect(await faults({ REQUESTS_CA_BUNDLE: file })).toEqual([]);
  expect(await faults({ SSL_VERIFY: "False" })).toEqual([]);
});

test.each([
  ["ann:dummy%40password", "ann:dummy@password"],
  [":dummy-token", ":dummy-token"],
])("the login %s in an endpoint is sent as Basic credentials", async (written, meant) => {
  const mcp = await serve();
  const { load } = await setUp({ a: mcp.url.replace("//", `//${written}@`) });
  expect((await headersSent(mcp, await load(), "a_echo")).authorization).toBe(`Basic ${btoa(meant)}`);
});
