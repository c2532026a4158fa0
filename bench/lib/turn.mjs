// One turn, outside any load.
import { eventsOf } from "./load.mjs";

/**
 * Resolves to the answer's text. Throws unless the turn completes.
 * @param {import("./load.mjs").Server} server
 * @param {import("./load.mjs").Ask} ask
 * @param {object} [credentials] The headers that say who asks. By default, the server's first caller.
 */
export async function takeTurn(server, ask, credentials = server.headersOf(0)) {
  const { path, body } = server.request(ask);
  const headers = { "content-type": "application/json", ...credentials };
  const stream = await (await fetch(server.url + path, { method: "POST", headers, body: JSON.stringify(body) })).text();
  const events = eventsOf(stream);
  if (events.length === 0 || !server.isComplete(events)) throw new Error(`The turn failed: ${stream.slice(-600)}`);
  return events.map(server.textOf).join("");
}
