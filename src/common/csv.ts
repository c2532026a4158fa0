type Cell = string | number | boolean | null | undefined;

/** A spreadsheet runs a cell that begins so as a formula, also after spaces and in the full-width forms. */
const FORMULA = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/;

function cellOf(value: Cell): string {
  // Spreadsheets in some languages do not read `1e-7`.
  if (typeof value === "number")
    return Number.isInteger(value) ? String(value) : value.toFixed(9).replace(/\.?0+$/, "");
  if (typeof value !== "string") return String(value ?? "");
  return `"${FORMULA.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/** The start of a file. Excel needs the byte order mark to read it as UTF-8. */
export const csvHeader = (names: readonly string[]): string => `\uFEFF${names.join(",")}\r\n`;

/** RFC 4180, with text that stays text in a spreadsheet. */
export function csvLines(rows: readonly (readonly Cell[])[]): string {
  return rows.map((row) => `${row.map(cellOf).join(",")}\r\n`).join("");
}
