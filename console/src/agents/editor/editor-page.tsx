// Creating, editing, cloning and reading an agent are one page.
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useParams, useSearchParams } from "react-router";
import { api } from "../../api.ts";
import { Page } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { cloneOf, draftOf, newDraft } from "./draft.ts";
import type { Opening } from "./use-edit.ts";
import { Wizard } from "./wizard.tsx";

/** `Support (New)`, or `Support (New 2)` if that is taken, and so on. */
async function nameForClone(original: string): Promise<string> {
  const { items } = await api.agents.list({ search: `${original} (New`.slice(-100), page_size: 100 });
  const taken = new Set(items.map(({ name }) => String(name).toLowerCase()));
  let name = `${original} (New)`;
  for (let number = 2; taken.has(name.toLowerCase()); number++) name = `${original} (New ${number})`;
  return name;
}

async function open(id: string | undefined, source: string | null): Promise<Opening> {
  if (id) {
    const agent = await api.agents.get(id);
    return { name: `agent ${id}`, initial: draftOf(agent), agent };
  }
  if (!source) return { name: "new agent", initial: newDraft() };
  const original = await api.agents.get(source);
  return { name: `clone of ${source}`, initial: cloneOf(original, await nameForClone(original.name)) };
}

export function EditorPage(): ReactNode {
  const { id } = useParams();
  const source = useSearchParams()[0].get("from");
  // Read once for each visit: a draft must not start from an old copy, nor shift under the user.
  const query = useQuery({
    queryKey: ["opened-agent", id, source],
    queryFn: () => open(id, source),
    gcTime: 0,
    staleTime: Infinity,
  });
  if (query.data) return <Wizard key={query.data.name} opening={query.data} />;
  return (
    <Page title="Agent">
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}
