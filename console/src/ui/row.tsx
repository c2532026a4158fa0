import { Group, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router";

interface Props {
  icon?: ReactNode;
  title: string;
  to?: string;
  badges?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** One item of a list. On a narrow screen its actions drop below it. */
export function Row({ icon, title, to, badges, description, actions, children }: Props): ReactNode {
  return (
    <li>
      <Group gap="xs">
        <Group gap="sm" wrap="nowrap" flex="1 1 11rem">
          {icon}
          <div>
            <Group gap="2px 8px" fz="sm">
              {to ? (
                <Link className="row-title" to={to}>
                  {title}
                </Link>
              ) : (
                <span className="row-title">{title}</span>
              )}
              {badges}
            </Group>
            <Text size="sm" c="dimmed" lineClamp={2}>
              {description}
            </Text>
          </div>
        </Group>
        <Group gap={6}>{actions}</Group>
      </Group>
      {children}
    </li>
  );
}
