import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startOidcProvider } from "../support/oidc-provider.ts";
import { startStack } from "../support/stack.ts";
import { createBrowser } from "./browser.ts";
import { openAccess, user } from "./support.ts";

const PUBLIC_URL = "https://engine.example";

let issuer, stack, replica;

beforeAll(async () => {
  issuer = await startOidcProvider(PUBLIC_URL);
  stack = await startStack(issuer.env);
  replica = await stack.start();
});

afterAll(async () => {
  await stack.close();
  issuer.close();
});

/** Goes through the provider's login form, and stops before the callback. */
async function logIn(login: string, returnTo = "/") {
  const browser = createBrowser({ [PUBLIC_URL]: replica.url });
  const { oidc_url } = (await replica.anonymous.get("/api/auth/options")).body.data;
  const form = await browser.visit(`${oidc_url}?${new URLSearchParams({ return_to: returnTo })}`);
  const posted = { method: "POST", body: new URLSearchParams({ login }) };
  return { browser, callback: (await browser.visit(form.url, posted, /\/api\/auth\/callback/)).url };
}

const me = async (browser) => (await (await browser.send(`${PUBLIC_URL}/api/auth/me`)).json()).data;

test("a user signs in at the issuer, and comes back to where they were", async () => {
  const { browser, callback } = await logIn("ann", "/agents?step=tools");
  expect((await browser.send(callback)).headers.get("location")).toBe("/agents?step=tools");
  expect(await me(browser)).toEqual({
    subject: "ann",
    email: "ann@example.com",
    name: "ann",
    groups: ["ops"],
    is_admin: false,
    read_only: false,
  });
  expect(browser.setCookies.at(-1)).toMatch(
    /^__Host-harness_session=[\w-]+; Max-Age=43200; Path=\/; HttpOnly; Secure; SameSite=Lax$/,
  );
});

test.each(["//other.example", "/\\other.example", "https://other.example", "/\t/other.example"])(
  "a sign-in does not return to %j",
  async (returnTo) => {
    const { browser, callback } = await logIn("ann", returnTo);
    expect((await browser.send(callback)).headers.get("location")).toBe("/");
  },
);

test("a callback works only in the browser that began the sign-in", async () => {
  const [ann, eve] = [await logIn("ann"), await logIn("eve")];
  expect((await createBrowser({ [PUBLIC_URL]: replica.url }).send(eve.callback)).status).toBe(401);
  expect((await ann.browser.send(eve.callback)).status).toBe(401);
  eve.callback.searchParams.set("state", ann.callback.searchParams.get("state"));
  expect((await ann.browser.send(eve.callback)).status).toBe(401);
  expect(await me(ann.browser)).toBeUndefined();
});

test("a callback whose cookie has expired offers to try again, for the same page", async () => {
  const { callback } = await logIn("ann", "/console/runs?status=failed");
  const { text } = await createBrowser({ [PUBLIC_URL]: replica.url }).visit(callback);
  expect(text).toContain(`href="/api/auth/sign-in?return_to=${encodeURIComponent("/console/runs?status=failed")}"`);
});

test("a browser keeps the cookies of only its latest unfinished sign-ins", async () => {
  const cookie = [..."abcdefgh"].map((name) => `__Host-harness_sign_in_${name}=x`).join("; ");
  const { headers } = await fetch(`${replica.url}/api/auth/sign-in`, { headers: { cookie }, redirect: "manual" });
  expect(headers.getSetCookie()).toEqual([
    expect.stringMatching(/^__Host-harness_sign_in_a=; Max-Age=0/),
    expect.stringContaining("Max-Age=900"),
  ]);
});

test("an admin group makes an admin of the session, but not of its API keys", async () => {
  const { browser, callback } = await logIn("root");
  await browser.send(callback);
  expect((await me(browser)).is_admin).toBe(true);
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: '{"name":"ci"}' };
  const { key } = (await (await browser.send(`${PUBLIC_URL}/api/auth/api-keys`, post)).json()).data;
  const byKey = await replica.anonymous.request("GET", "/api/auth/me", undefined, { authorization: `Bearer ${key}` });
  expect(byKey.body.data).toMatchObject({ subject: "root", is_admin: false });
});

test("the engine asks the decision service in its own name for a caller with no token", async () => {
  const askers = [];
  const service = createServer(async (request, response) => {
    askers.push(await issuer.provider.ClientCredentials.find(request.headers.authorization.slice(7)));
    response.end('{"decision":"ALLOW"}');
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void service.close());
  const { access } = openAccess({ ...stack.env, AUTHZ_SERVICE_URL: `http://127.0.0.1:${service.address().port}` });
  await access.requireAgent(user("ann", { via: "session" }), "helper", "use");
  await access.requireAgent(user("ann", { via: "api_key" }), "helper", "use");
  expect(askers.map(({ clientId }) => clientId)).toEqual(["console", "console"]);
  expect(askers[0].jti).toBe(askers[1].jti);
});

test("a client with no public URL stops start-up", () => {
  expect(() => openAccess({ ...stack.env, HARNESS_ENGINE_PUBLIC_URL: "" })).toThrow("HARNESS_ENGINE_PUBLIC_URL");
});
