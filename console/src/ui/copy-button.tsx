import { ActionIcon } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { Check, Copy } from "lucide-react";
import type { ReactNode } from "react";

export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const { copy, copied } = useClipboard();
  // Browsers give no clipboard to a page that is served without TLS.
  if (!navigator.clipboard) return null;
  return (
    <ActionIcon size="sm" aria-label={copied ? "Copied" : label} title={label} onClick={() => copy(text)}>
      {copied ? <Check /> : <Copy />}
    </ActionIcon>
  );
}
