// Applies an agent's PII rules to values of any shape and size.

import { isJsonObject } from "../common/exact-json.ts";
import { mapValues } from "../common/map-values.ts";
import { giveWay } from "../common/pace.ts";

/** Applies an agent's PII rules to a text. */
export type Screen = (text: string) => string;

const PIECE_CHARACTERS = 250_000;
/** Where no personal data can be cut in two. A card's number has spaces, but only after groups of up to six digits. */
const SAFE_CUT = /(?<!\d)\s|(?<=\d{7})\s|["<>]/g;

/** Screens every value in a piece of JSON. */
export function screenedValue(value: unknown, screen: Screen): unknown {
  if (Array.isArray(value)) return value.map((item) => screenedValue(item, screen));
  if (isJsonObject(value)) {
    return mapValues(value, (part) => screenedValue(part, screen));
  }
  // A card's number may have been sent as a number.
  const screened = screen(String(value));
  return screened === String(value) ? value : screened;
}

/** Screens a file's text a piece at a time, so that other runs are not held up. */
export async function screenedInPieces(text: string, screen: Screen): Promise<string> {
  let screened = "";
  for (let start = 0; start < text.length; await giveWay()) {
    SAFE_CUT.lastIndex = start + PIECE_CHARACTERS;
    const end = SAFE_CUT.exec(text)?.index ?? text.length;
    screened += screen(text.slice(start, end));
    start = end;
  }
  return screened;
}
