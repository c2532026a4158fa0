import { parseSetCookie } from "cookie";

/** Keeps cookies by origin and follows redirects, as a browser would. `hosts` maps a public origin to its server. */
export function createBrowser(hosts: Record<string, string> = {}) {
  const jars = new Map<string, Map<string, string>>();
  const setCookies: string[] = [];

  async function send(address: string | URL, { headers = {}, ...init }: RequestInit = {}): Promise<Response> {
    const { origin, pathname, search } = new URL(address);
    const jar = jars.get(origin) ?? new Map();
    jars.set(origin, jar);
    const cookie = [...jar].map((pair) => pair.join("=")).join("; ");
    const target = (hosts[origin] ?? origin) + pathname + search;
    const response = await fetch(target, { ...init, headers: { cookie, ...headers }, redirect: "manual" });
    for (const header of response.headers.getSetCookie()) {
      const { name, value } = parseSetCookie(header, { decode: (text) => text });
      jar.set(name, value);
      setCookies.push(header);
    }
    return response;
  }

  /** Stops before an address that `stopAt` matches. */
  async function visit(address: string | URL, init?: RequestInit, stopAt?: RegExp) {
    const response = await send(address, init);
    const location = response.headers.get("location");
    if (!location) return { url: new URL(address), status: response.status, text: await response.text() };
    const url = new URL(location, address);
    return stopAt?.test(url.href) ? { url } : visit(url, undefined, stopAt);
  }

  return { send, visit, setCookies };
}
