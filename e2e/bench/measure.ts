// Instruments that add as little as they can to the page's own work.

import type { Page } from "@playwright/test";

/** In Braid's page. A long one has an inert part until all of it is rendered. */
export const FINISHED_REPLY = ".reply:not(:has([inert]))";

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  dur?: number;
  tdur?: number;
  args: { name?: string };
}

export interface Load {
  /** Milliseconds in which the main thread ran tasks. */
  busy: number;
  /** The processor time of those tasks, which leaves out waiting for a core. */
  cpu: number;
  longest: number;
}

/** What `work` costs the page's main thread, from Chromium's own trace. */
export async function traced(page: Page, work: () => Promise<unknown>): Promise<Load> {
  const browser = page.context().browser()!;
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
  await work();
  const { traceEvents } = JSON.parse((await browser.stopTracing()).toString()) as { traceEvents: TraceEvent[] };
  const threads = traceEvents.filter(({ args }) => args?.name === "CrRendererMain");
  const loads = threads.map(({ pid, tid }) => {
    const tasks = traceEvents.filter((event) => event.name === "RunTask" && event.pid === pid && event.tid === tid);
    const add = (load: Load, { dur = 0, tdur = 0 }: TraceEvent) => ({
      busy: load.busy + dur / 1000,
      cpu: load.cpu + tdur / 1000,
      longest: Math.max(load.longest, dur / 1000),
    });
    return tasks.reduce(add, { busy: 0, cpu: 0, longest: 0 });
  });
  // Any other renderer is an idle spare.
  return loads.sort((a, b) => b.busy - a.busy)[0]!;
}

/** The time, since the epoch, at which the last match of `selector` has been drawn with `text` in it. */
export function shown(page: Page, selector: string, text: string): Promise<number> {
  const watch = ([selector, text]: readonly [string, string]) =>
    new Promise<number>((resolve) => {
      const look = () => {
        if (![...document.querySelectorAll(selector)].at(-1)?.textContent.includes(text)) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
      };
      const observer = new MutationObserver(look);
      observer.observe(document, { subtree: true, childList: true, characterData: true });
      look();
    });
  return page.evaluate(watch, [selector, text] as const);
}

/** Sends what the focused message box holds, and traces the page until the last `reply` shows `answer`. */
export async function sendAndTrace(page: Page, reply: string, answer: string) {
  let [sent, drawn] = [0, 0];
  const load = await traced(page, async () => {
    sent = Date.now();
    [drawn] = await Promise.all([shown(page, reply, answer), page.keyboard.press("Enter")]);
  });
  return { load, sent, drawn };
}

/** Moves the slider or switches tabs, to another place each time, with two frames between. */
export function flick(page: Page, what: "slider" | "tabs", times: number): Promise<void> {
  const run = async ([what, times]: readonly [string, number]) => {
    for (let at = 1; at <= times; at++) {
      const slider = document.querySelector<HTMLInputElement>("input[type=range]")!;
      const tabs = document.querySelectorAll<HTMLElement>("[role=tab]");
      if (what === "tabs") {
        tabs[(at * 37) % tabs.length]!.click();
      } else {
        slider.value = String(1 + ((at * 7919) % Number(slider.max)));
        slider.dispatchEvent(new Event("input", { bubbles: true }));
      }
      await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    }
  };
  return page.evaluate(run, [what, times] as const);
}

/** What the page holds on to after collecting its garbage. */
export async function memory(page: Page): Promise<string> {
  const session = await page.context().newCDPSession(page);
  await session.send("HeapProfiler.collectGarbage");
  const { usedSize } = await session.send("Runtime.getHeapUsage");
  const { nodes } = await session.send("Memory.getDOMCounters");
  await session.detach();
  const linear = await page.evaluate(async () => {
    const address = document.querySelector<HTMLLinkElement>("#glue")!.href;
    // Once the module has started, this only gives its exports.
    const glue = (await import(address)) as { initSync: () => { memory: WebAssembly.Memory } };
    return glue.initSync().memory.buffer.byteLength;
  });
  const mebibytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
  return `script ${mebibytes(usedSize)}, WebAssembly ${mebibytes(linear)}, ${nodes} nodes`;
}

export const ms = (value: number) => `${value.toFixed(value < 100 ? 1 : 0)} ms`;

export function describe({ busy, cpu, longest }: Load, times = 1): string {
  return `main thread ${ms(busy / times)} (CPU ${ms(cpu / times)})${times > 1 ? " each" : ""}, longest task ${ms(longest)}`;
}

export function report(work: string, result: string): void {
  console.log(`\n${work.padEnd(58)} ${result}`);
}
