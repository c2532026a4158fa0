// The main paths through the pages other than the chat.
import { describe } from "vitest";
import { accessSuite } from "../access.ts";
import { editorSuite } from "../editor.ts";
import { hostileSuite } from "../hostile.ts";
import { pagesSuite } from "../pages.ts";
import { describeConsole } from "../support.ts";

describeConsole("the console", () => {
  describe("editor", editorSuite);
  describe("access", accessSuite);
  describe("hostile text", hostileSuite);
  describe("other pages", pagesSuite);
});
