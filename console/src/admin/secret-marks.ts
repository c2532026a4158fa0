// What a form shows where it does not have a secret.

/** The API's stand-in for a stored value. Sending it back keeps that value. */
export const STORED = "********";
/** Stands for a secret that was typed before a reload, since a draft does not keep one. */
export const FORGOTTEN = "<type this secret again>";

/** For an input's `ref`: its form cannot be submitted while the mark is in it. */
export const requireRetyping =
  (text: string | undefined) =>
  (input: HTMLInputElement | HTMLTextAreaElement | null): void =>
    input?.setCustomValidity(text?.includes(FORGOTTEN) ? "A secret is not kept across a reload. Type it again." : "");
