import { Menu, Text, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Brain, Cable, ChevronsUpDown, CircleUser, FileCode, KeyRound, LogOut, Moon, Sun } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { Problem } from "../ui/states.tsx";
import { useMe } from "./session.tsx";
import { signOut } from "./sign-in.tsx";

export function UserMenu(): ReactNode {
  const { name, email, subject } = useMe();
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === "dark" ? "light" : "dark";
  const leaving = useMutation({ mutationFn: signOut });
  return (
    <div>
      <Problem error={leaving.error} title="You are still signed in" />
      <Menu position="top-start" width="target" withinPortal={false}>
        <Menu.Target>
          <button type="button" className="side-link" title="Account">
            <CircleUser />
            <Text span inherit truncate flex={1}>
              {name ?? email ?? subject}
            </Text>
            <ChevronsUpDown />
          </button>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Item component={Link} to="/memories" leftSection={<Brain />}>
            My memories
          </Menu.Item>
          <Menu.Item component={Link} to="/connections" leftSection={<Cable />}>
            My connections
          </Menu.Item>
          <Menu.Item component={Link} to="/api-keys" leftSection={<KeyRound />}>
            My API keys
          </Menu.Item>
          <Menu.Item component="a" href="/docs" target="_blank" leftSection={<FileCode />}>
            API reference
          </Menu.Item>
          <Menu.Item leftSection={other === "dark" ? <Moon /> : <Sun />} onClick={() => setColorScheme(other)}>
            Use the {other} theme
          </Menu.Item>
          <Menu.Divider />
          <Menu.Item leftSection={<LogOut />} onClick={() => leaving.mutate()}>
            Sign out
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
    </div>
  );
}
