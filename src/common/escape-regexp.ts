/** A regular expression's source that matches exactly `text`. Node.js has `RegExp.escape` only from version 24. */
export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
