// A user's rating of an answer. It has the id of its run's record, so it is found with its conversation and goes with it.
import type { Collection, Store } from "../store/store.ts";

export interface Rating {
  _id: string;
  run_id: string;
  subject: string;
  conversation_id: string;
  /** See `agentKey`. */
  agent: string;
  agent_version: number;
  value: "up" | "down";
  comment?: string;
  /** Those who may edit the agent may make a case of the conversation, up to this answer. */
  shared: boolean;
  created_at: Date;
}

export const ratingsIn = (store: Pick<Store, "collection">): Collection<Rating> => store.collection("harness_ratings");
