// Models as providers publish them, from Pydantic's genai-prices. Its data is in the package: nothing is fetched.
import type { PriceCalculation } from "@pydantic/genai-prices";
import type { Provider } from "../provider.ts";

/** The table's entries for a model, best first: the provider's own, and then its maker's. */
export async function listingsOf(id: string, listing: Provider["listing"]): Promise<PriceCalculation[]> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  // A proxy puts the maker's name first, as in `openai/gpt-6-sol`.
  const bareId = id.slice(id.lastIndexOf("/") + 1);
  return [calcPrice({}, id, listing), calcPrice({}, id), calcPrice({}, bareId)].flatMap((entry) => entry ?? []);
}

/** The same model may have another window at another provider. */
export async function publishedWindow(id: string, listing: Provider["listing"]): Promise<number | undefined> {
  const { waitForUpdate } = await import("@pydantic/genai-prices");
  const listed = (await listingsOf(id, listing)).map(({ model }) => model.context_window).find(Boolean);
  if (listed) return listed;

  // An open model at a host that the table lacks: the smallest window that any host gives it is the safe guess.
  const windows = ((await waitForUpdate()) ?? [])
    .flatMap(({ models }) => models)
    .flatMap((model) => (model.id === id && model.context_window) || []);
  return windows.length > 0 ? Math.min(...windows) : undefined;
}
