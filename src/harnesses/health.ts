// Loads a harness's SDK, and keeps track of whether the harness works.
import { lazy } from "../common/lazy.ts";
import type { Log } from "../common/log.ts";
import type { HarnessOutline } from "./contract.ts";
import type { Placement } from "./placement.ts";

const PATIENCE_MS = 5000;

function withinPatience(check: Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("The health check did not answer")), PATIENCE_MS).unref();
    check.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export class Health {
  isHealthy = true;
  loadFailed = false;
  /** How many callers wait for `load`. */
  loading = 0;

  readonly #load = lazy(async () => (this.placement ? this.placement.prepare() : this.harness.load?.()));
  #checkedAt = 0;
  #checking: Promise<void> | undefined;

  constructor(
    private readonly harness: HarnessOutline,
    private readonly placement: Placement | undefined,
    private readonly log: Log,
  ) {}

  /** False until it has been checked. */
  get wasLastSeenWell(): boolean {
    return this.isHealthy && this.#checkedAt > 0;
  }

  /** Never rejects: a failure makes the harness unhealthy. */
  async load(): Promise<void> {
    this.loading++;
    try {
      await this.#load();
      this.loadFailed = false;
    } catch (error) {
      this.loadFailed = true;
      this.#fellSick(error);
    } finally {
      this.loading--;
    }
  }

  /** Never rejects. Callers that come together share one check. */
  check(maxAgeMs: number): Promise<void> | undefined {
    if (Date.now() - this.#checkedAt < maxAgeMs) return undefined;
    this.#checking ??= withinPatience(this.#probe())
      .then(
        () => {
          this.isHealthy = true;
        },
        (error: unknown) => this.#fellSick(error),
      )
      .finally(() => {
        this.#checkedAt = Date.now();
        this.#checking = undefined;
      });
    return this.#checking;
  }

  async #probe(): Promise<void> {
    if (this.loadFailed) await this.#load();
    this.loadFailed = false;
    await this.placement?.check();
    await this.harness.health?.();
  }

  #fellSick(error: unknown): void {
    if (this.isHealthy) this.log.error({ err: error, harness: this.harness.id }, "A harness is unhealthy");
    this.isHealthy = false;
  }
}
