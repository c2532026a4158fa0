// A worker: it runs harnesses and shell commands for one binding, and has nothing but what the engine sends it.

import { type KeyObject, randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { z } from "zod";
import { deferred } from "../../common/deferred.ts";
import { localHarnesses } from "../../harnesses/built-in.ts";
import type { Harness } from "../../harnesses/contract.ts";
import { importHarness } from "../../harnesses/modules.ts";
import { describeHarness } from "../description.ts";
import { isSignedBy } from "../engine-key.ts";
import { CallError, type Handlers, Peer } from "../peer.ts";
import type { AttachedFile, SetupRequest } from "../programs/protocol.ts";
import {
  type Command,
  type Drive,
  type FileCopy,
  type FileVersions,
  type HarnessSource,
  type Launch,
  type Lease,
  MAX_STRANGER_MESSAGE_BYTES,
  PROTOCOL_VERSION,
  STALE_LEASE,
  type Sync,
  WORKER_MISMATCH,
} from "../protocol.ts";
import type { RestoreRequest, Root, SaveRequest } from "../snapshots/format.ts";
import { Folder } from "./folder.ts";
import { launchProgram } from "./program.ts";
import { ProgramFolder } from "./program-folder.ts";
import { ProgramWorkspace } from "./program-workspace.ts";
import { Python } from "./python.ts";
import { awaitText, place } from "./session-files.ts";
import { Shell } from "./shell.ts";
import { FolderSnapshots } from "./snapshots.ts";
import { LocalTurns } from "./turns.ts";

/** About as long as a string can be. A turn's first message holds the whole history. */
const MAX_ENGINE_MESSAGE_BYTES = 500 * 1024 * 1024;

const proofSchema = z.object({ binding: z.string(), generation: z.int(), signature: z.string() });

async function find(source: HarnessSource): Promise<Harness> {
  if ("module" in source) return importHarness(source.module);
  const harness = localHarnesses(source.claude).find(({ id }) => id === source.id);
  if (!harness) throw new Error(`There is no built-in harness '${source.id}'`);
  return harness;
}

export class Worker {
  readonly #harnesses = new Map<string, Harness>();
  readonly #folder: Folder;
  readonly #shell: Shell;
  readonly #snapshots: FolderSnapshots;
  readonly #program: ProgramFolder;
  readonly #programWorkspace: ProgramWorkspace;
  readonly #retired = deferred();
  #lease: Lease | undefined;
  /** The connection of the replica that holds the lease. */
  #holder: Peer | undefined;
  #isRetiring = false;

  /** `engineKey` gives the public key of the engine that it serves. `python` is for programs, in place of the system's. */
  constructor(
    home: string,
    private readonly engineKey: () => KeyObject,
    python?: string,
  ) {
    this.#folder = new Folder(home);
    this.#shell = new Shell(this.#folder);
    this.#snapshots = new FolderSnapshots(this.#folder);
    this.#program = new ProgramFolder(this.#folder, new Python(python));
    this.#programWorkspace = new ProgramWorkspace(this.#folder);
  }

  /** Resolves when the engine has no more use for this worker. */
  get retired(): Promise<void> {
    return this.#retired.promise;
  }

  /** A harness that is loaded stays as it is for whoever takes the worker over. */
  async load(source: HarnessSource): Promise<{ id: string; version: string }> {
    const found = await find(source);
    const harness = this.#harnesses.get(found.id) ?? found;
    await harness.load?.();
    await harness.health?.();
    this.#harnesses.set(harness.id, harness);
    return { id: harness.id, version: harness.version };
  }

  /** Resolves when the connection has closed. */
  async serve(stream: Socket): Promise<void> {
    const challenge = randomUUID();
    const handlers: Handlers = {
      hello: async ({ protocol }: { protocol?: unknown }) => {
        if (protocol !== PROTOCOL_VERSION) throw new CallError(`It speaks ${PROTOCOL_VERSION}`, WORKER_MISMATCH);
        return challenge;
      },
      authenticate: async (proof: unknown) => {
        const { signature, ...lease } = proofSchema.parse(proof);
        if (!isSignedBy(this.engineKey(), { ...lease, challenge, address: stream.localAddress }, signature)) {
          throw new Error("The signature is not that of the engine whose key this worker has");
        }
        this.#admit(peer, lease);
      },
    };
    const peer = new Peer(stream, handlers, MAX_STRANGER_MESSAGE_BYTES);
    const turns = new LocalTurns(peer);
    for (const [method, handle] of Object.entries(this.#methods(turns, peer))) {
      handlers[method] = async (params) => {
        if (peer !== this.#holder) throw new CallError("This connection holds no lease", STALE_LEASE);
        return handle(params);
      };
    }
    await peer.closed;
    turns.abortAll();
    if (peer !== this.#holder) return;
    this.#shell.interrupt();
    if (this.#isRetiring) this.#retired.resolve();
  }

  async close(): Promise<void> {
    this.#shell.interrupt();
    await Promise.allSettled([...this.#harnesses.values()].map(async (harness) => harness.close?.()));
  }

  #admit(peer: Peer, lease: Lease): void {
    const isFree = !this.#lease || (this.#lease.binding === lease.binding && !this.#isRetiring);
    if (!isFree) throw new Error("This worker is not that binding's");
    this.#advance(lease);
    if (this.#holder === peer) return;
    // Told so, the last holder disconnects without destroying the sandbox.
    this.#holder?.notify("superseded");
    this.#shell.interrupt();
    this.#holder = peer;
    peer.maxLineBytes = MAX_ENGINE_MESSAGE_BYTES;
  }

  #advance(lease: Lease): void {
    const isStale = this.#lease && lease.generation < this.#lease.generation;
    if (isStale) throw new CallError("A later turn has taken the sandbox over", STALE_LEASE);
    this.#lease = lease;
  }

  #methods(turns: LocalTurns, peer: Peer): Handlers {
    return {
      describe: async ({ module }: { module: string }) => describeHarness(await importHarness(module)),
      load: (source: HarnessSource) => this.load(source),
      drive: (drive: Drive) => {
        const lists = turns.receive(drive);
        this.#advance({ ...(this.#lease as Lease), generation: drive.generation });
        return turns.drive(this.#harnesses.get(drive.harnessId) as Harness, drive, lists);
      },
      produce: ({ token }: { token: string }) => turns.produce(token),
      abort: ({ token }: { token: string }) => turns.abort(token),
      retire: () => {
        this.#isRetiring = true;
      },
      ping: () => null,
      sync: (sync: Sync) => this.#folder.sync(sync),
      put: (file: FileCopy) => this.#folder.put(file),
      execute: (command: Command) => this.#shell.execute(command, peer.channels),
      launch: (launch: Launch) => {
        const role = launch.role === "workspace setup" ? undefined : launch.role;
        const around = role && this.#program.surroundings(role, this.#shell.environment().PATH as string);
        const placed = { ...launch, cwd: around?.cwd, env: { ...around?.env, ...launch.env } };
        return launchProgram(this.#folder, this.#shell, peer.channels, placed);
      },
      platform: () => this.#program.platform(),
      seal: ({ root }: { root: Root }) => this.#program.seal(root),
      beginSetup: (request: SetupRequest) => this.#program.beginSetup(request),
      endSetup: (request: SetupRequest) => this.#program.endSetup(request),
      linkCode: () => this.#programWorkspace.link(),
      attach: (file: AttachedFile) => this.#programWorkspace.attach(file),
      place,
      awaitText,
      interrupt: () => this.#shell.interrupt(),
      changes: () => this.#folder.changes(),
      get: ({ path }: { path: string }) => this.#folder.read(path)?.toString("base64"),
      saved: (versions: FileVersions) => this.#folder.markSaved(versions),
      saveSnapshot: (request: SaveRequest) => {
        this.#programWorkspace.unlink();
        return this.#snapshots.save(peer.channels, request);
      },
      restoreSnapshot: (request: RestoreRequest) => {
        if (request.root === "workspace") this.#programWorkspace.unlink();
        else this.#program.open();
        return this.#snapshots.restore(peer.channels, request);
      },
    };
  }
}
