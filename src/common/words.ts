// How text is cut into words, for searches by keyword.

/** Scripts without spaces are taken a character at a time. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{M}\p{N}])+/gu;
const COMMON_WORDS = new Set("a an and are do does for in is it of on or s the to was what with".split(" "));
const MAX_QUERY_WORDS = 32;

export function wordsOf(text: string): string[] {
  const unaccented = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize();
  return (unaccented.toLowerCase().match(WORD) ?? []).filter((word) => !COMMON_WORDS.has(word));
}

/** Each word of a query costs a pass over the index, so only the first few count. */
export function boundedQuery(query: string): string {
  return [...new Set(wordsOf(query))].slice(0, MAX_QUERY_WORDS).join(" ");
}
