// Lends workers that have a program's files. In bubblewrap those are read-only mounts of copies on this machine, which
// all conversations share. A pod restores its own.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { abortable } from "../../common/abortable.ts";
import { digest } from "../../common/hash.ts";
import { RunFailure } from "../../domain/policy.ts";
import type { Scope } from "../../domain/scope.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { Mounts } from "../launchers/launcher.ts";
import type { WorkerLink } from "../link.ts";
import type { Loan } from "../pool.ts";
import type { Sandboxes } from "../sandboxes.ts";
import type { Root } from "../snapshots/format.ts";
import { type AgentOwner, prefixOf } from "../snapshots/store.ts";
import type { WorkspaceSnapshots } from "../snapshots/workspace-snapshots.ts";
import type { HeldCopy } from "./copies.ts";
import { type Platform, platformSchema } from "./protocol.ts";
import type { SetupResult } from "./setup-results.ts";

/** What a program runs on. `code` is laid over the result, and is absent if the result has the code in it. */
export interface Image {
  code?: string;
  result?: SetupResult;
}

/** The worker is not like the one that `platform` asked, as after a new image was rolled out. */
export class PlatformChanged extends RunFailure {
  constructor() {
    super("sandbox_not_ready", "The sandboxes differ in their system, Node.js or Python, so no setup suits them all");
  }
}

export interface ProgramWorkerParts {
  sandboxes: Pick<Sandboxes, "borrow" | "withUnbound" | "copies">;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "restore">;
}

const NEVER = new AbortController().signal;

export const askPlatform = (link: WorkerLink): Promise<Platform> => link.ask("platform", null, platformSchema);
const seal = (link: WorkerLink, root: Root): Promise<unknown> => link.ask("seal", { root }, z.unknown());

export class ProgramWorkers {
  readonly #platforms = new WeakMap<Placement, Promise<Platform>>();
  readonly #furnished = new WeakSet<WorkerLink>();

  constructor(private readonly parts: ProgramWorkerParts) {}

  platform(placement: Placement): Promise<Platform> {
    const platform = this.#platforms.get(placement) ?? this.parts.sandboxes.withUnbound(placement, {}, askPlatform);
    this.#platforms.set(placement, platform);
    platform.catch(() => this.#platforms.delete(placement));
    return platform;
  }

  /** Each program has a worker to itself, so that none can use another's wires. */
  async forProgram(placement: Placement, scope: Scope, owner: AgentOwner, image: Image): Promise<Loan> {
    const { sandboxes, workspaceSnapshots } = this.parts;
    const { code, result } = image;
    const program = result && placement.mode !== "sandbox_pod" ? result : undefined;
    const copies = [
      program && this.#hold(placement, scope, owner, "program", program.snapshot, program.place),
      // Without a mount, Node.js would look for packages above the shared copy of the code, and not in the result.
      code && placement.mode === "sandbox_process" ? this.#hold(placement, scope, owner, "code", code) : undefined,
    ];
    let release = (): void => copies.forEach((copy) => void copy?.release());
    let loan: Loan | undefined;
    try {
      const paths = await abortable(Promise.all(copies.map((copy) => copy?.path)), scope.signal);
      const mounts = { program: paths[0], code: paths[1] };
      const apart = ["program", ...scope.namespace, prefixOf(owner), code ?? "", result?.snapshot ?? ""];
      loan = await sandboxes.borrow(placement, scope, apart, mounts);
      const { link } = loan;
      if (this.#furnished.has(link)) return loan;
      const restore = async (root: Root, id: string): Promise<void> => {
        await workspaceSnapshots.restore(link, owner, root, id, scope);
        await seal(link, root);
      };
      if (result && !mounts.program) {
        await this.#requirePlatform(placement, link);
        await restore("program", result.snapshot);
      }
      if (code && !mounts.code) await restore("code", code);
      this.#furnished.add(link);
      void link.gone.then(release);
      release = () => {};
      return loan;
    } catch (error) {
      loan?.release({ isDone: true });
      throw error;
    } finally {
      release();
    }
  }

  /** A worker that has nothing of the conversation. See `SetupResult` for `place`. */
  async forSetup(placement: Placement, scope: Scope, place: string): Promise<Loan> {
    const { sandboxes } = this.parts;
    const mounts: Mounts = placement.isIsolated
      ? {}
      : { program: join(await sandboxes.copies.root(), place), isWritable: true, isTemporary: true };
    const loan = await sandboxes.borrow(placement, scope, ["setup", ...scope.namespace, place], mounts);
    if (placement.mode !== "sandbox_pod") return loan;
    await this.#requirePlatform(placement, loan.link).catch((error: unknown) => {
      loan.release({ isDone: true });
      throw error;
    });
    return loan;
  }

  async #requirePlatform(placement: Placement, link: WorkerLink): Promise<void> {
    const [expected, found] = await Promise.all([this.platform(placement), askPlatform(link)]);
    if (isDeepStrictEqual(expected, found)) return;
    this.#platforms.set(placement, Promise.resolve(found));
    throw new PlatformChanged();
  }

  /** A snapshot may be hostile, so a worker unpacks it, and one that runs nothing else. No cancel stops that. */
  #hold(placement: Placement, { caller }: Scope, owner: AgentOwner, root: Root, id: string, place?: string): HeldCopy {
    const { sandboxes, workspaceSnapshots } = this.parts;
    const name = place && !placement.isIsolated ? place : digest([prefixOf(owner), id]).slice(0, 32);
    return sandboxes.copies.hold(name, (path) =>
      sandboxes.withUnbound(placement, { [root]: path, isWritable: true }, async (link) => {
        await workspaceSnapshots.restore(link, owner, root, id, { caller, signal: NEVER });
        if (!placement.isIsolated) await seal(link, root);
      }),
    );
  }
}
