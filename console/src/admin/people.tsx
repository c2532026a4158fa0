// What the pages of users and of teams share.
import type { ReactNode } from "react";
import { NavLink } from "react-router";
import type { UserView } from "../api.ts";

export const labelOf = ({ email, subject }: UserView): string => email ?? subject;

export function PeopleTabs(): ReactNode {
  return (
    <nav className="tabs" aria-label="Users and teams">
      <NavLink to="/users" end>
        Users
      </NavLink>
      <NavLink to="/users/teams">Teams</NavLink>
    </nav>
  );
}
