import type { ReactNode } from "react";

/** By the name that `ui.gradient_theme` holds: two shades that white text is readable on. */
export const THEMES = new Map([
  ["indigo", ["#4263eb", "#5f3dc4"]],
  ["ocean", ["#1971c2", "#0b7285"]],
  ["forest", ["#237032", "#087f5b"]],
  ["sunset", ["#c2410c", "#c2255c"]],
  ["berry", ["#9c36b5", "#a61e4d"]],
  ["slate", ["#5c6670", "#343a40"]],
]);

interface Props {
  agent: { id: string; name: string; ui?: Record<string, unknown> | null };
  size?: number;
}

export function AgentAvatar({ agent: { id, name, ui }, size = 36 }: Props): ReactNode {
  const hash = [...id].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  const shades = THEMES.get(String(ui?.gradient_theme)) ?? [...THEMES.values()][hash % THEMES.size];
  const background = `linear-gradient(135deg, ${shades?.join()})`;
  const initial = /[\p{L}\p{N}]/u.exec(name)?.[0].toUpperCase();
  return (
    <span
      aria-hidden
      className="avatar"
      data-initial={initial}
      style={{ background, width: size, fontSize: size * 0.45 }}
    />
  );
}
