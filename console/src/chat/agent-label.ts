import { api, hasStatus, type PickerAgent } from "../api.ts";

/** An agent as the picker would list it, or null if it is gone or hidden from the user. */
export async function readAgentLabel(id: string): Promise<PickerAgent | null> {
  const [agent, catalog] = await Promise.all([
    api.agents.get(id).catch((error) => (hasStatus(error, 404) ? null : Promise.reject(error))),
    api.harnesses().catch(() => undefined),
  ]);
  if (!agent) return null;
  const { name, description, ui, execution_harness_id: harness_id } = agent;
  const harness = catalog?.harnesses.find((known) => known.id === agent.harness.id);
  return { id, name, description, ui, harness_id, harness_name: harness?.display_name ?? harness_id };
}
