import { useQuery } from "@tanstack/react-query";
import { api, type SecretView } from "../api.ts";

export const CHANGED_BY_SECRETS = ["secrets"];

export async function allSecrets(search?: string): Promise<SecretView[]> {
  const all: SecretView[] = [];
  for (let page = 1; ; page++) {
    const { items, has_more } = await api.secrets.list({ search, page, page_size: 100 });
    all.push(...items);
    if (!has_more) return all;
  }
}

export const referenceTo = ({ team, name }: SecretView): string => `\${secret:${team ? `${team}/` : ""}${name}}`;

/** A reference to each secret that the user may use, to suggest in a form. */
export function useSecretReferences(): string[] {
  const { data = [] } = useQuery({ queryKey: ["secrets", "all"], queryFn: () => allSecrets() });
  return data.filter(({ user }) => !user).map(referenceTo);
}
