// A list that is read a page at a time. Its page and filters are in the address, so Back and reload keep them.
import { Button, Group, Stack, Text } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useSearchParams } from "react-router";
import { SearchInput } from "./search-input.tsx";
import { Empty, type EmptyProps, type Loadable, Loaded, Problem } from "./states.tsx";

type Filters = Record<string, string | undefined>;

/** The address's query once one filter is set. An empty value removes the filter. */
export const withFilter = (filters: Record<string, string>, name: string, value: string | null): [string, string][] =>
  Object.entries({ ...filters, [name]: value ?? "" }).filter(([, kept]) => kept);

export const NO_MATCH: EmptyProps = { icon: SearchX, title: "Nothing matches", description: "Try a wider search." };

interface Slice<Item> {
  items: Item[];
  has_more: boolean;
  total?: number;
}

export interface List<Item> {
  query: Loadable<Slice<Item>>;
  page: number;
  filters: Filters;
  /** Any change but of the page goes back to the first. */
  set(name: string, value: string | null): void;
}

export function useList<Item>(
  kind: string | string[],
  read: (query: { page: number }) => Promise<Slice<Item>>,
  refetchInterval?: number,
): List<Item> {
  const [search, setSearch] = useSearchParams();
  const { page: given, ...filters } = Object.fromEntries(search);
  const page = Math.max(Math.trunc(Number(given)) || 1, 1);
  const query = useQuery({
    queryKey: [...[kind].flat(), "list", page, filters],
    queryFn: () => read({ ...filters, page }),
    placeholderData: keepPreviousData,
    refetchInterval,
  });
  function set(name: string, value: string | null): void {
    setSearch(withFilter(filters, name, value), { replace: name !== "page" });
  }
  return { query, page, filters, set };
}

export function SearchBox({ list, label }: { list: List<unknown>; label: string }): ReactNode {
  const applied = list.filters.search ?? "";
  const [typed, setTyped] = useState<string>();
  const apply = useDebouncedCallback((text: string) => list.set("search", text), 200);
  useEffect(() => {
    if (typed === applied) setTyped(undefined);
  }, [typed, applied]);
  function setText(text: string): void {
    setTyped(text);
    apply(text);
  }
  return <SearchInput label={label} maw={360} search={{ text: typed ?? applied, setText }} />;
}

interface RowsProps {
  query: Loadable<unknown>;
  empty: EmptyProps;
  children: ReactNode[];
}

/** The rows that were last read, under a notice if reading them again has failed. */
export function Rows({ query, empty, children }: RowsProps): ReactNode {
  return (
    <>
      <Problem error={query.error} title="This list may be out of date" retry={query.refetch} />
      <div className="panel">{children.length > 0 ? <ul className="rows">{children}</ul> : <Empty {...empty} />}</div>
    </>
  );
}

interface ListingProps<Item> {
  list: List<Item>;
  empty: EmptyProps;
  children(item: Item): ReactNode;
}

export function Listing<Item>({ list: { query, page, filters, set }, empty, children }: ListingProps<Item>): ReactNode {
  const isNarrowed = page > 1 || Object.keys(filters).length > 0;
  const nothing = isNarrowed ? NO_MATCH : empty;
  const turn = (label: string, to: number, enabled: boolean): ReactNode => (
    <Button variant="default" size="xs" disabled={!enabled} onClick={() => set("page", String(to))}>
      {label}
    </Button>
  );
  return (
    <Loaded query={query}>
      {({ items, has_more, total }) => (
        <Stack gap="sm">
          <Rows query={query} empty={nothing}>
            {items.map(children)}
          </Rows>
          {(page > 1 || has_more) && (
            <Group gap="xs" justify="flex-end">
              <Text size="sm" c="dimmed" mr="auto" role="status">
                Page {page}
                {total !== undefined && ` · ${total.toLocaleString("en")} in all`}
              </Text>
              {turn("Previous", page - 1, page > 1)}
              {turn("Next", page + 1, has_more)}
            </Group>
          )}
        </Stack>
      )}
    </Loaded>
  );
}
