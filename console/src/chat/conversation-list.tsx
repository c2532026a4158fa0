import { ActionIcon, Button, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { Archive, ArchiveX } from "lucide-react";
import { lazy, type ReactNode, Suspense, useState } from "react";
import { NavLink } from "react-router";
import { api, type ConversationView } from "../api.ts";
import { AgentAvatar } from "../ui/agent-avatar.tsx";
import { dotted } from "../ui/format.ts";
import { chatPath } from "../ui/paths.ts";
import { SearchInput } from "../ui/search-input.tsx";
import { Loaded } from "../ui/states.tsx";
import { distinctItems } from "./distinct-items.ts";

const ConversationSearch = lazy(() => import("./conversation-search.tsx"));

function Entry({ conversation: { _id, title, agent, access_level } }: { conversation: ConversationView }): ReactNode {
  return (
    <NavLink to={chatPath(_id)} className="side-link" title={title}>
      <AgentAvatar agent={agent ?? { id: "", name: "" }} size={22} />
      <div className="entry">
        <Text inherit truncate>
          {title}
        </Text>
        <Text size="xs" c="dimmed" truncate>
          {dotted(access_level !== "owner" && "Shared", agent?.name ?? "Deleted agent", agent?.harness_name)}
        </Text>
      </div>
    </NavLink>
  );
}

function Latest({ archived }: { archived: boolean }): ReactNode {
  const query = useInfiniteQuery({
    queryKey: ["conversations", "list", archived],
    queryFn: ({ pageParam: page }) => api.conversations.list({ page, archived: archived || undefined }),
    initialPageParam: 1,
    getNextPageParam: ({ has_more, page }) => (has_more ? page + 1 : undefined),
    select: ({ pages }) => distinctItems(pages, ({ _id }) => _id),
    placeholderData: keepPreviousData,
  });
  return (
    <>
      <Loaded query={query} compact>
        {(conversations) =>
          conversations.length > 0 ? (
            conversations.map((conversation) => <Entry key={conversation._id} conversation={conversation} />)
          ) : (
            <Text size="xs" c="dimmed" p="xs">
              {archived ? "None found." : "Your chats will be listed here."}
            </Text>
          )
        }
      </Loaded>
      {query.hasNextPage && (
        <Button
          variant="subtle"
          size="xs"
          fullWidth
          loading={query.isFetchingNextPage}
          onClick={() => query.fetchNextPage()}
        >
          Show more
        </Button>
      )}
    </>
  );
}

export function ConversationList(): ReactNode {
  const [text, setText] = useState("");
  const [words] = useDebouncedValue(text.trim(), 300);
  const [archived, setArchived] = useState(false);
  const toggle = archived ? "Leave the archive" : "Show the archive";
  return (
    <nav aria-label="Conversations" className="conversations">
      <div className="side-heading">
        {archived ? "Archive" : "Conversations"}
        <ActionIcon size="sm" aria-label={toggle} title={toggle} onClick={() => setArchived(!archived)}>
          {archived ? <ArchiveX /> : <Archive />}
        </ActionIcon>
      </div>
      <SearchInput label="Search titles and messages" size="xs" search={{ text, setText }} />
      <div className="entries">
        <Suspense>{words ? <ConversationSearch words={words} /> : <Latest archived={archived} />}</Suspense>
      </div>
    </nav>
  );
}
