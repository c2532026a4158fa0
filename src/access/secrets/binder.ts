// Decides, at a save, which secret each `${secret:NAME}` means and which hosts may be non-public.
// Only what the save itself adds is bound with its caller's rights. Otherwise one editor, or another writer of the
// database, could plant a reference and wait for the secret's owner or an admin to save some other change.
import { isDeepStrictEqual } from "node:util";
import { closest } from "../../common/closest.ts";
import type { Caller } from "../../domain/caller.ts";
import { formatAuthority } from "../../domain/network.ts";
import { type Binding, secretsIn } from "../../domain/secrets.ts";
import { looksPublic } from "../../network/public-address.ts";
import type { Access } from "../access.ts";
import { teamsOf } from "../caller-teams.ts";
import {
  BIND_AGAIN,
  bindingAt,
  type Holder,
  hostFault,
  isGenuine,
  type ListedAuthority,
  nonPublicPlace,
  type Outlet,
  secretPlace,
  sign,
} from "./places.ts";
import { type ListedSecret, type Owner, type SecretRecord, secretId, type Vault } from "./vault.ts";

/** All that needs a binding in one version of a document. */
export interface Needs {
  outlets: Outlet[];
  hosts?: (ListedAuthority & Pick<Outlet, "path">)[];
}

export interface BindingRequest {
  caller: Caller;
  /** Left out for a new document. */
  stored?: Holder;
  /** The document's owner team, whose secrets come first. */
  team?: string;
  before: Needs;
  after: Needs;
}

export interface BindingFinding {
  /** One that ends in `#use` is a refusal of the caller, not a fault of the document. */
  code: string;
  path: Outlet["path"];
  message: string;
  /** It does not stop the save. */
  warning?: boolean;
}

export interface BindingPlan {
  findings: BindingFinding[];
  /** Whether the save binds anything anew, which it may do with no field changed. */
  bindsAnew: boolean;
  /** The bindings to store in the document. Call it only if every finding is a warning. */
  bindingsFor(holder: Holder): Promise<Binding[] | undefined>;
}

interface Outcome {
  kept?: Binding;
  made?: Omit<Binding, "proof">;
  finding?: Omit<BindingFinding, "path">;
}

/** What one save's decisions go by. */
interface Save extends BindingRequest {
  /** The references in the stored document, as they are written. */
  hadReferences: Set<string>;
  isAdmin: boolean;
  /** The caller's own. */
  teams: string[];
  /** Those that the stored document is bound to, by id. */
  records: Map<string, SecretRecord>;
  /** Those that the caller may use, of the owners that a reference could mean. */
  usable: ListedSecret[];
  signingKey?: string;
  keyFault?: string;
}

const MAX_REFERENCES = 100;

const warning = (code: string, message: string): Outcome["finding"] => ({ code, message, warning: true });
const refused = (code: string, message: string): Outcome => ({ finding: { code, message } });

function splitReference(reference: string): { team?: string; name: string } {
  const slash = reference.lastIndexOf("/");
  return { team: slash < 0 ? undefined : reference.slice(0, slash), name: reference.slice(slash + 1) };
}

const referencesOf = ({ outlets }: Needs): { outlet: Outlet; reference: string }[] =>
  outlets.flatMap((outlet) => secretsIn(outlet.template).map((reference) => ({ outlet, reference })));

/** Whether the stored document already sends this very text to this very destination. */
const isKept = ({ before }: Save, { template, destination }: Outlet): boolean =>
  before.outlets.some((had) => had.template === template && isDeepStrictEqual(had.destination, destination));

/** The owner team's, else the caller's own, else those of the caller's other teams. More than one is ambiguous. */
function meanings({ usable, team: ownerTeam, teams }: Save, reference: string): ListedSecret[] {
  const { team, name } = splitReference(reference);
  const named = usable.filter((record) => record.name === name);
  if (team) return named.filter((record) => record.team === team);
  const choices = [
    named.filter((record) => record.team && record.team === ownerTeam),
    named.filter((record) => record.subject),
    named.filter((record) => record.team && teams.includes(record.team)),
  ];
  return choices.find((records) => records.length > 0) ?? [];
}

function addedSecret(save: Save, outlet: Outlet, reference: string, place: string): Outcome {
  const about = `Secret '${reference}'`;
  if (save.keyFault) return refused("secrets_unavailable", save.keyFault);
  const [record, ...others] = meanings(save, reference);
  if (!record) {
    if (save.hadReferences.has(reference)) {
      return refused(
        "secret#use",
        `You may not use secret '${reference}', so you cannot change where or how it is sent.`,
      );
    }
    const meant = closest(
      reference,
      save.usable.map(({ name }) => name),
    );
    const advice = meant ? `Did you mean '${meant}'?` : "Set it with `harness-engine secrets set`, or in the console.";
    return refused("not_found", `${about} not found among yours and your teams'. ${advice}`);
  }
  if (others.length > 0) {
    const spellings = [record, ...others].map(({ team, name }) => `\${secret:${team}/${name}}`);
    return refused(
      "invalid_field",
      `Several of your teams have secret '${reference}'. Write ${spellings.join(" or ")}.`,
    );
  }
  const fault = hostFault(record, outlet);
  if (fault) return refused("secret#use", `${about} ${fault}.`);
  return { made: { place, secret: record._id, incarnation: record.incarnation } };
}

