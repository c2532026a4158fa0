// The main paths of the built console, in real Chromium. Run `npm run build` first. The rest is in topics/.
import { describe } from "vitest";
import { accessSuite } from "./access.ts";
import { chatSuite } from "./chat.ts";
import { editorSuite } from "./editor.ts";
import { hostileSuite } from "./hostile.ts";
import { pagesSuite } from "./pages.ts";
import { describeConsole } from "./support.ts";

describeConsole("the console", () => {
  describe("editor", editorSuite);
  describe("chat", chatSuite);
  describe("access", accessSuite);
  describe("hostile text", hostileSuite);
  describe("other pages", pagesSuite);
});
