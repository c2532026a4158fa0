// Where a server's fields may hold `${secret:NAME}`: in a header, or in a variable of its process.
import type { Outlet } from "../../access/secrets/places.ts";
import { besideSecrets, secretsIn } from "../../domain/secrets.ts";
import { bareHost, isLoopback, portOf } from "../../network/proxy-routes.ts";
import type { McpServer } from "./server.ts";

export const NEEDS_HTTPS = "A secret goes only over HTTPS, or to this machine's loopback address";

/** `endpoint` is the server's with its variables filled in. */
export function outletsOf(server: McpServer, endpoint: string | undefined): Outlet[] {
  const withSecrets = (values: Record<string, string>): [string, string][] =>
    Object.entries(values).filter(([, template]) => secretsIn(template).length > 0);
  if (server.transport === "stdio") {
    // Any variable can change what a process runs or where it connects, as NODE_OPTIONS and HTTPS_PROXY do.
    const { command, args, cwd, env, credential_sources: sources = [] } = server;
    const program = [command, args, cwd || "", Object.entries(env).sort(), sources.map(({ name }) => name)];
    return withSecrets(env).map(([name, template]) => ({
      path: ["env", name],
      template,
      destination: [program, name],
    }));
  }
  const url = URL.parse(endpoint ?? "");
  // Behind a shared front end, the Host header chooses who gets the request.
  const hostHeaders = Object.entries(server.headers).filter(([name]) => name.toLowerCase() === "host");
  return withSecrets(server.headers).map(([name, template]) => ({
    path: ["headers", name],
    template,
    destination: [server.endpoint, hostHeaders, name.toLowerCase()],
    authority: url ? { host: bareHost(url.hostname), port: Number(portOf(url)) } : { host: "" },
  }));
}

/** An OAuth client's secret goes to its issuer, and never to the server. */
export function clientSecretOutlets({ oauth, endpoint }: McpServer): Outlet[] {
  const url = URL.parse(oauth?.issuer ?? "");
  if (!url || !oauth?.client_secret) return [];
  const authority = { host: bareHost(url.hostname), port: Number(portOf(url)) };
  // The endpoint and the scopes decide who gets the tokens that the secret is traded for, and what those allow.
  const destination = ["oauth", oauth.issuer, oauth.client_id, oauth.scopes, endpoint];
  return [{ path: ["oauth", "client_secret"], template: oauth.client_secret, destination, authority }];
}

/** Plain HTTP to loopback never leaves the machine, and only an admin can register such a server. */
export function mayCarrySecrets(url: URL): boolean {
  const host = bareHost(url.hostname);
  // A resolver may ask the network about a name under .localhost.
  return url.protocol === "https:" || (isLoopback(host, portOf(url)) && !host.endsWith(".localhost"));
}

/** The first field in which a secret would not be filled in, and so would be sent as it is written. */
export function misplacedSecret(server: McpServer): { field: string; message: string } | undefined {
  const { transport, endpoint, command, args, cwd } = server;
  const looksLikeOne = (text = ""): boolean => /(?<!\$)\$\{\s*secrets?:(?!-)/i.test(text);
  const field = transport === "stdio" ? "env" : "headers";
  const others = Object.entries(transport === "stdio" ? { command, args: args.join(" "), cwd } : { endpoint });
  const [other] = others.find(([, text]) => looksLikeOne(text)) ?? [];
  if (other) return { field: other, message: `A secret can be used only in ${field}, where nobody else can see it` };
  for (const [name, text] of Object.entries(server[field])) {
    if (looksLikeOne(besideSecrets(text)) || /\$\{(?:\w+:)?[\w.-]+:-[^{}]*\$\{secret:/.test(text)) {
      return {
        field: `${field}.${name}`,
        message: `Write a secret as \${secret:NAME}, and not as a variable's default`,
      };
    }
  }
  return undefined;
}
