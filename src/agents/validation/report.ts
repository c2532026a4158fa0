// What validation answers. The console imports this file and `fixes.ts`, so they import nothing of the server.

export type StepId = "basic" | "instructions" | "tools" | "skills" | "advanced";
export type Level = "native" | "emulated" | "unsupported" | "unavailable";
export type FieldPath = (string | number)[];

/** A change to a draft, as data. */
export interface Fix {
  id: string;
  field_path: string;
  /** `field_path` in parts, since a key may hold a dot. */
  path: FieldPath;
  operation: "remove" | "replace";
  value?: unknown;
  description: string;
  requires_confirmation: boolean;
}

export interface Issue {
  code: string;
  field_path: string;
  step_id: StepId;
  message: string;
  /** The entry of `allowed_fixes` that removes it. */
  fix_id?: string;
}

export interface CapabilityUse {
  name: string;
  /** Whether this draft uses it. */
  required: boolean;
  level: Level;
  field_path: string;
  step_id: StepId;
  severity: "info" | "error";
  constraints: Record<string, unknown>;
  message: string;
}

export interface ConversationImpact {
  has_existing_bindings: boolean;
  existing_policy: "pin" | "new_conversation" | "certified_transfer";
  new_conversations_use_selected_harness: boolean;
  certified_transfer_paths: { from: string; to: string }[];
}

export interface Report {
  request_id: string;
  valid: boolean;
  /** Null if the draft's `harness` cannot be read. */
  harness_id: string | null;
  certification: "certified" | "experimental" | "blocked";
  catalog_revision: string;
  config_fingerprint: string;
  capabilities: CapabilityUse[];
  errors: Issue[];
  warnings: Issue[];
  allowed_fixes: Fix[];
  conversation_impact: ConversationImpact;
}
