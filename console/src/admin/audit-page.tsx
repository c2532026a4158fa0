import { AUDIT_KINDS, type AuditAction } from "@engine/domain/audit.ts";
import { Badge, Button, Code, Group, NativeSelect, Stack, TextInput } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router";
import { type AuditRow, api } from "../api.ts";
import { CsvButton } from "../ui/csv-button.tsx";
import { Facts } from "../ui/facts.tsx";
import { Fold } from "../ui/fold.tsx";
import { dotted, inWords } from "../ui/format.ts";
import { NO_MATCH, Rows, withFilter } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { Loaded } from "../ui/states.tsx";

const PHRASES: Record<AuditAction, string> = {
  "approval.approve": "approved",
  "approval.edit": "edited and approved",
  "approval.reject": "rejected",
  "approval.expire": "expired the approval of",
  "form.submit": "filled in",
  "form.dismiss": "dismissed",
  "tool.call": "had an agent call",
  "agent.create": "created the agent",
  "agent.update": "changed the agent",
  "agent.stage": "staged a version of the agent",
  "agent.rollout": "changed the rollout of the agent",
  "agent.delete": "deleted the agent",
  "mcp_server.create": "added the server",
  "mcp_server.update": "changed the server",
  "mcp_server.delete": "deleted the server",
  "skill.create": "added the skill",
  "skill.update": "changed the skill",
  "skill.delete": "deleted the skill",
  "llm_model.create": "added the model",
  "llm_model.update": "changed the model",
  "llm_model.delete": "deleted the model",
  "secret.set": "set the secret",
  "secret.delete": "deleted the secret",
  "secret.rotate": "rotated the secrets' key",
  "connection.connect": "connected their account at",
  "connection.allow": "allowed an agent to use their account at",
  "connection.disallow": "stopped an agent from using their account at",
  "connection.revoke": "revoked their connection to",
  "budget.set": "set the budget",
  "budget.delete": "deleted the budget",
  "allowed_models.set": "set the allowed models",
  "user.create": "added",
  "user.update": "changed",
  "user.link": "made a sign-in link for",
  "user.remove": "removed",
  "user.erase": "erased",
  "service_account.create": "created the service account",
  "service_account.delete": "deleted the service account",
  "session.start": "signed in",
  "session.end": "signed out",
  "key.create": "created the key",
  "key.revoke": "revoked the key",
  "conversation.share": "changed the sharing of the conversation",
  "conversation.read": "read the conversation",
  "conversation.write": "took part in the conversation",
  "conversation.delete": "deleted the conversation",
  "run.list": "listed everyone's runs",
  "run.read": "read",
  "run.cancel": "stopped",
  "evaluation.read": "read the evaluation",
  "evaluation.cancel": "stopped the evaluation",
  "files.read": "read the files in",
  "files.write": "changed the files in",
  "files.delete": "deleted the files in",
  "log.read": "read the program's log of",
  "audit.read": "read the audit log",
};

const KINDS = [{ value: "", label: "Anything" }, ...AUDIT_KINDS.map((value) => ({ value, label: inWords(value) }))];
const TYPED_FILTERS = [
  { name: "actor", label: "Who", placeholder: "Email address or subject" },
  { name: "agent_id", label: "Agent's ID" },
  { name: "from", label: "From (UTC)", type: "date" },
  { name: "to", label: "To (UTC)", type: "date" },
];

function sentenceOf({ action, actor, actor_email, via, target, target_name, owner }: AuditRow): string {
  const who = actor_email ?? actor ?? (via === "host" ? "The operator" : "The engine");
  const what = target_name ?? target ?? (owner?.startsWith("erased-") && !action.startsWith("session.") && "(erased)");
  return [who, PHRASES[action], what].filter(Boolean).join(" ");
}

function Entry({ row }: { row: AuditRow }): ReactNode {
  const code = (text?: string): ReactNode => text && <Code style={{ overflowWrap: "anywhere" }}>{text}</Code>;
  return (
    <Row
      title={sentenceOf(row)}
      badges={row.unconfirmed && <Badge color="yellow">Unconfirmed</Badge>}
      description={dotted(new Date(row.at).toLocaleString(), row.agent_id !== row.target && row.agent_id, row.reason)}
    >
      <Fold summary={`Row ${row.sequence}`}>
        <Facts
          facts={{
            Action: row.action,
            By: dotted(row.actor, row.via),
            Owner: row.owner,
            Conversation: row.conversation_id,
            Run: row.run_id,
            Reason: row.reason,
            Arguments: row.arguments_removed ? "Removed" : code(row.arguments),
            "Edited to": code(row.edited_arguments),
            Note: row.arguments_cut && "Only the start of the arguments is kept.",
            Details: code(JSON.stringify(row.details)),
          }}
        />
      </Fold>
    </Row>
  );
}

export function AuditPage(): ReactNode {
  const [search, setSearch] = useSearchParams();
  const filters = Object.fromEntries(search);
  const query = useInfiniteQuery({
    queryKey: ["audit", filters],
    queryFn: ({ pageParam }) => api.audit.list({ ...filters, before: pageParam }),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: ({ has_more, cursor }) => (has_more ? cursor : undefined),
    select: ({ pages }) => pages.flatMap(({ items }) => items),
  });
  function filter(name: string, value: string): void {
    setSearch(withFilter(filters, name, value.trim()), { replace: true });
  }
  return (
    <Page
      title="Audit log"
      description="Who did what, newest first. A reading that is repeated within an hour is listed once."
      actions={<CsvButton path="/api/v1/audit" query={filters} />}
    >
      <Group gap="xs">
        <NativeSelect
          label="What"
          value={filters.action ?? ""}
          data={KINDS}
          onChange={({ target }) => filter("action", target.value)}
        />
        {TYPED_FILTERS.map(({ name, ...input }) => (
          <TextInput
            key={name}
            {...input}
            defaultValue={filters[name]}
            onBlur={({ target }) => filter(name, target.value)}
            onKeyDown={({ key, currentTarget }) => key === "Enter" && filter(name, currentTarget.value)}
          />
        ))}
      </Group>
      <Loaded query={query}>
        {(rows) => (
          <Stack gap="sm">
            <Rows query={query} empty={NO_MATCH}>
              {rows.map((row) => (
                <Entry key={row.sequence} row={row} />
              ))}
            </Rows>
            {query.hasNextPage && (
              <Button variant="default" loading={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
                Show older
              </Button>
            )}
          </Stack>
        )}
      </Loaded>
    </Page>
  );
}
