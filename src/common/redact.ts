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

/** Those of PHP, Gson and .NET. */
const JSON_ESCAPES: Record<string, string>[] = [{ "/": "\\/" }, { "=": "\\u003d" }, { "+": "\\u002B" }];
/** Those of Mustache, Handlebars, Go and .NET. */
const HTML_ESCAPES: Record<string, string>[] = [
  { "/": "&#x2F;", "=": "&#x3D;" },
  { "=": "&#x3D;" },
  { "+": "&#43;" },
  { "+": "&#x2B;" },
];

/**
 * Removes the given secrets from a text, also where they are escaped. `suspected` are skipped if
 * they are short. `certain` are what a user has stored as a secret, and are removed whatever their length.
 */
export function createSecretRemover(
  suspected: readonly string[],
  certain: readonly string[] = [],
): (text: string) => string {
  const forms = formsOf([...suspected.filter((secret) => secret.length >= MIN_SECRET_CHARACTERS), ...certain]);
  return (text) => removeAll(text, forms);
}

/** Each secret as it is, and as servers commonly escape it for a URL, JSON or HTML. The longest come first. */
export function formsOf(secrets: readonly string[]): string[] {
  const forms = secrets.flatMap((secret) => {
    const inUrl = encodeURIComponent(secret.toWellFormed());
    const inJson = JSON.stringify(secret).slice(1, -1);
    // Encoders disagree on the three signs of base64, which many keys are written in.
    const escaped = (text: string, escapes: Record<string, string>): string =>
      text.replace(/[+/=]/g, (sign) => escapes[sign] ?? sign);
    return [
      secret,
      inUrl,
      inUrl.replaceAll("%2F", "/"),
      inUrl.replace(/%../g, (code) => code.toLowerCase()),
      inJson,
      ...JSON_ESCAPES.map((escapes) => escaped(inJson, escapes)),
      ...HTML_ESCAPES.map((escapes) => escaped(secret, escapes)),
    ];
  });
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
