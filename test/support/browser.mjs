// Real Chromium, and a page in it that is signed in to the console.
import { existsSync } from "node:fs";
import { chromium } from "playwright-core";
import { onPath } from "./programs.mjs";

/** From `PATH`, or else where `npx playwright-core install chromium` puts it. */
export const CHROMIUM =
  ["chromium", "chromium-browser", "google-chrome"].map(onPath).find(Boolean) ??
  [chromium.executablePath()].find(existsSync);

export const launchBrowser = () => chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu"] });

/** Adds the user, and gives their one-time link. */
export async function signInLink({ signIn: { accounts } }, origin, name, more = {}) {
  const subject = `user-${name.toLowerCase()}`;
  const email = `${name.toLowerCase()}@example.com`;
  await accounts.saveUser({ _id: subject, kind: "user", local: true, name, email, groups: [], ...more });
  return accounts.issueLink(origin, subject);
}
