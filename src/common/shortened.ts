/** At most `length` characters, of which the last is an ellipsis if any were dropped. */
export function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}
