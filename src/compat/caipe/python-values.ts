// Python objects as LangGraph stores them: MessagePack, with an extension for each way of rebuilding an object.

import { decode, ExtData } from "@msgpack/msgpack";
import { numberOf } from "../../common/exact-json.ts";
import { mapValues } from "../../common/map-values.ts";

const KEYWORD_ARGUMENTS = 2;
const PYDANTIC_V1 = 4;
const PYDANTIC_V2 = 5;
const SNAPSHOT = 7;

export interface Serialized {
  type: string;
  bytes: Uint8Array;
}

function withoutBigInts(value: unknown): unknown {
  if (typeof value === "bigint") return numberOf(String(value));
  if (Array.isArray(value)) return value.map(withoutBigInts);
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return mapValues(value as Record<string, unknown>, withoutBigInts);
}

/** A 64-bit integer, such as an id in a call that waits for approval, keeps every digit. */
const read = (bytes: Uint8Array): unknown => withoutBigInts(decode(bytes, { useBigInt64: true }));

/** Objects inside stay encoded until `fieldsOf` opens them, since most of a checkpoint is of no use here. */
export function deserialize({ type, bytes }: Serialized): unknown {
  if (type !== "msgpack") throw new Error(`Values of type '${type}' cannot be read`);
  return read(bytes);
}

/** An object's fields, or a snapshot's content. Any other value is given back as it is. */
export function fieldsOf(value: unknown): unknown {
  if (!(value instanceof ExtData)) return value;
  const content = read(value.data as Uint8Array);
  if (value.type === SNAPSHOT) return content;
  const [_module, _name, fields] = content as unknown[];
  return [KEYWORD_ARGUMENTS, PYDANTIC_V1, PYDANTIC_V2].includes(value.type) ? fields : undefined;
}
