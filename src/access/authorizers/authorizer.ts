import type { StoredDocument } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import type { Action, ResourceType } from "../resources.ts";

/** Decides who may do what. When it cannot decide, it throws. */
export interface Authorizer {
  /** One answer for each document, in order. */
  allows(caller: Caller, action: Action, type: ResourceType, documents: readonly StoredDocument[]): Promise<boolean[]>;
  isAdmin(caller: Caller): Promise<boolean>;
}
