// What MCP servers, skills and models each tell the page and the dialog that they share.
import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Dependency, Page } from "../api.ts";

export interface Item {
  _id: string;
  name: string;
  version: number;
  created_at?: string;
  config_driven?: boolean;
  owner_team_slug?: string | null;
  /** Only in the answer to a save. */
  warnings?: string[];
  permissions: { can_manage: boolean };
}

export interface FormProps<Values> {
  value: Values;
  isNew: boolean;
  /** Of the last save. */
  error: Error | null;
  change(values: Partial<Values>): void;
}

/** `Values` are what its form holds, `Fields` what a save sends, and `View` what the API answers. */
export interface Registry<Values, Fields, View> {
  /** Its key in the cache. */
  kind: string;
  type: Dependency["type"];
  title: string;
  noun: string;
  description: string;
  /** Of deleting one. */
  consequence: string;
  icon: LucideIcon;
  adminsOnly?: boolean;
  /** Whether it can have an owner team, or be shared with other teams as well. */
  sharing?: "owner" | "teams";
  calls: {
    list(query: { page: number }): Promise<Page<View>>;
    get(id: string): Promise<View>;
    create(fields: Fields): Promise<View>;
    update(id: string, fields: Fields & { expected_revision: number }): Promise<View>;
    delete(id: string): Promise<unknown>;
  };
  valuesOf(stored: View | undefined): Values;
  fieldsOf(values: Values): Fields;
  /** What of a draft may be written to the browser's storage. */
  storable?(values: Partial<Values>): Partial<Values>;
  /** For the values whose label is not their name in words. */
  labels?: Record<string, string>;
  Form(props: FormProps<Values>): ReactNode;
  summary(item: View): { badges?: ReactNode; description: string; actions?: ReactNode; warnings?: string[] };
}
