// Where webhooks name the secrets that their senders sign with.
import type { Outlet } from "../../access/secrets/places.ts";
import { isJsonObject } from "../../common/exact-json.ts";

/** `triggers` need not be valid, so that whoever repairs them does not seem to add a secret that another put there. */
export function outletsOfTriggers(triggers: unknown): Outlet[] {
  return [triggers].flat().flatMap((trigger, at) => {
    const { id, webhook } = isJsonObject(trigger) ? trigger : { id: "", webhook: undefined };
    if (!isJsonObject(webhook) || typeof webhook.secret !== "string") return [];
    return [{ path: ["triggers", at, "webhook", "secret"], template: webhook.secret, destination: ["webhook", id] }];
  });
}
