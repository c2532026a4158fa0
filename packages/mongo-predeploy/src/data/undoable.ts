// A lossy step may take only what `restore` could put back.
import type { ClientSession, Db, Document } from "mongodb";
import { idOf, toExtendedJson } from "../documents.ts";
import { describeCollection } from "../state/collections.ts";
import type { Change } from "./change.ts";
import { findRaw } from "./ranges.ts";
import { whyNotReplaceable } from "./swaps.ts";
import { bindingValidatorOf } from "./validators.ts";
import { requireVerbatim } from "./verbatim.ts";

/** Returns why one of the documents, which are those that the filter matches, could not be put back. */
export type UndoCheck = (
  filter: Document,
  documents: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  session?: ClientSession,
) => Promise<string | undefined>;

export async function undoCheckFor(db: Db, change: Change): Promise<UndoCheck> {
  requireVerbatim();
  const collection = db.collection(change.collection);
  const validator = await bindingValidatorOf(collection);
  const isCapped = (await describeCollection(db, change.collection))?.options?.capped;
  const describe = (document: Uint8Array, reason: string): string =>
    `restore could not put back the document ${toExtendedJson(idOf(document))} in ${change.collection}: ${reason}.`;

  return async (filter, documents, session) => {
    const invalid = validator && { $and: [filter, { $nor: [validator] }] };
    const [refused] = invalid ? await findRaw(collection, invalid, session).limit(1).toArray() : [];
    if (refused) {
      const remedy = "Mend it, or run as a user with the bypassDocumentValidation privilege, which dbAdmin has";
      return describe(refused, `it does not satisfy the collection's validator. ${remedy}`);
    }
    if (change.how === "delete" && !isCapped) return undefined;
    for await (const document of documents) {
      if (change.how === "delete") return describe(document, "the collection is capped, so it would push out another");
      const reason = whyNotReplaceable(document);
      if (reason) return describe(document, `${reason}. Mend it first`);
    }
    return undefined;
  };
}

/** Checks every document that the change would take from. */
export async function whyNotUndoable(db: Db, change: Change): Promise<string | undefined> {
  const check = await undoCheckFor(db, change);
  return check(change.filter, findRaw(db.collection(change.collection), change.filter));
}
