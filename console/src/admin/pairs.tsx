import { Textarea, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { binder } from "../ui/bind.ts";
import { ItemList } from "../ui/item-list.tsx";

interface Props {
  noun: string;
  /** For values that are the text of a file. */
  long?: boolean;
  initial: Record<string, string> | undefined;
  onChange(pairs: Record<string, string>): void;
}

/** Edits a map of names to text. */
export function Pairs({ noun, long, initial = {}, onChange }: Props): ReactNode {
  const [pairs, setPairs] = useState(Object.entries(initial).map(([name, text]) => ({ name, text })));
  function change(next: typeof pairs): void {
    setPairs(next);
    onChange(Object.fromEntries(next.map(({ name, text }) => [name.trim(), text])));
  }
  return (
    <ItemList noun={noun} items={pairs} blank={{ name: "", text: "" }} onChange={change}>
      {(pair, changePair) => {
        const bind = binder(pair, changePair);
        const fault = pairs.some((other) => other !== pair && other.name.trim() === pair.name.trim())
          ? "Each name can be used once."
          : "";
        return (
          <div className={long ? "monospace" : "inputs monospace"}>
            <TextInput
              label={long ? "Path" : "Name"}
              required
              ref={(input) => input?.setCustomValidity(fault)}
              {...bind("name")}
            />
            {long ? (
              <Textarea label="Content" autosize maxRows={10} {...bind("text")} />
            ) : (
              <TextInput label="Value" autoComplete="off" {...bind("text")} />
            )}
          </div>
        );
      }}
    </ItemList>
  );
}
