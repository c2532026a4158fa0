// Python objects as LangGraph stores them: MessagePack, with an extension for each way of rebuilding an object.
import { decode, ExtData } from "@msgpack/msgpack";

const KEYWORD_ARGUMENTS = 2;
const PYDANTIC_V1 = 4;
const PYDANTIC_V2 = 5;
const SNAPSHOT = 7;

export interface Serialized {
  type: string;
  bytes: Uint8Array;
}

/** Objects inside stay encoded until `fieldsOf` opens them, since most of a checkpoint is of no use here. */
export function deserialize({ type, bytes }: Serialized): unknown {
  if (type !== "msgpack") throw new Error(`Values of type '${type}' cannot be read`);
  return decode(bytes);
}

/** An object's fields, or a snapshot's content. Any other value is given back as it is. */
export function fieldsOf(value: unknown): unknown {
  if (!(value instanceof ExtData)) return value;
  const content = decode(value.data as Uint8Array);
  if (value.type === SNAPSHOT) return content;
  const [_module, _name, fields] = content as unknown[];
  return [KEYWORD_ARGUMENTS, PYDANTIC_V1, PYDANTIC_V2].includes(value.type) ? fields : undefined;
}
