// Turns a validated draft into the fields of an agent's stored document.
import { bindReferences } from "../../agents/bound-references.ts";
import { fingerprint } from "../../agents/fingerprint.ts";
import { type Draft, readDraft, savedFields } from "../../agents/validation/draft.ts";
import type { Validation } from "../../agents/validation/validator.ts";
import type { AgentDocument, Version } from "../../agents/versions.ts";
import type { AgentDialect } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Store } from "../../store/store.ts";
import { asBoundIn } from "./restoring.ts";

/** A field whose meaning is unchanged is not written, so a document keeps the form that its other writers gave it. */
export function changedFields(dialect: AgentDialect, stored: AgentDocument | undefined, after: Draft): JsonObject {
  const wanted: JsonObject = JSON.parse(JSON.stringify(after));
  function changesTo(document: JsonObject | undefined): JsonObject {
    const held: JsonObject = document ? readDraft(dialect, document).draft : {};
    const changed = Object.keys(savedFields(dialect)).filter((name) =>
      wanted[name] === undefined ? document?.[name] != null : fingerprint(wanted[name]) !== fingerprint(held[name]),
    );
    return Object.fromEntries(changed.map((name) => [name, wanted[name]]));
  }
  const changes = changesTo(stored);
  // A field that was stored only under another name has to be written if these changes replace that one.
  return { ...changes, ...changesTo({ ...stored, ...changes }) };
}

export function newDocument(_id: string, { email, subject }: Caller): AgentDocument {
  const owner = { owner_id: email ?? subject, owner_subject: subject };
  return { _id, ...owner, is_system: false, config_driven: false, created_at: new Date() };
}

/** What the draft's references and secrets are bound to. `restored` is the version that the draft was made from. */
export async function boundFields(
  store: Store,
  base: AgentDocument,
  { before, draft, binding }: Validation,
  restored: Version | undefined,
): Promise<JsonObject> {
  return {
    harness_references: asBoundIn(restored, await bindReferences(store, base, before, draft)),
    harness_bindings: await binding.bindingsFor({ ...base, type: "agent" }),
  };
}
