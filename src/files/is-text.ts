import { isUtf8 } from "node:buffer";

/** Valid UTF-8 with a zero byte in it counts as binary, as it does for git. */
export const isText = (bytes: Buffer): boolean => isUtf8(bytes) && !bytes.includes(0);
