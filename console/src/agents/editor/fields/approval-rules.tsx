import { isCoding } from "@engine/domain/coding.ts";
import { UNCATALOGUED_TOOLS } from "@engine/tools/builtin/standard.ts";
import { ActionIcon, Autocomplete, Button, Checkbox, Group, NativeSelect } from "@mantine/core";
import { X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useProbe } from "../../../admin/probe.ts";
import { dotted, inWords } from "../../../ui/format.ts";
import { Row } from "../../../ui/row.tsx";
import { useDraft } from "../../../ui/use-draft.ts";
import { type EditedAgent, withKey } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";
import { useBuiltins } from "./builtin-tools.tsx";

type Policy = NonNullable<EditedAgent["approval_policy"]>;
type Rule = EditedAgent["interrupt_on"][string][string];
type SetRule = (server: string, name: string, rule: Rule | undefined) => void;

const BUILTIN = "builtin";
/** Stands for a coding harness's own tools. */
const PROGRAM = "program";
const DECISIONS = ["approve", "edit", "reject"] as const;
const POLICIES: { value: Policy; label: string }[] = [
  { value: "rules_only", label: "Change nothing" },
  { value: "sensitive_only", label: "Also ask before destructive tools" },
  { value: "never", label: "Run shell commands without asking" },
];

/** The last rule that fits a tool counts, so a tool is free of a `*` only if its own rule comes later. */
function noteOn(name: string, rules: Record<string, Rule>): string | undefined {
  const names = Object.keys(rules);
  const isFree = (one: string): boolean => !rules[one] && (!rules["*"] || names.indexOf(one) > names.indexOf("*"));
  if (!rules[name]) return isFree(name) ? "Runs without asking" : "Still asks, by the later rule for every tool";
  const free = name === "*" ? names.filter(isFree) : [];
  return free.length > 0 ? `Except ${free.join(", ")}` : undefined;
}

function RuleRow({ server, name, rule, set }: { server: string; name: string; rule: Rule; set: SetRule }): ReactNode {
  const rules = useEditor().draft.interrupt_on[server] ?? {};
  const everyTool = server === BUILTIN ? "Every built-in tool" : `Every tool of ${server}`;
  const title = name === "*" ? everyTool : name;
  const allowed = typeof rule === "object" ? rule.allowed_decisions : rule ? DECISIONS : [];
  function allow(decision: string, isAllowed: boolean): void {
    const allowed_decisions = DECISIONS.filter((one) => (one === decision ? isAllowed : allowed.includes(one)));
    set(server, name, allowed_decisions.length > 0 && { allowed_decisions });
  }
  const actions = (
    <Group gap="sm" role="group" aria-label={`Decisions for ${title}`}>
      {DECISIONS.map((decision) => (
        <Checkbox
          key={decision}
          size="xs"
          label={inWords(decision)}
          checked={allowed.includes(decision)}
          onChange={({ target }) => allow(decision, target.checked)}
        />
      ))}
      <ActionIcon
        aria-label={`Remove the rule for ${title}`}
        title="Remove"
        onClick={() => set(server, name, undefined)}
      >
        <X />
      </ActionIcon>
    </Group>
  );
  const description = dotted(name !== "*" && server, noteOn(name, rules));
  return <Row title={title} description={description} actions={actions} />;
}

function AddRule({ set }: { set: SetRule }): ReactNode {
  const { draft, stored } = useEditor();
  const servers = [...Object.keys(draft.allowed_tools), BUILTIN, ...(isCoding(draft) ? [PROGRAM] : [])];
  const typed = useDraft(`approval rule for ${stored?._id}`, { server: "", tool: "" });
  const { tool } = typed.value;
  const server = servers.find((id) => id === typed.value.server) ?? servers[0] ?? BUILTIN;
  // A server is only connected to once someone looks for one of its tools.
  const [isLooking, setLooking] = useState(false);
  const probed = useProbe(server, isLooking && server !== BUILTIN && server !== PROGRAM).data?.map(({ name }) => name);
  const builtins = useBuiltins().data?.map(({ id }) => id);
  const names = server === BUILTIN ? [...(builtins ?? []), ...UNCATALOGUED_TOOLS] : probed;

  function add(): void {
    set(server, tool.trim() || "*", true);
    typed.change({ tool: "" });
  }

  return (
    <Group gap="xs" align="flex-end">
      <NativeSelect
        label="Server"
        flex="1 1 9rem"
        data={servers}
        value={server}
        onChange={({ target }) => typed.change({ server: target.value })}
      />
      <Autocomplete
        label="Tool"
        flex="1 1 9rem"
        placeholder="Every tool"
        data={[...new Set(names)]}
        value={tool}
        onChange={(tool) => typed.change({ tool })}
        onFocus={() => setLooking(true)}
      />
      <Button variant="default" onClick={add}>
        Require approval
      </Button>
    </Group>
  );
}

export function ApprovalRules(): ReactNode {
  const {
    draft: { interrupt_on, approval_policy },
    readOnly,
    change,
  } = useEditor();
  const set: SetRule = (server, name, rule) => {
    const rules = withKey(interrupt_on[server] ?? {}, name, rule);
    change({ interrupt_on: withKey(interrupt_on, server, Object.keys(rules).length > 0 ? rules : undefined) });
  };
  const rows = Object.entries(interrupt_on).flatMap(([server, rules]) =>
    Object.entries(rules).map(([name, rule]) => (
      <RuleRow key={`${server} ${name}`} server={server} name={name} rule={rule} set={set} />
    )),
  );
  return (
    <Section
      title="Approvals"
      description="Calls that wait for a person, and what that person may decide."
      field="interrupt_on"
    >
      {rows.length > 0 && <ul className="panel rows">{rows}</ul>}
      {!readOnly && <AddRule set={set} />}
      <div className="inputs">
        <NativeSelect
          label="Besides these rules"
          data={POLICIES}
          value={approval_policy ?? "rules_only"}
          onChange={({ target }) => change({ approval_policy: target.value as Policy })}
        />
      </div>
    </Section>
  );
}
