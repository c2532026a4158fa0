// The built console, in real Chromium. Run `npm run build` first.
import { describe } from "vitest";
import { CHROMIUM } from "../support/browser.mjs";
import { describeWith } from "../support/requirements.ts";
import { accessSuite } from "./access.ts";
import { chatSuite } from "./chat.ts";
import { editorSuite } from "./editor.ts";
import { hostileSuite } from "./hostile.ts";
import { pagesSuite } from "./pages.ts";
import { startWorld } from "./support.ts";

describeWith(CHROMIUM, "Chromium is not on PATH. `npx playwright-core install chromium` gets one.")(
  "the console",
  () => {
    startWorld();
    describe("editor", editorSuite);
    describe("chat", chatSuite);
    describe("access", accessSuite);
    describe("hostile text", hostileSuite);
    describe("other pages", pagesSuite);
  },
);
