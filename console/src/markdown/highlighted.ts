// The grammars are large, so this is fetched with the first piece of code that is shown.
import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { common, createLowlight } from "lowlight";
import type { ReactNode } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";

const lowlight = createLowlight(common);

export default function Highlighted({ code, language }: { code: string; language: string }): ReactNode {
  // The grammars are looked up in a plain object, where `constructor` is found too.
  if (language.toLowerCase() in Object.prototype || !lowlight.registered(language)) return code;
  return toJsxRuntime(lowlight.highlight(language, code), { Fragment, jsx, jsxs });
}
