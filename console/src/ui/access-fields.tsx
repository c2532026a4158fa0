import { MultiSelect, NativeSelect } from "@mantine/core";
import type { ReactNode } from "react";
import type { Visibility } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { fieldError } from "./faults.ts";
import { useTeams } from "./lookups.ts";
import { Problem } from "./states.tsx";

export interface Access {
  visibility?: Visibility | null;
  owner_team_slug?: string | null;
  shared_with_teams?: string[] | null;
}

interface Props {
  value: Access;
  /** Whether it can be shared with teams other than its owner. */
  shareable?: boolean;
  /** Of the last save. */
  error?: unknown;
  onChange(change: Access): void;
}

/** Who owns and who may use an agent, a skill or a server. */
export function AccessFields({ value, shareable, error, onChange }: Props): ReactNode {
  const { is_admin } = useMe();
  const teams = useTeams();
  const [visibility, owner, shared] = [
    value.visibility ?? "private",
    value.owner_team_slug ?? "",
    value.shared_with_teams ?? [],
  ];
  // A stored team stays on offer even if the user is not in it.
  const slugs = new Set([...(teams.data ?? []).map(({ slug }) => slug), owner, ...shared].filter(Boolean));
  const options = [...slugs].map((slug) => ({
    value: slug,
    label: teams.data?.find((team) => team.slug === slug)?.name ?? slug,
  }));
  const lacksTeam = visibility === "team" && !owner && !(shareable && shared.length > 0);
  const advice =
    teams.data?.length === 0
      ? "You are in no team, so you cannot share with one."
      : "Choose a team, or nobody else can use it.";
  /** Naming a team does nothing for something private, so it opens it to teams. */
  const changeTeams = (change: Access): void =>
    onChange(visibility === "private" ? { ...change, visibility: "team" } : change);
  return (
    <>
      <Problem error={teams.error} title="Teams could not be loaded" retry={teams.refetch} />
      <div className="inputs">
        <NativeSelect
          label="Visibility"
          value={visibility}
          ref={(select) => select?.setCustomValidity(lacksTeam ? advice : "")}
          error={lacksTeam ? advice : fieldError(error, "visibility")}
          onChange={({ target }) => onChange({ visibility: target.value as Visibility })}
          data={[
            { value: "private", label: "Only its owner" },
            { value: "team", label: "Teams" },
            { value: "global", label: is_admin ? "Everyone" : "Everyone (set by admins)", disabled: !is_admin },
          ]}
        />
        <NativeSelect
          label="Owner team"
          value={owner}
          error={fieldError(error, "owner_team_slug")}
          onChange={({ target }) =>
            target.value ? changeTeams({ owner_team_slug: target.value }) : onChange({ owner_team_slug: null })
          }
          data={[{ value: "", label: "None" }, ...options]}
        />
        {shareable && (
          <MultiSelect
            label="Shared with"
            placeholder={shared.length > 0 ? undefined : "No other team"}
            searchable
            nothingFoundMessage="No other team"
            data={options.filter((team) => team.value !== owner || shared.includes(owner))}
            value={shared}
            error={fieldError(error, "shared_with_teams")}
            onChange={(shared_with_teams) => changeTeams({ shared_with_teams })}
          />
        )}
      </div>
    </>
  );
}
