// Lists that are searched, and read a page at a time.
import { z } from "zod";
import type { StoredDocument, Where } from "../store/store.ts";

export const MAX_PAGE_SIZE = 100;

export interface Paging {
  /** From 1. */
  page: number;
  page_size: number;
}

export interface Search extends Paging {
  search?: string;
}

export const pagingSchema = z.object({ total: z.int(), page: z.int(), page_size: z.int(), has_more: z.boolean() });

export const pageSchema = <Item extends z.ZodType>(item: Item) => pagingSchema.extend({ items: z.array(item) });

export interface Page<Item> extends z.output<typeof pagingSchema> {
  items: Item[];
}

export function windowOf({ page, page_size }: Paging): { skip: number; limit: number } {
  return { skip: (page - 1) * page_size, limit: page_size };
}

export function pageOf<Item>(items: Item[], total: number, { page, page_size }: Paging): Page<Item> {
  return { items, total, page, page_size, has_more: page * page_size < total };
}

/** A page of a list that is all in memory. Only the items on that page are given to `view`. */
export async function pageFrom<Item, View>(
  all: readonly Item[],
  paging: Paging,
  view: (items: Item[]) => View[] | Promise<View[]>,
): Promise<Page<View>> {
  const { skip, limit } = windowOf(paging);
  return pageOf(await view(all.slice(skip, skip + limit)), all.length, paging);
}

/** As `containing`, for a list that is all in memory. */
export function matching<Item>(items: Item[], { search }: Search, textsOf: (item: Item) => (string | null)[]): Item[] {
  const wanted = search?.toLowerCase() ?? "";
  return items.filter((item) => textsOf(item).some((text) => text?.toLowerCase().includes(wanted)));
}

/** The condition that one of `fields` contains `text`. With no text, it matches everything. */
export function containing(text: string | undefined, ...fields: string[]): Where<StoredDocument> {
  return text ? { $or: fields.map((field) => ({ [field]: { $includes: text } })) } : {};
}
