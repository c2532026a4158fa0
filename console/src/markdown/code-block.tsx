import { lazy, memo, type ReactNode, Suspense, useState } from "react";
import { CopyButton } from "../ui/copy-button.tsx";
import { count } from "../ui/format.ts";

const MOST_HIGHLIGHTED = 20_000;
const MOST_SHOWN_AT_FIRST = 100_000;

const Highlighted = lazy(() =>
  import("./highlighted.ts").catch(() => ({ default: ({ code }: { code: string }) => code })),
);

interface Props {
  code: string;
  language?: string;
  label?: string;
}

export const CodeBlock = memo(({ code, language, label = language ?? "text" }: Props): ReactNode => {
  const [limit, setLimit] = useState(MOST_SHOWN_AT_FIRST);
  return (
    <div className="code-block">
      <div className="code-head">
        {label}
        <CopyButton text={code} label={`Copy ${label}`} />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <pre tabIndex={0}>
        {language && code.length <= MOST_HIGHLIGHTED ? (
          <Suspense fallback={code}>
            <Highlighted code={code} language={language} />
          </Suspense>
        ) : (
          code.slice(0, limit)
        )}
      </pre>
      {code.length > limit && (
        <button type="button" className="side-link" onClick={() => setLimit(Infinity)}>
          Show the other {count(code.length - limit, "character")}
        </button>
      )}
    </div>
  );
});
