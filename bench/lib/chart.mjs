// Bar charts side by side, as one SVG that reads on a light page and on a dark one.
import { shown } from "./publish.mjs";

const [LABELS, PANEL, BAR, ROW, TOP] = [150, 210, 150, 26, 34];

/** @type {(rows: { name: string, ours: boolean }[], panels: { title: string, values: number[] }[]) => string} */
export function barCharts(rows, panels) {
  const text = (x, y, content, more = "") => `<text x="${x}" y="${y}" ${more}>${content}</text>`;
  const labels = rows.map(({ name }, row) => text(LABELS - 10, TOP + row * ROW + 14, name, 'text-anchor="end"'));
  const bars = panels.flatMap(({ title, values }, column) => {
    const x = LABELS + column * PANEL;
    const drawn = values.map((value, row) => {
      const [y, width] = [TOP + row * ROW, Math.ceil((value / Math.max(...values)) * BAR)];
      const fill = rows[row].ours ? "#2f81f7" : "#9198a1";
      const bar = `<rect x="${x}" y="${y}" width="${width}" height="18" rx="2" fill="${fill}"/>`;
      return bar + text(x + width + 6, y + 14, shown(value));
    });
    return [text(x, 18, title, 'font-weight="600"'), ...drawn];
  });
  const size = `width="${LABELS + panels.length * PANEL}" height="${TOP + rows.length * ROW}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#768390">`,
    `<title>${panels.map(({ title }) => title).join("; ")}</title>`,
    ...labels,
    ...bars,
    "</svg>\n",
  ].join("\n");
}
