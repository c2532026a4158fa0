import { NativeSelect, Switch } from "@mantine/core";
import { queryOptions, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, type MiddlewareKind, type MiddlewareList } from "../../../api.ts";
import { ItemList } from "../../../ui/item-list.tsx";
import { Loaded } from "../../../ui/states.tsx";
import { type EditedAgent, withKey } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";
import { type Setting, SettingInput } from "./setting-input.tsx";

type Entries = NonNullable<EditedAgent["features"]>["middleware"];

export const middlewareQuery = queryOptions({
  queryKey: ["middleware"],
  queryFn: async () => (await api.request<MiddlewareList>("GET", "/api/v1/middleware")).middleware,
  staleTime: Infinity,
});

export function defaultMiddleware(kinds: MiddlewareKind[]): Entries {
  return kinds.filter((kind) => kind.enabled_by_default).map(({ key }) => ({ type: key, enabled: true, params: {} }));
}

function settingsOf({ param_schema, default_params, model_params }: MiddlewareKind): Setting[] {
  const own = Object.entries(param_schema).map(([name, type]) => ({
    name,
    type,
    enum: type === "number" ? undefined : type.split("|"),
    default: default_params[name],
  }));
  return [...own, ...(model_params ? ["model_provider", "model_id"] : []).map((name) => ({ name, type: "string" }))];
}

export function Middleware(): ReactNode {
  const { draft, change } = useEditor();
  const catalog = useQuery(middlewareQuery);
  const own = draft.features?.middleware ?? [];
  // A list of the agent's own replaces the defaults, so the first edit starts from them.
  const entries = own.length > 0 ? own : defaultMiddleware(catalog.data ?? []);
  const set = (middleware: Entries): void => change({ features: { middleware } });
  const isOffered = ({ key, allow_multiple }: MiddlewareKind): boolean =>
    allow_multiple || !entries.some(({ type }) => type === key);
  return (
    <Section
      title="Middleware"
      description="Retries, limits and redaction around each call. With none listed, the defaults come back."
      field="features.middleware"
    >
      {entries.length > 0 && (
        <ItemList noun="middleware" items={entries} onChange={set}>
          {({ type, enabled, params }, changeOne) => {
            const kind = catalog.data?.find(({ key }) => key === type);
            return (
              <>
                <Switch
                  label={kind?.label ?? type}
                  description={kind?.description}
                  checked={enabled}
                  onChange={({ target }) => changeOne({ enabled: target.checked })}
                />
                <div className="inputs">
                  {kind &&
                    settingsOf(kind).map((setting) => (
                      <SettingInput
                        key={setting.name}
                        setting={setting}
                        value={params[setting.name]}
                        onChange={(value) => changeOne({ params: withKey(params, setting.name, value) })}
                      />
                    ))}
                </div>
              </>
            );
          }}
        </ItemList>
      )}
      <Loaded query={catalog} compact>
        {(kinds) => (
          <NativeSelect
            aria-label="Add middleware"
            maw={320}
            value=""
            data={[
              { value: "", label: "Add middleware" },
              ...kinds.filter(isOffered).map(({ key, label }) => ({ value: key, label })),
            ]}
            onChange={({ target }) => set([...entries, { type: target.value, enabled: true, params: {} }])}
          />
        )}
      </Loaded>
    </Section>
  );
}
