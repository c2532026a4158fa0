// What the TypeScript programs share. Each is the same refund desk, which ../desk.ts describes.
import { readFileSync } from "node:fs";
import { z } from "zod";

export const MESSAGE: string = JSON.parse(readFileSync(0, "utf8")).message;
export const MCP_URL = process.env.HARNESS_ENGINE_MCP_URL as string;

export const SCREEN = "Screen the message for abuse.";
export const CHECKS = Object.entries({ order: "Check the order.", policy: "Check the policy." });
export const ROUTE = "Route the customer to the right desk.";
export const DECLINED = "I cannot help with that.";

export const Verdict = z.object({ is_abuse: z.boolean() });
export const Refund = z.object({ order: z.string(), amount: z.number() });

export const refundPrompt = (findings: string[]): string =>
  `Refund what is due. ${findings.toSorted().join(" ")} It is ${new Date()}.`;

export async function refund(body: z.infer<typeof Refund>): Promise<string> {
  return (await fetch(`${process.env.SHOP_URL}/refunds`, { method: "POST", body: JSON.stringify(body) })).text();
}
