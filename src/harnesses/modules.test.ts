import { resolve } from "node:path";
import { expect, test } from "vitest";
import { importHarness, resolveModule } from "./modules.ts";

test("a missing file is reported where the operator would put it, even if the engine has one of that name", async () => {
  await expect(importHarness(resolveModule("./contract.ts"))).rejects.toThrow(resolve("contract.ts"));
});
