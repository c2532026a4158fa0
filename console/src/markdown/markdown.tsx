// Untrusted Markdown. HTML in it is shown as text, and an image is a link, so nothing runs or loads by itself.
import "./markdown.css";
import { Component, memo, type ReactNode } from "react";
import ReactMarkdown, { type Components, type Options } from "react-markdown";
import remarkGfm from "remark-gfm";
import { splitBlocks } from "./blocks.ts";
import { CodeBlock } from "./code-block.tsx";

/** One tilde means "about" or a range, as in `5~10 days`. Only two strike text through. */
const PLUGINS: Options["remarkPlugins"] = [[remarkGfm, { singleTilde: false }]];

/** `href` is empty if its scheme is not a safe one. The engine's API trusts a click from here, as on a sign-in link. */
function isSafe(href: string | undefined): boolean {
  if (!href || href.startsWith("#") || !URL.canParse(href, location.href)) return false;
  const { origin, pathname } = new URL(href, location.href);
  return origin !== location.origin || pathname.startsWith(import.meta.env.BASE_URL);
}

function OutsideLink({ href, children }: { href?: string; children?: ReactNode }): ReactNode {
  if (!isSafe(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: OutsideLink,
  img: ({ src, alt }) => <OutsideLink href={src}>Image: {alt || src}</OutsideLink>,
  input: ({ checked }) => <input type="checkbox" aria-label="Done" checked={checked} disabled />,
  table: ({ children }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <div className="markdown-table" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  pre({ node }) {
    const [code] = node?.children ?? [];
    if (code?.type !== "element") return null;
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    return (
      <CodeBlock
        code={text.replace(/\n$/, "")}
        language={/language-(.+)/.exec(String(code.properties.className))?.[1]}
      />
    );
  },
};

const Parsed = memo(({ text }: { text: string }) => (
  <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
    {text}
  </ReactMarkdown>
));

/** Text that is nested deeply enough overflows the parser's stack, and must not take the conversation with it. */
class OrPlain extends Component<{ text: string; children: ReactNode }> {
  override state = { failed: false };

  static getDerivedStateFromError(): object {
    return { failed: true };
  }

  override render(): ReactNode {
    return this.state.failed ? <p className="plain-text">{this.props.text}</p> : this.props.children;
  }
}

export const Markdown = memo(({ text, streaming }: { text: string; streaming?: boolean }) => (
  <div className="markdown">
    <OrPlain text={text}>
      {splitBlocks(text, streaming).map((block) =>
        block.isPlain ? (
          <p key={block.start} className="plain-text">
            {block.text}
          </p>
        ) : (
          <Parsed key={block.start} text={block.text} />
        ),
      )}
    </OrPlain>
  </div>
));
