// The chat of the built console, in real Chromium. Run `npm run build` first. The rest is in topics/.
import { chatSuite } from "./chat.ts";
import { describeConsole } from "./support.ts";

describeConsole("the console's chat", chatSuite);
