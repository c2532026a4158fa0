// Finds how a folder differs from the entries that are known of it, with one `lstat` for each and no link followed.
import { chmodSync, lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { MAX_ENTRIES, TooLargeError, tooManyBytes } from "../format.ts";
import {
  type Entries,
  type Entry,
  entryOf,
  isAsWritten,
  isGone,
  type Locate,
  looksAlike,
  newEntry,
  takeStamp,
  trustedCtime,
} from "./entries.ts";

/** Whether a path, with all that is below it, is part of the folder's snapshots. It must always answer the same. */
export type Filter = (path: string) => boolean;

interface Listing {
  inode: number;
  ctime: number;
  paths: string[];
  /** Where each of `paths` is on the disk. */
  places: ReturnType<Locate>[];
}

export interface Differences {
  /** What is new, and what may have changed. No file has been read. */
  found: Entries;
  missing: string[];
  /** Pipes, sockets and devices, which no snapshot holds. */
  special: string[];
}

export interface SurveyOptions {
  /** The permissions that the work needs on every folder. They are given to those that lack them. */
  needs: number;
  /** Gets each folder that was given permissions, with the mode that it had. Parents come first. */
  unlocked: Map<string, number>;
  /** Throws a `TooLargeError` as soon as the folder is seen to be past this, or past another limit of a snapshot. */
  maxBytes?: number;
}

/** Numbers the surveys of this process. */
let surveys = 0;

export class Surveyor {
  /** By folder. One whose own stamp is unchanged has the same names in it, and need not be listed again. */
  #listings = new Map<string, Listing>();

  constructor(
    private readonly locate: Locate,
    private readonly includes: Filter,
  ) {}

  survey(known: Entries, { needs, unlocked, maxBytes }: SurveyOptions): Differences {
    const [now, serial] = [Date.now(), ++surveys];
    const { found, missing, special }: Differences = { found: new Map(), missing: [], special: [] };
    const listings = new Map<string, Listing>();
    const firstNames = new Map<string, string>();
    const folders: [string, Stats][] = [["", lstatSync(this.locate(""))]];
    let [count, stillThere, bytes] = [0, 0, 0];

    /** Undefined if the stat cache says that it is unchanged. */
    const describe = (path: string, stats: Stats, before: Entry | undefined): Entry | undefined => {
      if (stats.isDirectory()) {
        folders.push([path, stats]);
        return entryOf("folder", stats, now);
      }
      // Past the safe integers, two inodes could have one number here.
      if (stats.nlink > 1 && stats.isFile() && Number.isSafeInteger(stats.ino)) {
        const inode = `${stats.dev} ${stats.ino}`;
        const firstName = firstNames.get(inode);
        if (firstName) return newEntry("hardlink", 0, 0, 0, firstName);
        firstNames.set(inode, path);
      }
      if (stats.isFile()) bytes += stats.size;
      if (before?.ctime === stats.ctimeMs && before.inode === stats.ino) return undefined;
      if (stats.isFile()) return entryOf("file", stats, now);
      return entryOf("symlink", stats, now, readlinkSync(this.locate(path), "latin1"));
    };

    const visit = (path: string, place: string | Buffer, folder: Stats): void => {
      const stats = lstatSync(place);
      if (!stats.isFile() && !stats.isDirectory() && !stats.isSymbolicLink()) return void special.push(path);
      const before = known.get(path);
      const entry = describe(path, stats, before);
      if (entry) {
        const isSame =
          before && looksAlike(entry, before) && (entry.kind !== "file" || isAsWritten(before, stats, folder));
        if (isSame) takeStamp(before, entry);
        else found.set(path, entry);
      }
      count++;
      if (!before) return;
      before.seenIn = serial;
      stillThere++;
    };

    const overlook = (error: unknown): void => {
      const isTooLong = (error as NodeJS.ErrnoException).code === "ENAMETOOLONG";
      if (isTooLong && maxBytes !== undefined) throw new TooLargeError("it has a path that is too long to be opened");
      if (!isTooLong && !isGone(error)) throw error;
    };

    for (let next = folders.pop(); next; next = folders.pop()) {
      const [folder, stats] = next;
      try {
        if (folder && ~stats.mode & needs) {
          chmodSync(this.locate(folder), stats.mode | needs);
          unlocked.set(folder, stats.mode);
        }
        listings.set(folder, this.#list(folder, stats, now));
      } catch (error) {
        overlook(error);
      }
      const { paths = [], places = [] } = listings.get(folder) ?? {};
      for (let at = 0; at < paths.length; at++) {
        try {
          visit(paths[at] as string, places[at] as string | Buffer, stats);
        } catch (error) {
          overlook(error);
        }
        if (maxBytes === undefined) continue;
        if (bytes > maxBytes) throw tooManyBytes(maxBytes);
        if (count > MAX_ENTRIES) throw new TooLargeError(`it holds more than ${MAX_ENTRIES} files and folders`);
      }
    }
    this.#listings = listings;
    if (stillThere < known.size) for (const [path, { seenIn }] of known) if (seenIn !== serial) missing.push(path);
    return { found, missing, special };
  }

  #list(folder: string, stats: Stats, now: number): Listing {
    const cached = this.#listings.get(folder);
    if (cached?.ctime === stats.ctimeMs && cached.inode === stats.ino) return cached;
    const prefix = folder && `${folder}/`;
    const names = readdirSync(this.locate(folder), "latin1");
    const paths = names.map((name) => prefix + name).filter(this.includes);
    return { inode: stats.ino, ctime: trustedCtime(stats.ctimeMs, now), paths, places: paths.map(this.locate) };
  }
}
