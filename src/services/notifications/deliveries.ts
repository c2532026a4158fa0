// The deliveries of notifications, for those who may edit what asked for them. Their content is not shown.
import type { Access } from "../../access/access.ts";
import { RESOURCES } from "../../access/resources.ts";
import { type Holder, holderOf } from "../../access/secrets/places.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { type Delivery, holderKey } from "../../notifications/delivery.ts";
import {
  KEPT_MILLISECONDS,
  type NoticeSource,
  type Notifications,
  type Notifier,
} from "../../notifications/notifications.ts";
import { type Page, type Paging, pageOf, windowOf } from "../paging.ts";
import type { DeliveryFilter, DeliveryView } from "./schemas.ts";

/** The right to change each kind of document. */
const EDITING = { agent: "write", mcp_server: "manage" } as const;

export function noticeSourceOf(type: keyof typeof EDITING, access: Pick<Access, "list">): NoticeSource {
  return {
    collection: RESOURCES[type].collection,
    async managedBy(caller, id) {
      // One whose `notify` has been removed can still have deliveries, if that edit is no older than they are kept.
      const editedLately = { updated_at: { $gte: new Date(Date.now() - KEPT_MILLISECONDS) } };
      const where = id === undefined ? { $or: [{ notify: { $exists: true } }, editedLately] } : { _id: id };
      return (await access.list<Notifier>(caller, EDITING[type], type, { where, fields: ["created_at"] })).items;
    },
  };
}

function viewDelivery(delivery: Delivery): DeliveryView {
  const { _id, holder_type, holder_id, type, title, url, format, status, attempts, sending, due_at } = delivery;
  return {
    id: _id,
    source: { type: holder_type, id: holder_id },
    type,
    title,
    run_id: delivery.run_id ?? null,
    url,
    format,
    status,
    attempts,
    http_status: delivery.http_status ?? null,
    error: delivery.error ?? null,
    created_at: delivery.created_at.toISOString(),
    attempted_at: delivery.attempted_at?.toISOString() ?? null,
    next_attempt_at: due_at && !sending ? due_at.toISOString() : null,
  };
}

export class Deliveries {
  constructor(private readonly notifications: Pick<Notifications, "deliveries" | "sources" | "resend">) {}

  /** Newest first. */
  async list(caller: Caller, { agent_id, status, ...paging }: DeliveryFilter & Paging): Promise<Page<DeliveryView>> {
    const { deliveries, sources } = this.notifications;
    const types = agent_id ? (["agent"] as const) : [...sources.keys()];
    const holders = await Promise.all(types.map((type) => this.#holders(caller, type, agent_id || undefined)));
    const where = { holder: { $in: holders.flat() }, ...(status && { status }) };
    const [found, total] = await Promise.all([
      deliveries.find({ where, sort: { created_at: -1 }, without: ["body"], ...windowOf(paging) }),
      deliveries.count(where),
    ]);
    return pageOf(found.map(viewDelivery), total, paging);
  }

  async resend(caller: Caller, id: string): Promise<DeliveryView> {
    await this.#require(caller, id);
    await this.notifications.resend(id);
    return viewDelivery(await this.#require(caller, id));
  }

  async #require(caller: Caller, _id: string): Promise<Delivery> {
    const [delivery] = await this.notifications.deliveries.find({ where: { _id }, without: ["body"] });
    const holders = delivery ? await this.#holders(caller, delivery.holder_type, delivery.holder_id) : [];
    if (!delivery || !holders.includes(delivery.holder)) throw new EngineError(404, "Notification not found");
    return delivery;
  }

  async #holders(caller: Caller, type: Holder["type"], id?: string): Promise<string[]> {
    const documents = (await this.notifications.sources.get(type)?.managedBy(caller, id)) ?? [];
    return documents.map((document) => holderKey(holderOf(type, document)));
  }
}
