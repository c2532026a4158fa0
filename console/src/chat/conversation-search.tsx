// What the sidebar lists while there is text in its search box: matches in titles and in messages, archived or not.

import { Button, Highlight, Text } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import { Link } from "react-router";
import { api } from "../api.ts";
import { dotted } from "../ui/format.ts";
import { chatPath } from "../ui/paths.ts";
import { Loaded, Problem } from "../ui/states.tsx";
import { distinctItems } from "./distinct-items.ts";

/** The engine looks through a bounded number of conversations for each page, so it is asked until this many match. */
const ENOUGH = 10;

/** The query picks the branch that has the turn, and the fragment scrolls to it. */
const turnPath = (id: string, turnId: string): string => `${chatPath(id)}?branch=${turnId}#${turnId}`;

export default function ConversationSearch({ words }: { words: string }): ReactNode {
  const query = useInfiniteQuery({
    queryKey: ["conversations", "search", words],
    queryFn: ({ pageParam: from, signal }) => api.conversations.search({ q: words, from }, signal),
    initialPageParam: 0,
    getNextPageParam: ({ next }) => next,
    select: ({ pages }) => distinctItems(pages, ({ conversation }) => conversation._id),
  });
  const { data = [], error, hasNextPage, isFetching, fetchNextPage } = query;
  const wantsMore = hasNextPage && !isFetching && !error && data.length < ENOUGH;
  useEffect(() => {
    if (wantsMore) void fetchNextPage();
  }, [wantsMore, fetchNextPage]);

  return (
    <Loaded query={query} compact>
      {(hits) => (
        <>
          {hits.map(({ conversation: { _id, title, agent, is_archived }, match }) => (
            <Link
              key={_id}
              to={match ? turnPath(_id, match.turn_id) : chatPath(_id)}
              className="side-link"
              title={title}
            >
              <div className="entry">
                <Text inherit truncate>
                  {title}
                </Text>
                <Text size="xs" c="dimmed" truncate>
                  {dotted(is_archived && "Archived", agent?.name ?? "Deleted agent")}
                </Text>
                {match && (
                  <Highlight size="xs" lineClamp={4} highlight={words.split(/\s+/)}>
                    {match.snippet}
                  </Highlight>
                )}
              </div>
            </Link>
          ))}
          <Problem error={error} retry={query.refetch} />
          {hasNextPage ? (
            <Button variant="subtle" size="xs" fullWidth loading={isFetching} onClick={() => fetchNextPage()}>
              Search further back
            </Button>
          ) : (
            hits.length === 0 && (
              <Text size="xs" c="dimmed" p="xs" role="status">
                No title or message matches.
              </Text>
            )
          )}
        </>
      )}
    </Loaded>
  );
}
