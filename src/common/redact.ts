const REDACTED = "[redacted]";

/** Anything shorter would match ordinary words. */
export const MIN_SECRET_CHARACTERS = 8;

const CREDENTIAL_NAME =
  /(?:authorization|cookie|api[-_]?key|token|secret|secret[-_]?(?:access[-_]?)?key|password|signature)/i.source;
const IS_CREDENTIAL_NAME = new RegExp(`${CREDENTIAL_NAME}$`, "i");

/** The first group of each is kept, and the rest is the credential. */
const SHAPES = [
  /(:\/\/)[^\s/@]+(?=@)/g,
  /(\b(?:Bearer|Basic) +)[\w.~+/=-]{12,}/g,
  new RegExp(String.raw`((?:${CREDENTIAL_NAME}|[?&]key)\\?["']? ?[:=] ?\\?["']?)(?!Bearer |Basic )[^\s"'\\,&]+`, "gi"),
  /(^|[^\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*/g,
  /(^|[^\w-])(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|gsk_|AKIA|ASIA|AIza)[\w-]{16,}/g,
];

/**
 * Removes the given secrets from a text, also where they are escaped for a URL or for JSON. `suspected` are skipped if
 * they are short. `certain` are what a user has stored as a secret, and are removed whatever their length.
 */
export function createSecretRemover(
  suspected: readonly string[],
  certain: readonly string[] = [],
): (text: string) => string {
  const forms = formsOf([...suspected.filter((secret) => secret.length >= MIN_SECRET_CHARACTERS), ...certain]);
  return (text) => removeAll(text, forms);
}

/** Each secret as it is, escaped for a URL and escaped for JSON. The longest come first. */
export function formsOf(secrets: readonly string[]): string[] {
  const forms = secrets.flatMap((secret) => [
    secret,
    encodeURIComponent(secret.toWellFormed()),
    JSON.stringify(secret).slice(1, -1),
  ]);
  return [...new Set(forms)].sort((one, other) => other.length - one.length);
}

export function removeAll(text: string, forms: readonly string[]): string {
  return forms.reduce((rest, form) => rest.replaceAll(form, REDACTED), text);
}

/** A reviver for `JSON.parse` that removes the given secrets, and whatever has the name or the shape of a credential. */
export function createRedactor(secrets: readonly string[]): (key: string, value: unknown) => unknown {
  const removeSecrets = createSecretRemover(secrets);
  return (key, value) => {
    if (IS_CREDENTIAL_NAME.test(key)) return REDACTED;
    if (typeof value !== "string") return value;
    return SHAPES.reduce((text, shape) => text.replace(shape, `$1${REDACTED}`), removeSecrets(value));
  };
}
