// Makes unchanged clients use the sandbox's proxy and trust its authority. It needs no privilege and no file in /etc,
// so it is the same in bubblewrap, in a pod and without isolation.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatAuthority } from "../../../domain/network.ts";
import type { NetworkGrant } from "../../network/protocol.ts";
import { attempt } from "../attempt.ts";
import { type Redirection, redirectSockets } from "./node-preload.ts";

export const PROXY_USER = "sandbox";
export const LOOPBACK_HOST = /^(localhost|127(\.\d+){3}|0\.0\.0\.0|::1?)$/;
/** On a CONNECT whose sender goes straight on to talk to the host. */
export const NO_REPLY_HEADER = "x-no-reply";

const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const AUTHORITY_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "GIT_SSL_CAINFO",
  "NODE_EXTRA_CA_CERTS",
  "AWS_CA_BUNDLE",
  "CARGO_HTTP_CAINFO",
  "DENO_CERT",
];

/** Python runs a module of this name as it starts. */
const SITE_CUSTOMIZE = `"""Makes aiohttp use the sandbox's proxy, which it does only with trust_env."""
import os
import sys
from importlib.machinery import PathFinder


class AiohttpFinder:
    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name == "aiohttp.client" else None
        if spec:
            load = spec.loader.exec_module

            def load_and_patch(module):
                load(module)
                init = module.ClientSession.__init__
                module.ClientSession.__init__ = lambda *args, **named: init(*args, **{**named, "trust_env": True})

            spec.loader.exec_module = load_and_patch
        return spec


sys.meta_path.insert(0, AiohttpFinder())

# This module hides any other of its name.
hidden = PathFinder.find_spec(__name__, [each for each in sys.path if each != os.path.dirname(__file__)])
if hidden:
    hidden.loader.exec_module(type(sys)(__name__))
`;

const each = (names: string[], value: string): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, value]));

/** `env` is what the process has without them. Variables that name a file are left out if the disk is full. */
export function clientVariables(
  folder: string,
  { id, listed, certificate, port }: NetworkGrant & { port: number },
  env: Record<string, string>,
): Record<string, string> {
  const write = (name: string, text: string): string => {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  // Not every client takes a port here. The proxy connects to a port that is not listed within the sandbox.
  const isListed = (host: string): boolean =>
    listed.some((address) => address.startsWith(`${formatAuthority({ host })}:`));
  const direct = ["localhost", "127.0.0.1", "::1"].filter((host) => !isListed(host));
  const redirection: Redirection = {
    port,
    listed,
    loopback: LOOPBACK_HOST.source,
    headers: `proxy-authorization: Basic ${btoa(`${PROXY_USER}:${id}`)}\r\n${NO_REPLY_HEADER}: 1`,
  };
  const forNode = (): Record<string, string> => {
    const preload = write("preload.cjs", `(${redirectSockets})(require, ${JSON.stringify(redirection)});`);
    return { NODE_OPTIONS: `--require ${JSON.stringify(preload)} ${env.NODE_OPTIONS ?? ""}`.trim() };
  };
  const forListedHosts = (): Record<string, string> | undefined => {
    if (!certificate) return undefined;
    write("sitecustomize.py", SITE_CUSTOMIZE);
    return {
      ...each(AUTHORITY_VARIABLES, write("authority.pem", certificate)),
      PYTHONPATH: [folder, env.PYTHONPATH].filter(Boolean).join(":"),
    };
  };
  return {
    ...each(PROXY_VARIABLES, `http://${PROXY_USER}:${id}@127.0.0.1:${port}`),
    ...each(["NO_PROXY", "no_proxy"], direct.join()),
    ...attempt(forNode),
    ...attempt(forListedHosts),
  };
}
