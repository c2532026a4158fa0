// What the console downloads on a first visit, and the browser's main-thread CPU in a long conversation next to a
// short one. Usage: node bench/console.mjs [MESSAGES]
import { launchBrowser } from "../test/support/browser.mjs";
import { startEngine } from "./lib/engine.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";
import { takeTurn } from "./lib/turn.mjs";

const LONG = Number(process.argv[2] ?? 2000);
const SHORT = 40;
const MOST_KILOBYTES = 300;
const FRAMES = 300;
const ANSWER = "The **rollout** of `api` is done.\n\n- Two pods\n- No errors\n\n```sh\nkubectl get pods # api\n```\n\n";

const surroundings = await startSurroundings();
const engine = await startEngine(surroundings, { store: "sqlite" });
const browser = await launchBrowser();
const headers = engine.headersOf(0);

const say = (conversation, message) => takeTurn(engine, { agent: "plain", conversation, message });

async function visit(path) {
  const page = await browser.newPage({ extraHTTPHeaders: headers, viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(300_000);
  await page.goto(`${engine.url}/console/${path}`);
  return page;
}

/** `last` selects what the page shows last. */
async function firstLoad(path, last) {
  const page = await visit(path);
  await page.locator(last).first().waitFor();
  const entries = await page.evaluate(() => performance.getEntries().map((entry) => entry.toJSON()));
  await page.close();
  const kilobytes = (prefix) => {
    const fetched = entries.filter(({ name }) => name.startsWith(engine.url + prefix));
    return Math.round(fetched.reduce((sum, { transferSize }) => sum + transferSize, 0) / 1000);
  };
  return { "console, kB": kilobytes("/console/"), "API answers, kB": kilobytes("/api/") };
}

async function conversationFigures(messages) {
  const conversation = `of-${messages}`;
  surroundings.script = { words: [ANSWER] };
  for (let turn = 0; turn < messages / 2; turn++) await say(conversation, `How is rollout ${turn}?`);

  const page = await visit(`chat/${conversation}?agent=plain`);
  const transcript = page.getByRole("region", { name: "Messages" });
  await page.locator("article").first().waitFor();
  // The worst case: the user has scrolled all the way back, so every message is in the page.
  await page.waitForFunction((turns) => {
    document.querySelector(".earlier")?.scrollIntoView();
    return document.querySelectorAll("article").length === turns;
  }, messages / 2);

  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  async function cpuOf(work) {
    const read = async () =>
      (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
    await transcript.evaluate((box) => box.scrollTo(0, 0));
    const before = await read();
    await work();
    return ((await read()) - before) * 1000;
  }

  const scrolling = await cpuOf(() =>
    transcript.evaluate(async (box, frames) => {
      for (let frame = 0; frame < frames; frame++) {
        // The short conversation ends sooner, and is scrolled again.
        if (box.clientHeight - box.scrollTop >= box.scrollHeight - 1) box.scrollTo(0, 0);
        else box.scrollBy(0, -100);
        await new Promise(requestAnimationFrame);
      }
    }, FRAMES),
  );

  surroundings.script = { words: [...ANSWER.repeat(40).split(/(?<=\s)/), "Finished."], gap: 10 };
  await page.getByLabel("Message", { exact: true }).fill("And in all?");
  await page.evaluate(() => {
    window.paints = 0;
    new MutationObserver(() => window.paints++).observe(document.querySelector(".turns"), {
      subtree: true,
      childList: true,
      characterData: true,
    });
  });
  const streaming = await cpuOf(async () => {
    await page.keyboard.press("Enter");
    const hasEnded = () => document.querySelector(".turns > article:has(.footnote)")?.textContent.includes("Finished.");
    await page.waitForFunction(hasEnded, undefined, { polling: 250 });
  });
  const paints = await page.evaluate(() => window.paints);
  await page.close();
  const round = (figure) => Number(figure.toFixed(1));
  return {
    messages,
    "scrolling, ms a frame": round(scrolling / FRAMES),
    "streaming, ms an update": round(streaming / paints),
    updates: paints,
  };
}

try {
  console.table([await conversationFigures(SHORT), await conversationFigures(LONG)]);
  const loads = {
    "first visit": await firstLoad("", ".composer"),
    "agent editor": await firstLoad("agents/plain", ".choice"),
    "long chat with code": await firstLoad(`chat/of-${LONG}?agent=plain`, "pre span"),
  };
  console.table(loads);
  const totals = Object.values(loads).map((load) => load["console, kB"] + load["API answers, kB"]);
  if (Math.max(...totals) >= MOST_KILOBYTES) process.exitCode = 1;
} finally {
  await Promise.all([browser.close(), engine.stop()]);
  surroundings.close();
}
