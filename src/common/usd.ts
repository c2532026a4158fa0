/** With cents, and below a dime with as many places as two digits need. */
export function formatUsd(usd: number): string {
  const places = usd > 0 && usd < 0.1 ? Math.min(1 - Math.floor(Math.log10(usd)), 9) : 2;
  return `$${usd.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: places })}`;
}
