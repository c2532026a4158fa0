// The types of answers come from the schemas that the server declares them with. Only types are imported, so none of
// the server's code, and no Zod, ends up in the JavaScript.

import type { z } from "zod";
import type { newApiKeySchema } from "../api/auth/api-keys.ts";
import type { serviceAccountSchema } from "../api/console/service-accounts.ts";
import type { runNowSchema } from "../api/console/triggers.ts";
import type { createRunRequest } from "../api/runs/schemas.ts";
import type { agentFieldsSchema } from "../domain/agent.ts";
import type { NewEvent } from "../domain/events.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { TurnView } from "../domain/views.ts";
import type { newEvaluationSchema } from "../evaluation/schemas.ts";
import type { newServiceAccountSchema } from "../services/accounts/service-accounts.ts";
import type { newRatingSchema, savedCasesSchema } from "../services/evaluations/schemas.ts";
import type {
  receiptSchema,
  eventViewSchema as triggerEventSchema,
  triggerViewSchema,
} from "../services/triggers/schemas.ts";

export type { Team } from "../access/teams.ts";
export type { Fix, Issue, Report } from "../agents/validation/report.ts";
export type { Failure } from "../api/console/failures.ts";
export type { Usage } from "../domain/model.ts";
export type { CodeFile } from "../domain/program-code.ts";
export type {
  AlreadyRan,
  Decision,
  InterruptView,
  MessageView,
  ModelSpan,
  Part,
  Timeline,
  ToolDetail,
  ToolPart,
  ToolSpan,
  TurnView,
} from "../domain/views.ts";
export type { Catalog, Descriptor, HealthReport } from "../harnesses/catalog.ts";
export type { Settled } from "../journal/decisions.ts";
export type { LogItem } from "../journal/program-log.ts";
export type { AdmittedRun, EventView, RunView } from "../journal/views.ts";
export type {
  AgentLabel,
  AgentVersion,
  AgentView,
  AvailableSubagents,
  Dependants,
  Dependency,
  Picker,
  PickerAgent,
  Visibility,
} from "../services/agents/schemas.ts";
export type { AuditPage, AuditQuery, AuditRow } from "../services/audit/schemas.ts";
export type { Callback, Connect, ConnectionView, ConnectOutcome, Revocation } from "../services/connections/schemas.ts";
export type {
  Begun,
  ConversationHistory as History,
  ConversationPatch,
  ConversationView,
  Forked,
  ForkRequest,
  SearchResults,
  Sharing,
  SharingChange,
} from "../services/conversations/schemas.ts";
export type { DeliveryFilter, DeliveryView } from "../services/notifications/schemas.ts";
export type { Page } from "../services/paging.ts";
export type {
  ModelDeleted,
  ModelFields,
  ModelOption,
  ModelView,
  Probe,
  ServerFields,
  ServerView,
  SkillFields,
  SkillView,
} from "../services/registry/schemas.ts";
export type {
  Approval,
  ApprovalDetails,
  RunList,
  RunSummary,
  RunTimeline,
  TurnTimeline,
} from "../services/runs/list-schemas.ts";
export type { FailedRun, ProgramLog } from "../services/runs/program-logs.ts";
export type { Deleted } from "../services/saving.ts";
export type { SecretFields, SecretOwner, SecretRotation, SecretView } from "../services/secrets/schemas.ts";
export type {
  AllowedModelList,
  BudgetFields,
  BudgetView,
  Grouping,
  UsageQuery,
  UsageReport,
  UsageRow,
  UsageTotals,
} from "../services/spend/schemas.ts";
export type { Check } from "../services/system/checks.ts";
export type {
  Invitation,
  NewUser,
  Removal,
  TeamChange,
  TeamView,
  UserChange,
  UserView,
} from "../services/users/schemas.ts";
export type { SchemaStatus } from "../store/store.ts";

export interface Success<Data> {
  success: true;
  data: Data;
}

/** A frame of a run's stream: `event:` is its `type`, and `id:` its sequence. */
export type StreamEvent = NewEvent;
export type RunEvent = NewEvent & { sequence: number };

// Requests

export interface PageQuery {
  /** From 1. */
  page?: number;
  /** 1 to 100, by default 20. */
  page_size?: number;
}

export interface Revision {
  /** The `version` that the edit began from. If another is stored by now, the answer is 409 `REVISION_CONFLICT`. */
  expected_revision?: number;
}

