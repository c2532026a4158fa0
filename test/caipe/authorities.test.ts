import { expect, onTestFinished, test } from "vitest";
import { startStack } from "../support/stack.ts";
import { privateAuthority } from "../support/tls.ts";

test("SSL_CERT_FILE holds for the issuer, the decision service and the model", async () => {
  const stack = await startStack();
  onTestFinished(() => stack.close());
  const { file, secure } = await privateAuthority();
  const plain = { ...stack.env, ...stack.identity.decisionEnv };
  const addresses = {};
  for (const name of ["OIDC_JWKS_URL", "AUTHZ_SERVICE_URL", "OPENAI_BASE_URL"])
    addresses[name] = await secure(plain[name]);
  const request = { ...(await stack.addAgent()), message: "Hello" };
  stack.model.reply = { chunks: ["Hi"] };

  const wary = await stack.start(addresses);
  expect((await wary.alice.chat(request)).status).toBe(503);
  await wary.stop();
  const trusting = await stack.start({ ...addresses, SSL_CERT_FILE: file });
  expect((await trusting.alice.chat(request)).text()).toBe("Hi");
});
