import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Loadable } from "./states.tsx";

export interface Search<Data> {
  text: string;
  setText(text: string): void;
  query: Loadable<Data>;
}

/** For choosing among more things than one answer holds: the server narrows them as the user types. */
export function useSearch<Data>(key: unknown[], read: (search: string | undefined) => Promise<Data>): Search<Data> {
  const [text, setText] = useState("");
  const [settled] = useDebouncedValue(text.trim(), 200);
  const query = useQuery({
    queryKey: [...key, settled],
    queryFn: () => read(settled || undefined),
    placeholderData: keepPreviousData,
  });
  return { text, setText, query };
}