type Fields = z.output<typeof agentFieldsSchema>;
/** Optional, so that code which was written before these existed still compiles. */
type NewerField = "approval_policy" | "workspace";

/** What a save may set. */
export type AgentFields = Omit<Fields, NewerField> & Partial<Pick<Fields, NewerField>>;

/** An update changes only the fields that it names, and a null clears one. */
export type AgentPatch = { [Field in keyof AgentFields]?: AgentFields[Field] | null };

/** A draft that is invalid (400 or 403) or stale (409 `HARNESS_VALIDATION_STALE`) fails with a fresh `report`. */
export interface SaveAgent extends AgentPatch, Revision {
  /** From the report that the editor last showed. */
  catalog_revision?: string;
  config_fingerprint?: string;
  /** Needed to give an agent to a team that the caller is not in. */
  confirm_not_member?: boolean;
}

export interface ValidateAgent {
  agent_config: AgentPatch;
  validation_context?: "create" | "update";
  /** For an update: the stored agent that `agent_config` changes. */
  agent_id?: string;
}

export interface NewConversation {
  title: string;
  client_type: "webui" | "api" | "cli" | "slack" | "webex";
  agent_id: string;
  metadata?: JsonObject;
  tags?: string[];
  idempotency_key?: string;
}

/** One message of the copy that a client may keep under /api/chat/conversations/{id}/messages. */
export interface ClientMessage {
  message_id: string;
  role: "user" | "assistant" | "system";
  content: string;
  metadata?: JsonObject;
  stream_events?: unknown[];
}

export interface RunQuery extends PageQuery {
  status?: TurnView["status"];
  agent_id?: string;
  conversation_id?: string;
  harness_id?: string;
  /** Everyone's runs. For admins. */
  all?: boolean;
  /** With `all`: only this user's. */
  owner_subject?: string;
}

type RunBody = z.input<typeof createRunRequest>;
type ResumeField = "interrupt_id" | "resume_data";

export type StartRun = Omit<RunBody, "command" | "conversation_id" | ResumeField> & {
  /** Any id of your choosing. Without one, a new conversation begins. */
  conversation_id?: string;
};

export type ResumeRun = Omit<RunBody, "command" | "message" | "files" | "edit" | "regenerate" | "branch"> &
  Required<Pick<RunBody, ResumeField>>;

export type NewRun = { agent_id: string; conversation_id: string; client_request_id?: string } & (
  | { message: string; files?: { name?: string; mime_type: string; data: string }[] }
  | { command: "resume"; interrupt_id: string; resume_data: ResumeData }
);

/** There is one decision for each of the interrupt's `tool_approvals`, in their order. */
export type ResumeData =
  | { type: "form_input"; values?: JsonObject; dismissed?: boolean }
  | { type: "client_tools"; results?: { output: string; is_error?: boolean }[]; dismissed?: boolean }
  | {
      type: "tool_approval";
      decisions: { decision: "approve" | "edit" | "reject"; edited_args?: JsonObject; reason?: string }[];
    };

// The names under which the first release exported these.
export type { ModelSpan as ModelStep, ToolSpan as ToolStep, TurnView as Turn } from "../domain/views.ts";

export type TriggerView = z.output<typeof triggerViewSchema>;
export type TriggerEvent = z.output<typeof triggerEventSchema>;
export type TriggerReceipt = z.output<typeof receiptSchema>;
export type RunNow = z.input<typeof runNowSchema>;
export type ServiceAccount = z.output<typeof serviceAccountSchema>;
export type NewServiceAccount = z.input<typeof newServiceAccountSchema>;
export type ServiceAccountKey = z.output<typeof newApiKeySchema>;

export type { Case } from "../domain/cases.ts";
export type {
  CaseResult,
  CheckResult,
  EvaluationView as Evaluation,
  Trial,
  Variant,
  VariantReport,
} from "../evaluation/schemas.ts";
export type NewEvaluation = z.input<typeof newEvaluationSchema>;
export type SavedCases = z.input<typeof savedCasesSchema>;
export type NewRating = z.input<typeof newRatingSchema>;
export type { Release, Step as ReleaseStep } from "../services/agents/releases.ts";
export type { CaseFromRun, MadeCase, RatingView as Rating } from "../services/evaluations/schemas.ts";
