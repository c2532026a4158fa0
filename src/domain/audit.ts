// What the audit log can say was done. An action is a kind of thing, a dot, and a verb.

const DOCUMENT = ["create", "update", "delete"] as const;

const VERBS = {
  approval: ["approve", "edit", "reject", "expire"],
  form: ["submit", "dismiss"],
  tool: ["call"],
  agent: [...DOCUMENT, "stage", "rollout"],
  mcp_server: DOCUMENT,
  skill: DOCUMENT,
  llm_model: DOCUMENT,
  secret: ["set", "delete", "rotate"],
  connection: ["connect", "allow", "disallow", "revoke"],
  budget: ["set", "delete"],
  allowed_models: ["set"],
  user: ["create", "update", "link", "remove", "erase"],
  service_account: ["create", "delete"],
  session: ["start", "end"],
  key: ["create", "revoke"],
  conversation: ["share", "read", "write", "delete"],
  run: ["list", "read", "cancel"],
  evaluation: ["read", "cancel"],
  files: ["read", "write", "delete"],
  log: ["read"],
  audit: ["read"],
} as const;

export type AuditKind = keyof typeof VERBS;
export type AuditAction = { [Kind in AuditKind]: `${Kind}.${(typeof VERBS)[Kind][number]}` }[AuditKind];

export const AUDIT_KINDS = Object.keys(VERBS) as AuditKind[];
export const AUDIT_ACTIONS = AUDIT_KINDS.flatMap((kind) => VERBS[kind].map((verb) => `${kind}.${verb}` as AuditAction));

export const kindOf = (action: AuditAction): AuditKind => action.split(".")[0] as AuditKind;
