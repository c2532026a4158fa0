// What the protocols of other clients share.
import type { FastifyRequest } from "fastify";
import type { Log } from "../common/log.ts";
import type { UsableAgents } from "../services/agents/usable.ts";
import type { ClientTurns } from "../services/runs/client-turns.ts";
import type { Runs } from "../services/runs/runs.ts";
import type { StatelessChats } from "../services/runs/stateless-chats.ts";
import type { Settings } from "../settings/settings.ts";

export interface ProtocolParts {
  runs: Runs;
  turns: ClientTurns;
  chats: StatelessChats;
  usable: UsableAgents;
  settings: Settings;
  log: Log;
}

/** Where clients reach this engine. */
export function originOf({ protocol, host }: FastifyRequest, settings: Settings): string {
  return settings.HARNESS_ENGINE_PUBLIC_URL ?? `${protocol}://${host}`;
}
