// What the page costs under the workloads of docs/performance.md.

import { refund, refundBatch } from "../support/batches.ts";
import type { Braid } from "../support/braid.ts";
import { call, type Model, read, task, write } from "../support/model.ts";
import { importSteps } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";
import { describe, FINISHED_REPLY, flick, memory, ms, report, sendAndTrace, shown, traced } from "./measure.ts";

/** Sends a message, and measures the run up to `answer`. Lateness counts from the last record's time. */
async function watchRun(braid: Braid, ui: Workbench, answer: string) {
  await ui.message.fill("Go");
  const { load, drawn } = await sendAndTrace(ui.page, FINISHED_REPLY, answer);
  const [session] = await braid.api<{ updated_at: number }[]>("sessions");
  return { load, text: `${describe(load)}, answer drawn ${ms(drawn - session!.updated_at)} after the run` };
}

/** Runs the model's script with no page open, and gives its session. */
async function runUnwatched(braid: Braid, title: string): Promise<string> {
  const id = await braid.begin("Go", { budget: {}, title });
  const status = async () => (await braid.api<{ status: string }[]>("sessions"))[0]?.status;
  await expect.poll(status, { timeout: 600_000 }).toBe("idle");
  return id;
}

async function record(model: Model, braid: Braid, agents: number, steps: number): Promise<string> {
  await model.script({}, { workload: { agents, steps, chunks: 10, folder: `${agents}x${steps}/` } });
  return runUnwatched(braid, `${agents} by ${steps}`);
}

async function timeOpening(braid: Braid, ui: Workbench, id: string, last: string): Promise<string> {
  const times = [];
  for (let round = 0; round < 3; round++) {
    await ui.page.goto("about:blank");
    const start = Date.now();
    await ui.page.goto(`${braid.link}&session=${id}`, { waitUntil: "commit" });
    const drawn = await Promise.all([shown(ui.page, FINISHED_REPLY, last), shown(ui.page, "input[type=range]", "")]);
    times.push(ms(Math.max(...drawn) - start));
  }
  return times.join(", ");
}

test.beforeEach(({ braid }) => braid.serve("--max-parallel", "16"));

test("parallel sub-agents", async ({ model, braid, ui }) => {
  for (const round of [1, 2, 3]) {
    await model.script({}, { workload: { agents: 16, steps: 10, chunks: 50, delay_ms: 5, folder: `${round}/` } });
    await ui.page.goto("about:blank");
    await ui.open(braid.link);
    report(`16×10×50 at 5 ms a chunk, run ${round}`, (await watchRun(braid, ui, "All done.")).text);
  }
});

test("one agent's 10,000 steps", async ({ braid, ui }) => {
  const id = await importSteps(braid, 10_000);
  report("10,000 steps of one agent: opening, three times", await timeOpening(braid, ui, id, "Thought 10000."));
  report("  a slider move", describe(await traced(ui.page, () => flick(ui.page, "slider", 100)), 100));
});

for (const agents of [2, 200]) {
  test(`${agents} sub-agents of 50 steps`, async ({ model, braid, ui }) => {
    const id = await record(model, braid, agents, 50);
    const opening = await timeOpening(braid, ui, id, "All done.");
    report(`${(agents * 50).toLocaleString("en")} steps of ${agents} sub-agents: opening, three times`, opening);
    report("  a tab switch", describe(await traced(ui.page, () => flick(ui.page, "tabs", 100)), 100));

    await ui.page.getByRole("button", { name: "Jump to live" }).click();
    const step = (at: number) => ({
      text: "Writing the next file.",
      delay_ms: 10,
      calls: [write(`more/${at}.txt`, "x")],
    });
    await model.script({
      Go: [{}, {}, { calls: [task("One more")] }, { text: "Done again." }],
      "One more": [...Array.from({ length: 100 }, (_, at) => step(at)), { text: "Ok." }],
    });
    report("  a further live step", describe((await watchRun(braid, ui, "Done again.")).load, 100));
  });
}

test("a session of 200 MB", async ({ model, braid, ui }) => {
  const names = Array.from({ length: 50 }, (_, at) => `${at}.txt`);
  for (const name of names) braid.put(name, `${name.padEnd(104, " word")}\n`.repeat(180));
  await model.script({
    Go: [{ calls: Array.from({ length: 200 }, () => task("Read them all")) }, { text: "All done." }],
    "Read them all": [{ calls: names.map(read) }, { text: "Ok." }],
  });
  const id = await runUnwatched(braid, "Large");
  report("A session of 200 MB: opening, three times", await timeOpening(braid, ui, id, "All done."));
  report("  memory", await memory(ui.page));
});

for (const items of [1000, 10_000]) {
  test(`a batch of ${items} items`, async ({ model, braid, ui }) => {
    await model.script({
      Go: [{ calls: [call("batch", refundBatch(items))] }, { text: "All done." }],
      "Read t": [{ ...refund("phone", 19.5), delay_ms: 10 }],
    });
    await ui.open(braid.link);
    await ui.page.evaluate(() => {
      const goOn = () => document.querySelector<HTMLElement>(".request [aria-disabled=false] .primary")?.click();
      setInterval(goOn, 500);
    });
    const { load, text } = await watchRun(braid, ui, "All done.");
    report(`A batch of ${items.toLocaleString("en")} items`, text);
    report("  an item", describe(load, items));

    report("  opening, three times", await timeOpening(braid, ui, await ui.sessionId(), "All done."));
    const cost = async (action: () => Promise<void>, last: string) =>
      describe(await traced(ui.page, () => Promise.all([action(), shown(ui.page, ".batch-table .item", last)])));
    report("  showing its table", await cost(() => ui.tab("Extract refunds").click(), ".txt"));
    await button(ui.panel, "Item").click();
    report("  sorting it", await cost(() => button(ui.panel, "Item").click(), "t9"));
    report("  filtering it", await cost(() => ui.panel.getByRole("searchbox").fill("t777.txt"), "t777.txt"));
    report("  memory", await memory(ui.page));
  });
}

test("switching sessions", async ({ model, braid, ui }) => {
  const ids = [await record(model, braid, 16, 10), await record(model, braid, 8, 20)];
  await ui.open(braid.link);
  await expect(ui.sessions.getByRole("link", { name: "16 by 10" })).toBeVisible();
  for (let count = 1; count <= 200; count++) {
    await ui.page.evaluate(
      (id) => document.querySelector<HTMLElement>(`nav a[href*="${id}"]`)!.click(),
      ids[count % 2],
    );
    await shown(ui.page, "[role=tab]", count % 2 ? "7" : "15");
    if (count === 10 || count % 50 === 0) report(`Memory after ${count} session switches`, await memory(ui.page));
  }
});

const PROSE = "A paragraph with **bold** words, `code` and a [link](https://example.com), as replies have.\n\n";
const CODE = 'let total = items.iter().map(|item| item.price * 2).sum::<u64>(); // "so far"\n';

for (const bytes of [100_000, 1_000_000]) {
  const filled = (unit: string) => unit.repeat(bytes / unit.length);
  const replies = { "reply of paragraphs": filled(PROSE), "code block": `\`\`\`rust\n${filled(CODE)}\`\`\`\n\n` };
  for (const [kind, text] of Object.entries(replies)) {
    test(`a ${kind} of ${bytes} bytes`, async ({ model, braid, ui }) => {
      await model.script({ Go: [{ text: `${text}The end.`, chunk: 200, delay_ms: 1 }] });
      await ui.open(braid.link);
      report(`A ${bytes / 1000} kB ${kind}, 200 characters a chunk`, (await watchRun(braid, ui, "The end.")).text);
    });
  }
}
