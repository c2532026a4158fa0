import { type CSSVariablesResolver, createTheme } from "@mantine/core";

const dialog = {
  defaultProps: { closeButtonProps: { "aria-label": "Close" } },
  styles: { title: { fontWeight: 600 } },
};

export const theme = createTheme({
  primaryColor: "indigo",
  primaryShade: 8,
  defaultRadius: "md",
  respectReducedMotion: true,
  cursorType: "pointer",
  headings: {
    fontWeight: "650",
    sizes: { h1: { fontSize: "1.5rem" }, h2: { fontSize: "1rem" }, h3: { fontSize: "0.9rem" } },
  },
  components: {
    Modal: dialog,
    Drawer: dialog,
    Badge: { defaultProps: { variant: "light", color: "gray", tt: "none", fw: 600, radius: "sm" } },
    ActionIcon: { defaultProps: { variant: "subtle", color: "gray" } },
    // It adds what was typed when it loses the focus. ui/stray-clicks.ts keeps that from spoiling a click.
    TagsInput: { defaultProps: { "data-commits-on-blur": true } },
    Anchor: { defaultProps: { underline: "always", inherit: true } },
    Menu: { defaultProps: { position: "bottom-end", shadow: "md", withInitialFocusPlaceholder: false } },
  },
});

/** Mantine's own shades for these fall short of WCAG's contrast for small text. */
export const colors: CSSVariablesResolver = () => ({
  variables: { "--mantine-color-red-filled": "#c92a2a" },
  light: {
    "--mantine-color-dimmed": "#5a626b",
    "--mantine-color-placeholder": "#6c747d",
    "--mantine-color-error": "#b42323",
    "--mantine-color-red-light-color": "#a61e1e",
    "--mantine-color-teal-light-color": "#066649",
    "--mantine-color-yellow-light-color": "#7a4b00",
    "--surface": "#f6f7f9",
    "--line": "#e2e5e9",
  },
  dark: {
    "--mantine-color-text": "#e2e2e2",
    "--mantine-color-dimmed": "#a9a9a9",
    "--mantine-color-placeholder": "#9c9c9c",
    "--mantine-color-error": "#ff8f8f",
    "--surface": "#1c1c1c",
    "--line": "#3a3a3a",
  },
});
