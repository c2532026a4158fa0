import { isIndexDefinition } from "../files/definition.ts";
import { loadMigrations } from "../files/migrations.ts";
import { describeIndex, listIndexes } from "../indexes/live.ts";
import type { FolderOptions } from "../run/context.ts";

export interface StartupIndexOptions extends Omit<FolderOptions, "prefix"> {
  /** The governed collections. By default, those that the folder's index migrations name. */
  collections?: string[];
  /** Indexes that start-up may still build, as `collection.name`. This list should only shrink. */
  allow?: string[];
}

/**
 * For a test: runs the service's start-up and throws if it built an index on a governed collection.
 * Give it an empty database, since asking for an index that exists leaves no trace.
 */
export async function assertNoStartupIndexes(options: StartupIndexOptions, startUp: () => unknown): Promise<void> {
  const { db, dir, allow = [] } = options;
  const named = loadMigrations(dir).flatMap(({ definition }) =>
    isIndexDefinition(definition) ? definition.collection : [],
  );

  async function indexes(): Promise<string[]> {
    const found: string[] = [];
    for (const collection of new Set(options.collections ?? named)) {
      const live = (await listIndexes(db, collection)).filter(({ name }) => !allow.includes(`${collection}.${name}`));
      found.push(...live.map((index) => `${collection}.${describeIndex(index)}`));
    }
    return found;
  }

  const before = await indexes();
  await startUp();
  const built = (await indexes()).filter((index) => !before.includes(index));
  if (built.length > 0) throw new Error(["Start-up built indexes that belong in migrations:", ...built].join("\n  "));
}
