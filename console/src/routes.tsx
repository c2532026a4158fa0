import type { ComponentType, ReactNode } from "react";
import { createBrowserRouter, Navigate, type RouteObject, useSearchParams } from "react-router";
import { NewChatPage } from "./chat/new-chat-page.tsx";
import { Crash, NotFound } from "./shell/dead-ends.tsx";
import { Session } from "./shell/session.tsx";
import { Shell } from "./shell/shell.tsx";
import { agentPath } from "./ui/paths.ts";

/** CAIPE links to its editor as `?tab=agents&agent=<id>&step=<id>`. */
function Home(): ReactNode {
  const [query] = useSearchParams();
  if (query.get("tab") !== "agents") return <NewChatPage />;
  const id = query.get("agent");
  const search = new URLSearchParams({ step: query.get("step") ?? "basic" });
  return <Navigate replace to={id ? `${agentPath(id)}?${search}` : "/agents"} />;
}

/** A page whose code is fetched when it is first visited. */
function page<Name extends string>(
  path: string,
  name: Name,
  load: () => Promise<Record<Name, ComponentType>>,
): RouteObject {
  return { path, lazy: async () => ({ Component: (await load())[name] }) };
}

const pages: RouteObject[] = [
  { index: true, Component: Home },
  page("chat/:id", "ConversationPage", () => import("./chat/conversation-page.tsx")),
  page("approvals", "ApprovalsPage", () => import("./runs/approvals-page.tsx")),
  page("approvals/:id", "ApprovalPage", () => import("./runs/approval-page.tsx")),
  page("notifications", "NotificationsPage", () => import("./runs/notifications-page.tsx")),
  page("agents", "AgentsPage", () => import("./agents/agents-page.tsx")),
  page("agents/:id", "EditorPage", () => import("./agents/editor/editor-page.tsx")),
  page("agents/:id/cases", "CasesPage", () => import("./evaluations/cases-page.tsx")),
  page("agents/:id/ratings", "RatingsPage", () => import("./evaluations/ratings-page.tsx")),
  page("agents/:id/releases", "ReleasesPage", () => import("./evaluations/releases-page.tsx")),
  page("new-agent", "EditorPage", () => import("./agents/editor/editor-page.tsx")),
  page("runs", "RunsPage", () => import("./runs/runs-page.tsx")),
  page("runs/:id", "RunPage", () => import("./runs/run-page.tsx")),
  page("evaluations", "EvaluationsPage", () => import("./evaluations/evaluations-page.tsx")),
  page("evaluations/:id", "EvaluationPage", () => import("./evaluations/evaluation-page.tsx")),
  page("triggers", "TriggersPage", () => import("./triggers/triggers-page.tsx")),
  page("triggers/:id/:trigger", "TriggerPage", () => import("./triggers/trigger-page.tsx")),
  page("service-accounts", "ServiceAccountsPage", () => import("./account/service-accounts-page.tsx")),
  page("usage", "UsagePage", () => import("./usage/usage-page.tsx")),
  page("servers", "ServersPage", () => import("./admin/servers-page.tsx")),
  page("skills", "SkillsPage", () => import("./admin/skills-page.tsx")),
  page("secrets", "SecretsPage", () => import("./secrets/secrets-page.tsx")),
  page("models", "ModelsPage", () => import("./admin/models-page.tsx")),
  page("users", "UsersPage", () => import("./admin/users-page.tsx")),
  page("users/teams", "TeamsPage", () => import("./admin/teams-page.tsx")),
  page("audit", "AuditPage", () => import("./admin/audit-page.tsx")),
  page("system", "SystemPage", () => import("./admin/system-page.tsx")),
  page("memories", "MemoriesPage", () => import("./account/memories-page.tsx")),
  page("connections", "ConnectionsPage", () => import("./account/connections-page.tsx")),
  page("connections/callback", "CallbackPage", () => import("./account/callback-page.tsx")),
  page("api-keys", "ApiKeysPage", () => import("./account/api-keys-page.tsx")),
  { path: "*", Component: NotFound },
];

export const router = createBrowserRouter(
  [
    {
      element: (
        <Session>
          <Shell />
        </Session>
      ),
      HydrateFallback: () => null,
      ErrorBoundary: Crash,
      children: [{ ErrorBoundary: Crash, children: pages }],
    },
  ],
  { basename: import.meta.env.BASE_URL },
);
