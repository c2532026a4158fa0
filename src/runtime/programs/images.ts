// Works out which files a turn's program runs on, and gets it a worker that has them.
import { LRUCache } from "lru-cache";
import { abortable } from "../../common/abortable.ts";
import { digest } from "../../common/hash.ts";
import { listedHosts } from "../../domain/network.ts";
import type { Program } from "../../domain/program.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { Loan } from "../../sandboxes/pool.ts";
import { codeIdOf } from "../../sandboxes/programs/code-files.ts";
import type { CodeStore } from "../../sandboxes/programs/code-store.ts";
import type { Copies } from "../../sandboxes/programs/copies.ts";
import { type Image, PlatformChanged, type ProgramWorkers } from "../../sandboxes/programs/program-workers.ts";
import { setupInputs } from "../../sandboxes/programs/setup-inputs.ts";
import { type AgentOwner, agentOwner, prefixOf } from "../../sandboxes/snapshots/store.ts";
import { SnapshotFailure } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import { fault } from "../scope-fault.ts";
import type { Serving } from "./serving.ts";
import type { Setups } from "./setup.ts";

/** The hosts that the turn began with. An edit during a pause narrows them, and must not make it run the setup again. */
const SETUP_NOTE = "program.setup";

interface Chosen {
  turnId: string;
  hosts: string;
}

/** What a setup sees of the code. */
interface Inputs {
  only?: string[];
  id?: string;
}

export interface ImageParts {
  codeStore: Pick<CodeStore, "read">;
  workers: Pick<ProgramWorkers, "platform" | "forProgram">;
  setups: Setups;
  copies: Pick<Copies, "root">;
}

export class Images {
  readonly #inputs = new LRUCache<string, Promise<Inputs>>({ max: 1000 });

  constructor(private readonly parts: ImageParts) {}

  async borrow(serving: Serving, program: Program, placement: Placement): Promise<Loan> {
    const { scope } = serving;
    const owner = agentOwner(scope.agent);
    const attempt = async (): Promise<Loan> =>
      this.parts.workers.forProgram(placement, scope, owner, await this.#imageOf(serving, owner, program, placement));
    try {
      return await attempt().catch((error: unknown) =>
        error instanceof PlatformChanged ? attempt() : Promise.reject(error),
      );
    } catch (error) {
      if (!(error instanceof SnapshotFailure && error.code === "workspace_lost")) throw error;
      throw fault(
        scope,
        "program_code_lost",
        "The program's code is no longer stored. Apply a new version of its folder",
      );
    }
  }

  async #imageOf(serving: Serving, owner: AgentOwner, { code, setup }: Program, placement: Placement): Promise<Image> {
    if (!setup) return { code };
    const { workers, setups, copies } = this.parts;
    // Without isolation, a result holds the paths of this machine.
    const root = placement.isIsolated ? undefined : copies.root();
    const asked = Promise.all([this.#inputsOf(owner, setup, code), workers.platform(placement), root]);
    const [{ only, id }, platform, places] = await abortable(asked, serving.scope.signal);
    const key = digest([setup, id, Boolean(only), platform, places, hostsOf(serving)], "base64url");
    const result = await setups.obtain(serving, { owner, key, command: setup, code, only, placement });
    return { result, code: only && code };
  }

  #inputsOf(owner: AgentOwner, setup: string, code: string | undefined): Promise<Inputs> {
    const read = async (): Promise<Inputs> => {
      const files = code && (await this.parts.codeStore.read(owner, code));
      if (code && !files) throw new SnapshotFailure("workspace_lost", "The code is gone");
      const only = files ? setupInputs(setup, files) : undefined;
      return { only, id: files && only ? codeIdOf(new Map([...files].filter(([path]) => only.includes(path)))) : code };
    };
    const name = digest([prefixOf(owner), setup, code]);
    const inputs = this.#inputs.get(name) ?? read();
    this.#inputs.set(name, inputs);
    inputs.catch(() => this.#inputs.delete(name));
    return inputs;
  }
}

/** A setup that could not reach a host may have done without it, so a change to the list runs it again. */
function hostsOf({ scope }: Serving): string {
  const chosen = scope.notes.get(SETUP_NOTE) as Chosen | undefined;
  if (chosen?.turnId === scope.turnId) return chosen.hosts;
  const hosts = digest(listedHosts(scope.agent.workspace.network), "base64url");
  scope.notes.set(SETUP_NOTE, { turnId: scope.turnId, hosts } satisfies Chosen);
  return hosts;
}