function keptSecret(save: Save, outlet: Outlet, reference: string, place: string): Outcome {
  const kept = bindingAt(save.stored, place);
  const unsent = (why: string): Outcome => ({ kept, finding: warning("not_found", `Secret '${reference}' ${why}`) });
  if (save.keyFault) return { kept, finding: warning("secrets_unavailable", save.keyFault) };
  if (!kept?.secret || !isGenuine(save.signingKey, save.stored, kept)) {
    return unsent(`was not bound here by a save through the engine, so requests are not sent. ${BIND_AGAIN}`);
  }
  const record = save.records.get(kept.secret);
  const fault = record && hostFault(record, outlet);
  if (fault) return unsent(`${fault}, so requests are not sent.`);
  if (record?.incarnation === kept.incarnation) return { kept };
  // Its owner had lent it to this very place, so one of them may lend the new one by saving again.
  const mayUse = record?.team
    ? save.isAdmin || save.teams.includes(record.team)
    : record?.subject === save.caller.subject;
  if (!record || !mayUse) return unsent(`has been deleted, so requests are not sent. To use another: ${BIND_AGAIN}`);
  return {
    made: { place, secret: record._id, incarnation: record.incarnation },
    finding: warning(
      "secret_bound_again",
      `Secret '${reference}' was deleted and set again. Saving binds the new one.`,
    ),
  };
}

/** Any host that an admin adds may be non-public, since a name does not show what it resolves to. */
function listedHost(save: Save, authority: ListedAuthority): Outcome {
  const place = nonPublicPlace(authority);
  const [name, isPublic] = [formatAuthority(authority), looksPublic(authority.host)];
  if (save.before.hosts?.some((had) => nonPublicPlace(had) === place)) {
    const kept = bindingAt(save.stored, place);
    if (isPublic || isGenuine(save.signingKey, save.stored, kept)) return { kept };
    const message = `${name} is not public, and no admin listed it, so it cannot be reached. As an admin: ${BIND_AGAIN}`;
    return { kept, finding: warning("no_effect", save.keyFault ?? message) };
  }
  if (save.isAdmin && !save.keyFault) return { made: { place } };
  if (isPublic) return {};
  if (save.isAdmin) return refused("secrets_unavailable", `Leave to reach ${name} cannot be signed. ${save.keyFault}`);
  return refused("non_public_host#use", `Only an admin may list ${name}, since it is not a public host.`);
}

export class Binder {
  constructor(
    private readonly vault: Vault,
    private readonly access: Pick<Access, "isAdmin" | "teams">,
  ) {}

  /** It writes nothing, so a draft can be checked with it. */
  async plan(request: BindingRequest): Promise<BindingPlan> {
    const [references, { hosts = [] }] = [referencesOf(request.after), request.after];
    const outcomes: (Outcome & Pick<Outlet, "path">)[] = [];
    const excess = references[MAX_REFERENCES];
    if (excess) {
      const message = `An agent or a server can refer to secrets ${MAX_REFERENCES} times at most.`;
      outcomes.push({ ...refused("invalid_field", message), path: excess.outlet.path });
    } else if (references.length + hosts.length > 0) {
      const save = await this.#gather(request);
      for (const { outlet, reference } of references) {
        const decide = isKept(save, outlet) ? keptSecret : addedSecret;
        outcomes.push({ ...decide(save, outlet, reference, secretPlace(outlet, reference)), path: outlet.path });
      }
      for (const host of hosts) outcomes.push({ ...listedHost(save, host), path: host.path });
    }
    const made = outcomes.flatMap((outcome) => outcome.made ?? []);
    return {
      findings: outcomes.flatMap(({ finding, path }) => (finding ? [{ ...finding, path }] : [])),
      bindsAnew: made.length > 0,
      bindingsFor: async (holder) => {
        const key = made.length > 0 ? await this.vault.signingKey() : "";
        const bindings = [...outcomes.flatMap(({ kept }) => kept ?? []), ...made.map((one) => sign(key, holder, one))];
        return bindings.length > 0 ? bindings : undefined;
      },
    };
  }

  async #gather(request: BindingRequest): Promise<Save> {
    const { caller, stored, after } = request;
    const [isAdmin, teams, keyFault, bound] = await Promise.all([
      this.access.isAdmin(caller),
      teamsOf(this.access, caller),
      this.vault.fault(),
      this.vault.read(stored?.harness_bindings?.flatMap(({ secret }) => secret ?? []) ?? []),
    ]);
    // An admin may use any team's secrets, but not another user's.
    const named = [request.team, ...referencesOf(after).map(({ reference }) => splitReference(reference).team)];
    const slugs = new Set([...teams, ...(isAdmin ? named.flatMap((team) => team ?? []) : [])]);
    const owners: Owner[] = [{ subject: caller.subject }, ...[...slugs].map((team) => ({ team }))];
    const listed = await this.vault.list(owners);
    // A record's id is covered by its encryption and by each binding, so its other fields count only if they agree.
    const usable = listed.filter((record) => record._id === secretId(record as Owner, record.name));
    const hadReferences = new Set(referencesOf(request.before).map(({ reference }) => reference));
    return { ...request, ...bound, hadReferences, isAdmin, teams, keyFault, usable };
  }
}
