// Applies an agent's PII rules to values of any shape and size.

import { mapLeaves } from "../common/map-json.ts";
import { giveWay } from "../common/pace.ts";

/** Applies an agent's PII rules to a text. */
export type Screen = (text: string) => string;

const PIECE_CHARACTERS = 250_000;
/** Where no personal data can be cut in two. A card's number has spaces, but only after groups of up to six digits. */
const SAFE_CUT = /(?<!\d)\s|(?<=\d{7})\s|["<>]/g;

/** Screens every value in a piece of JSON. */
export function screenedValue(value: unknown, screen: Screen): unknown {
  return mapLeaves(value, (leaf) => {
    // A card's number may have been sent as a number.
    const screened = screen(String(leaf));
    return screened === String(leaf) ? leaf : screened;
  });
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
