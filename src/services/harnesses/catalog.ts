import type { Access } from "../../access/access.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Catalog, HealthReport } from "../../harnesses/catalog.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";

export class HarnessCatalog {
  constructor(private readonly parts: { harnesses: Harnesses; access: Access }) {}

  /** Anyone may see it. */
  list(): Promise<Catalog> {
    return this.parts.harnesses.catalog();
  }

  /** Runs the harness's checks now, which may call its provider. For admins and the gateway. */
  async health(caller: Caller, id: string): Promise<HealthReport> {
    const { harnesses, access } = this.parts;
    if (!caller.viaGateway) await access.requireAdmin(caller);
    const installed = harnesses.find(id);
    if (!installed) throw new EngineError(404, "Unknown harness", { code: "harness_unknown" });
    return installed.health();
  }
}
