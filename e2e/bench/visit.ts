// Opens one product's page, sends a prompt, and prints the figures as JSON: `node visit.ts PRODUCT ADDRESS PROMPT`.
// bench/pages.py starts the server and the model, and checks that the work was done.

import { brotliCompressSync } from "node:zlib";
import { chromium as launcher, type Page, type Response } from "@playwright/test";
import { chromium } from "../support/programs.ts";
import { FINISHED_REPLY, sendAndTrace } from "./measure.ts";

interface Layout {
  /** The message box, once it takes text. */
  box: string;
  /** The last match holds the main agent's answer. */
  reply: string;
  /** A button that a new user must press once. */
  greeting?: string;
}

const LAYOUTS: Record<string, Layout> = {
  braid: { box: "textarea[aria-label=Message]:enabled", reply: FINISHED_REPLY },
  dsh: {
    box: "textarea[placeholder^=Describe]:enabled",
    reply: "[data-chat-flow-kind=assistant-step]",
    greeting: "Continue",
  },
  opencode: { box: "[data-component=prompt-input][contenteditable=true]", reply: "[data-component=text-part]" },
};

interface Usable {
  /** Milliseconds since the navigation began. */
  after: number;
  fetched: { address: string; bytes: number }[];
}

/** Runs in the page before its own scripts, since Playwright's ways of waiting would add to the time. */
function noteWhenUsable(box: string) {
  const usable = new Promise<Usable>((resolve) => {
    const drawn = () => {
      const entries = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
      const fetched = (entries as PerformanceResourceTiming[]).map((entry) => ({
        address: entry.name.split("#")[0]!,
        bytes: entry.encodedBodySize,
      }));
      resolve({ after: performance.now(), fetched });
    };
    const look = () => (document.querySelector(box) ? setTimeout(drawn) : requestAnimationFrame(look));
    requestAnimationFrame(look);
  });
  Object.assign(window, { usable });
}

async function open(page: Page, address: string, { box }: Layout): Promise<Usable> {
  await page.addInitScript(noteWhenUsable, box);
  await page.goto(address, { waitUntil: "commit" });
  return page.evaluate(() => (window as unknown as { usable: Promise<Usable> }).usable);
}

/** The peers compress nothing, which a proxy could put right. So this also gives the size that one could reach. */
async function firstLoad({ fetched }: Usable, responses: Map<string, Response>) {
  let [sent, compressed] = [0, 0];
  for (const { address, bytes } of fetched.filter(({ bytes }) => bytes > 0)) {
    sent += bytes;
    compressed += Math.min(bytes, brotliCompressSync(await responses.get(address)!.body()).length);
  }
  return { "First load as sent, kB": sent / 1000, "The same with brotli, kB": compressed / 1000 };
}

const [product, address, prompt] = process.argv.slice(2) as [string, string, string];
const layout = LAYOUTS[product]!;
const browser = await launcher.launch({ executablePath: chromium() });
// Each has a context of its own, and so an empty cache.
const newPage = () => browser.newPage({ viewport: { width: 1440, height: 900 } });

// An earlier visit, so that neither the browser's start nor the server's first answers are measured.
const earlier = await newPage();
const responses = new Map<string, Response>();
earlier.on("response", (response) => responses.set(response.url(), response));
const sizes = await firstLoad(await open(earlier, address, layout), responses);
if (layout.greeting) await earlier.getByRole("button", { name: layout.greeting }).click();
await earlier.waitForTimeout(1000);
await earlier.close();

const page = await newPage();
const usable = await open(page, address, layout);
// What the page still loads is no part of the run.
await page.waitForTimeout(2000);
await page.locator(layout.box).fill(prompt);
const { load, sent, drawn } = await sendAndTrace(page, layout.reply, "All done.");
await browser.close();

const figures = {
  "Usable after, ms": usable.after,
  ...sizes,
  "Main thread busy, ms": load.busy,
  "Its CPU, ms": load.cpu,
  "Longest task, ms": load.longest,
  "From sending to the answer, ms": drawn - sent,
};
console.log(JSON.stringify(figures));
