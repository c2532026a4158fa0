import { Badge } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import {
  Activity,
  Bell,
  BookOpen,
  Bot,
  ChartColumn,
  Cpu,
  FlaskConical,
  HeartPulse,
  Inbox,
  Lock,
  type LucideIcon,
  Plug,
  ScrollText,
  SquarePen,
  Users,
  Zap,
} from "lucide-react";
import type { ReactNode } from "react";
import { NavLink } from "react-router";
import { api } from "../api.ts";
import { ConversationList } from "../chat/conversation-list.tsx";
import { useMe } from "./session.tsx";
import { UserMenu } from "./user-menu.tsx";

function Item({ to, icon: Icon, children }: { to: string; icon: LucideIcon; children: ReactNode }): ReactNode {
  return (
    <NavLink to={to} end={to === "/"} className="side-link">
      <Icon />
      {children}
    </NavLink>
  );
}

export function Sidebar(): ReactNode {
  const { is_admin } = useMe();
  const { data: waiting = 0 } = useQuery({
    queryKey: ["approvals", "count"],
    queryFn: async () => (await api.approvals({ page_size: 1 })).total,
    refetchInterval: 20_000,
  });
  return (
    <div className="sidebar">
      <nav aria-label="Main">
        <Item to="/" icon={SquarePen}>
          New chat
        </Item>
        <Item to="/approvals" icon={Inbox}>
          Approvals
          {waiting > 0 && (
            <Badge color="indigo" variant="filled" size="sm" ml="auto">
              {waiting}
            </Badge>
          )}
        </Item>
        <Item to="/agents" icon={Bot}>
          Agents
        </Item>
        <Item to="/evaluations" icon={FlaskConical}>
          Evaluations
        </Item>
        <Item to="/triggers" icon={Zap}>
          Triggers
        </Item>
        <Item to="/runs" icon={Activity}>
          Runs
        </Item>
        <Item to="/notifications" icon={Bell}>
          Notifications
        </Item>
        <Item to="/usage" icon={ChartColumn}>
          Usage
        </Item>
        <div className="side-heading">Platform</div>
        <Item to="/servers" icon={Plug}>
          MCP servers
        </Item>
        <Item to="/skills" icon={BookOpen}>
          Skills
        </Item>
        <Item to="/secrets" icon={Lock}>
          Secrets
        </Item>
        <Item to="/models" icon={Cpu}>
          Models
        </Item>
        {is_admin && (
          <Item to="/users" icon={Users}>
            Users and teams
          </Item>
        )}
        {is_admin && (
          <Item to="/audit" icon={ScrollText}>
            Audit log
          </Item>
        )}
        {is_admin && (
          <Item to="/system" icon={HeartPulse}>
            System
          </Item>
        )}
      </nav>
      <ConversationList />
      <UserMenu />
    </div>
  );
}
