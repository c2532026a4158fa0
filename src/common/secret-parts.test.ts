import { expect, test } from "vitest";
import { createSecretRemover } from "./redact.ts";
import { secretsOfArguments, secretsOfValue } from "./secret-parts.ts";

const echoed = (name, value, text = value) => createSecretRemover(secretsOfValue(name, value))(text);

test.each([
  ["GITHUB_PAT", "correcthorse", "correcthorse"],
  ["DB_PASS", "/starts-like-a-path", "/starts-like-a-path"],
  ["X", "9b2e6f1c0d4a47e8b3a5", "9b2e6f1c0d4a47e8b3a5"],
  ["X", "QmFzZTYOIGlzIGZpbmUu", "QmFzZTYOIGlzIGZpbmUu"],
  ["x-tenant", "Bearer f3Kq9ZxV72mL", "f3Kq9ZxV72mL"],
  ["DATABASE_URL", "postgres://app:p%40ss-word@db/orders", "p@ss-word"],
  ["DATABASE_URL", "postgres://orders:pw1@db/orders", "postgres://orders:pw1@db"],
  ["MONGO", "mongodb://app:un/escaped@one:27017,two:27017/orders", "un/escaped"],
  ["MONGO", "mongodb://app:with#hash?too@one/orders", "with#hash?too"],
  ["DB", "jdbc:sqlserver://db;user=app;password=correcthorse", "correcthorse"],
  ["DB", "Server=db;Password=correcthorse;", "correcthorse"],
  ["HOOK", "https://hooks.example/services/T01/f3Kq9ZxV72mLw0Tb", "f3Kq9ZxV72mLw0Tb"],
  ["FEED", "https://feed.example/all?api_key=correcthorse&page=2", "correcthorse"],
  ["CONFIG", '{"client_secret": "correcthorse", "region": "eu"}', "correcthorse"],
  ["DB_PW", "Summer24", "Summer24"],
  ["DATABASE_URL", "postgres://u:pw123@db", "postgres://u:pw123@db"],
  ["DATABASE_URL", "app:correcthorse@db:3306/orders", "correcthorse"],
  ["DSN", "app:s3cr3tPass9@tcp(db:3306)/orders", "s3cr3tPass9"],
  ["DB", "jdbc:oracle:thin:app/correcthorse@//db:1521/orders", "correcthorse"],
  ["DB", "host=db password='correct horse'", "correct horse"],
  ["X", "/Jalr9XUtnFEMI+K7MDENGbPxRfiCYzz", "/Jalr9XUtnFEMI+K7MDENGbPxRfiCYzz"],
  ["X", "f3Kq9ZxV72mL\n", "f3Kq9ZxV72mL"],
  ["X", "f3Kq9ZxV72mL, w0TbQ8hN41pc", "w0TbQ8hN41pc"],
  ["PEM", "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nBKcwggSjAgEAAoIB\n-----END KEY-----", "MIIEvQIBADANBgkq"],
  ["MIRRORS", "https://one.example/a, https://app:correcthorse@two.example/b", "correcthorse"],
])("%s=%s is kept out of a result", (name, value, secret) => {
  expect(echoed(name, value, `Failed with ${secret}`)).toContain("[redacted]");
});

test.each([
  ["API_BASE", "https://acme.example/rest/api/v2?format=json"],
  ["AUTH_URL", "https://login.example/oauth2/authorize"],
  ["ROOT", "/data/projects/a1b2c3"],
  ["SEARCH_PATH", "/usr/local/bin:/usr/bin"],
  ["NODE_ENV", "production"],
  ["REGION", "eu-central-1"],
  ["JIRA_USER", "build.bot@acme.example"],
  ["API_BASE", "https://acme.example/k8s-prod/api"],
  ["MODEL", "gpt-4o-mini"],
  ["PROJECT", "orders-e2e"],
  ["SSH_KEY_PATH", "/home/app/.ssh/id"],
  ["GIT_AUTHOR_NAME", "Ann Example"],
])("%s=%s stays", (name, value) => {
  expect(echoed(name, value)).toBe(value);
});

test("of a program's arguments, the values of telling options and the logins of URLs are secret", () => {
  const args = [
    ["-y", "@acme/keys-server@1.2.3", "/data/projects", "--no-auth", "--read-only"],
    ["--token", "first-secret", "--api-key=second-secret", "--header", "Authorization: Bearer third-secret"],
    ["postgres://app:fourth-secret@db/orders"],
  ].flat();
  expect(createSecretRemover(secretsOfArguments(args))(args.join(" "))).toBe(
    "-y @acme/keys-server@1.2.3 /data/projects --no-auth --read-only --token [redacted] --api-key=[redacted] " +
      "--header Authorization: Bearer [redacted] postgres://[redacted]@db/orders",
  );
});

test.each([
  ["--dsn", "Server=db;Password=correcthorse"],
  ["--config", '{"region": "eu", "apiKey": "correcthorse"}'],
  ["--header", "X-Tenant: Bearer correcthorse"],
])("%s %s has a secret within it", (...args) => {
  expect(createSecretRemover(secretsOfArguments(args))(args[1])).toBe(args[1].replace("correcthorse", "[redacted]"));
});

test("a value of names within names, or of very many items, gives few secrets to search for", () => {
  expect(secretsOfValue("X", `${"a=".repeat(5000)}x,y`).length).toBeLessThan(10);
  expect(secretsOfValue("X", "f3Kq9ZxV72mL,".repeat(5000)).length).toBeLessThan(200);
});
