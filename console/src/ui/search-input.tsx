import { TextInput, type TextInputProps } from "@mantine/core";
import { Search } from "lucide-react";
import type { ReactNode } from "react";

interface Props extends Pick<TextInputProps, "size" | "maw"> {
  label: string;
  search: { text: string; setText(text: string): void };
}

export function SearchInput({ label, search, ...look }: Props): ReactNode {
  return (
    <TextInput
      type="search"
      aria-label={label}
      placeholder={label}
      leftSection={<Search />}
      maxLength={200}
      value={search.text}
      onChange={({ target }) => search.setText(target.value)}
      {...look}
    />
  );
}
