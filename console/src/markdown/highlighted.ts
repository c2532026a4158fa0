// Fetched with the first piece of code that is shown. Together the grammars are large, so each comes when it is needed.
import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { createLowlight, type LanguageFn } from "lowlight";
import { type ReactNode, use } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";

/** By the names that a code block may give its language. */
const GRAMMARS: Record<string, () => Promise<{ default: LanguageFn }>> = {
  "bash sh zsh shell console": () => import("highlight.js/lib/languages/bash"),
  "c h": () => import("highlight.js/lib/languages/c"),
  "cpp c++ cc hpp": () => import("highlight.js/lib/languages/cpp"),
  "csharp c# cs": () => import("highlight.js/lib/languages/csharp"),
  css: () => import("highlight.js/lib/languages/css"),
  "diff patch": () => import("highlight.js/lib/languages/diff"),
  "dockerfile docker": () => import("highlight.js/lib/languages/dockerfile"),
  "go golang": () => import("highlight.js/lib/languages/go"),
  "graphql gql": () => import("highlight.js/lib/languages/graphql"),
  "ini toml": () => import("highlight.js/lib/languages/ini"),
  java: () => import("highlight.js/lib/languages/java"),
  "javascript js jsx mjs cjs": () => import("highlight.js/lib/languages/javascript"),
  "json jsonc": () => import("highlight.js/lib/languages/json"),
  "kotlin kt": () => import("highlight.js/lib/languages/kotlin"),
  lua: () => import("highlight.js/lib/languages/lua"),
  "makefile make": () => import("highlight.js/lib/languages/makefile"),
  "markdown md": () => import("highlight.js/lib/languages/markdown"),
  "perl pl": () => import("highlight.js/lib/languages/perl"),
  php: () => import("highlight.js/lib/languages/php"),
  "python py": () => import("highlight.js/lib/languages/python"),
  r: () => import("highlight.js/lib/languages/r"),
  "ruby rb": () => import("highlight.js/lib/languages/ruby"),
  "rust rs": () => import("highlight.js/lib/languages/rust"),
  scss: () => import("highlight.js/lib/languages/scss"),
  sql: () => import("highlight.js/lib/languages/sql"),
  swift: () => import("highlight.js/lib/languages/swift"),
  "typescript ts tsx mts": () => import("highlight.js/lib/languages/typescript"),
  "xml html svg": () => import("highlight.js/lib/languages/xml"),
  "yaml yml": () => import("highlight.js/lib/languages/yaml"),
};

const lowlight = createLowlight();
const fetched = new Map<string, Promise<unknown>>();

export default function Highlighted({ code, language }: { code: string; language: string }): ReactNode {
  const name = language.toLowerCase();
  const [, load] = Object.entries(GRAMMARS).find(([names]) => names.split(" ").includes(name)) ?? [];
  if (!load) return code;
  const loading =
    fetched.get(name) ??
    load().then(
      (grammar) => lowlight.register(name, grammar.default),
      () => {},
    );
  fetched.set(name, loading);
  use(loading);
  return lowlight.registered(name) ? toJsxRuntime(lowlight.highlight(name, code), { Fragment, jsx, jsxs }) : code;
}
