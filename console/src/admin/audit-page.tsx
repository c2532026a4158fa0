import { ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { type AuditView, api } from "../api.ts";
import { dotted } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";

const VERBS: Record<AuditView["action"], string> = {
  list: "listed",
  read: "read",
  write: "changed",
  cancel: "stopped",
  delete: "deleted",
  erase: "erased",
  create: "added",
  link: "made a sign-in link for",
};

function objectOf({ action, type, id, owner, user_email }: AuditView): string {
  if (type === "user") return user_email ?? (id && action !== "erase" ? `the user ${id}` : "a user");
  if (type === "log") return `a program's log from a run of ${user_email ?? owner ?? "another user"}`;
  const things = type === "files" ? type : action === "list" ? `${type}s` : `a ${type}`;
  return `${things} of ${user_email ?? owner ?? (action === "list" ? "other users" : "another user")}`;
}

const EMPTY = { icon: ScrollText, title: "Nothing is recorded yet" };

export function AuditPage(): ReactNode {
  const list = useList("audit", ({ page }) => api.audit({ page }));
  return (
    <Page
      title="Audit log"
      description="What admins have opened of others' content, and done to users. An act that is repeated within an hour is listed once."
    >
      <Listing list={list} empty={EMPTY}>
        {(entry) => (
          <Row
            key={[entry.at, entry.admin, entry.action, entry.type, entry.id].join()}
            title={`${entry.admin_email ?? entry.admin} ${VERBS[entry.action]} ${objectOf(entry)}`}
            description={dotted(new Date(entry.at).toLocaleString(), entry.type !== "user" && entry.id)}
          />
        )}
      </Listing>
    </Page>
  );
}
