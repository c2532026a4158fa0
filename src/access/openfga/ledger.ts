// Keeps tuples in step with documents. A note is stored before a document changes and removed once its tuples have
// followed, so any replica can finish what a crash cut short.
import { randomUUID } from "node:crypto";
import { chunksOf } from "../../common/chunks.ts";
import { messageOf } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import type { Change } from "../access.ts";
import { RESOURCES, type ResourceType } from "../resources.ts";
import type { Connection } from "./connection.ts";
import { objectName, sameTuples, type Tuple, tuplesOf, without } from "./tuples.ts";

/** A younger note most likely belongs to a save that is still going. */
const REPAIR_AFTER_MILLISECONDS = 1000;
/** Until then, the write of the document may yet arrive, so the note is kept and settled again. */
const KEEP_MILLISECONDS = 60_000;
const ADOPTION_PAGE = 500;

interface Note {
  _id: string;
  type: ResourceType;
  document_id: string;
  /** Each is revoked unless the stored document still asks for it. Tuples that others wrote are left alone. */
  in_doubt: Tuple[];
  /** The id is new or given up, so nothing that was granted on it before may stay. */
  is_fresh_id: boolean;
  created_at: Date;
}

export class Ledger {
  readonly #notes;

  constructor(
    private readonly store: Store,
    private readonly organization: string,
    private readonly log: Log,
  ) {
    this.#notes = store.collection<Note>("harness_grant_notes");
  }

  /** Resolves to nothing if the change touches no tuple. */
  async open(type: ResourceType, { before, after }: Change<StoredDocument>): Promise<Note | undefined> {
    const [from, to] = [tuplesOf(type, before, this.organization), tuplesOf(type, after, this.organization)];
    if (sameTuples(from, to)) return undefined;
    const note: Note = {
      _id: randomUUID(),
      type,
      document_id: (after ?? before)._id,
      in_doubt: [...from, ...to],
      is_fresh_id: !before || !after,
      created_at: new Date(),
    };
    await this.#notes.put(note);
    return note;
  }

  async close(note: Note): Promise<void> {
    await this.#notes.delete({ _id: note._id });
  }

  /** Makes the tuples say what the stored document says now. */
  async settle(connection: Connection, note: Note): Promise<void> {
    const { type, document_id: id } = note;
    const documents = this.store.collection(RESOURCES[type].collection);
    const readWanted = async (): Promise<Tuple[]> => tuplesOf(type, await documents.get(id), this.organization);
    const inDoubt = [...note.in_doubt, ...(note.is_fresh_id ? await everyTupleOn(connection, type, id) : [])];
    // Another save may overtake this one, whose tuples would then undo it. So look again until nothing has moved.
    for (let wanted = await readWanted(); ; ) {
      if (type === "mcp_server" && wanted.length === 0) {
        inDoubt.push(...(await connection.read({ object: objectName("tool", `${id}/*`) })));
      }
      await connection.change(without(inDoubt, wanted), without(wanted, []));
      inDoubt.push(...wanted);
      const latest = await readWanted();
      if (sameTuples(latest, wanted)) return;
      wanted = latest;
    }
  }

  /** Settles the notes that their writers left behind. */
  async repair(connection: Connection, minimumAge = REPAIR_AFTER_MILLISECONDS): Promise<void> {
    for (const note of await this.#notes.find({ where: { created_at: { $lte: new Date(Date.now() - minimumAge) } } })) {
      const about = { type: note.type, id: note.document_id };
      const isOld = Date.now() - note.created_at.getTime() > KEEP_MILLISECONDS;
      try {
        await this.settle(connection, note);
        if (!isOld) continue;
        await this.close(note);
        this.log.warn(about, "Repaired the grants of an interrupted save");
      } catch (error) {
        this.log.error({ ...about, cause: messageOf(error) }, "Grants in OpenFGA may differ from their document");
      }
    }
  }

  /** Writes the tuples of the documents that were there before this OpenFGA store was. */
  async adopt(connection: Connection): Promise<void> {
    const adopted = this.store.collection("harness_grant_stores");
    if (await adopted.get(connection.storeId)) return;
    for (const type of Object.keys(RESOURCES) as ResourceType[]) {
      const documents = this.store.collection(RESOURCES[type].collection);
      const ids = (await documents.find({ where: {}, fields: [] })).map(({ _id }) => _id);
      for (const page of chunksOf(ids, ADOPTION_PAGE)) {
        const readWanted = async (): Promise<Tuple[]> =>
          (await documents.find({ where: { _id: { $in: page } } })).flatMap((document) =>
            tuplesOf(type, document, this.organization),
          );
        const written = without(await readWanted(), []);
        await connection.change([], written);
        // A replica that finished first may have saved one of these in the meantime.
        await connection.change(without(written, await readWanted()), []);
      }
    }
    await adopted.insert({ _id: connection.storeId });
  }
}

async function everyTupleOn(connection: Connection, type: ResourceType, id: string): Promise<Tuple[]> {
  const object = objectName(type, id);
  const tools = type === "agent" ? await connection.read({ user: object, object: "tool:" }) : [];
  return [...(await connection.read({ object })), ...tools];
}
