// What each feature costs in the page, at a usual size and at ten times it.

import type { Locator, Page } from "@playwright/test";
import type { Braid } from "../support/braid.ts";
import { pdf, workbook } from "../support/documents.ts";
import { background, bash, call, type Model, type Step, task, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";
import { describe, FINISHED_REPLY, ms, report, shown, traced } from "./measure.ts";

const DONE: Step = { text: "All done." };

const range = (count: number) => Array.from({ length: count }, (_, at) => at);
const source = (lines: number) =>
  `${range(lines)
    .map((at) => `let value_${at} = old(${at});`)
    .join("\n")}\n`;

function createRepository(braid: Braid, files: number): void {
  for (const at of range(files)) braid.put(`src/part${Math.floor(at / 20)}/file${at}.rs`, `// ${at}\n${source(50)}`);
  braid.commitAll();
  braid.shell("git config user.name Bench; git config user.email bench@example.test");
}

/** Opens the page, and has the main agent take these steps. */
async function run(model: Model, braid: Braid, ui: Workbench, steps: Step[], others = {}): Promise<void> {
  await model.script({ Go: steps, ...others });
  await begin(braid, ui, "Go");
  await shown(ui.page, FINISHED_REPLY, "All done.");
}

/** Reports the time from `act` until the last match of `selector` is drawn with `text` in it. */
async function time(page: Page, work: string, act: () => Promise<unknown>, selector: string, text = ""): Promise<void> {
  let wait = 0;
  const load = await traced(page, async () => {
    const start = Date.now();
    const [drawn] = await Promise.all([shown(page, selector, text), act()]);
    wait = drawn - start;
  });
  report(work, `drawn after ${ms(wait)}, ${describe(load)}`);
}

/** The same for a click. Its target is found beforehand, since that search also runs on the page's main thread. */
async function timeClick(work: string, target: Locator, selector: string, text = ""): Promise<void> {
  await target.click({ trial: true, timeout: 120_000 });
  const element = await target.elementHandle();
  await time(target.page(), work, () => element.dispatchEvent("click"), selector, text);
}

for (const times of [1, 10]) {
  test(`many files, ${times} times`, async ({ model, braid, ui, page }) => {
    const files = 300 * times;
    createRepository(braid, files);
    await run(model, braid, ui, [{ calls: [bash("sed -i 's/old(7)/new(7)/' src/*/*.rs")] }, DONE]);
    await timeClick(`Preview the undo of a turn of ${files} files`, button(page, "Undo this turn"), ".planned-file");
    await timeClick("  undo it", button(ui.dialog, "Undo"), ".marker", "undid a turn");
    await button(ui.transcript, "Take this back").click();
    await button(ui.dialog, "Take it back").click();
    await timeClick("  review it", button(ui.transcript, "Review"), ".diff-line");
    await timeClick("  revert a file", button(page, "Revert").first(), ".turn-changes", `${files - 1} files`);
    await timeClick("  preview its commit", button(page, "Commit…"), "dialog input[type=checkbox]");
    await ui.dialog.getByRole("textbox").fill("Renew");
    await timeClick("  commit it", button(ui.dialog, "Commit"), "dialog", "Committed.");
  });

  test(`many hunks, ${times} times`, async ({ model, braid, ui, page }) => {
    const hunks = 500 * times;
    braid.put("main.rs", source(hunks * 10));
    await run(model, braid, ui, [{ calls: [bash("sed -i '0~10s/old/new/' main.rs")] }, DONE]);
    await timeClick(`Open a step with ${hunks} hunks in place`, ui.transcript.locator(".step"), ".step-details ins");
    await timeClick("  open its file", ui.transcript.getByRole("button", { name: /^main\.rs/ }).last(), "dialog .line");
    await timeClick("  blame it", button(ui.dialog, "Who wrote each line"), "dialog .run");
    await page.keyboard.press("Escape");
    await timeClick("  review it", button(ui.transcript, "Review"), ".diff-line");
    await timeClick("  revert a hunk", button(page, "Revert hunk").first(), ".turn-changes", `+${hunks - 1}`);
    await timeClick("  begin a comment", button(page, "Comment on line 18"), ".comment");
  });

  test(`many turns, ${times} times`, async ({ model, braid, ui, page }) => {
    const turns = range(30 * times);
    const steps = turns.flatMap((at) => [{ calls: [write(`${at}.txt`, "Text")] }, { text: `All done. Turn ${at}.` }]);
    await run(model, braid, ui, steps);
    for (const at of turns.slice(1)) {
      await braid.api(`sessions/${await ui.sessionId()}/messages`, { text: "Go on" });
      await shown(page, FINISHED_REPLY, `Turn ${at}.`);
    }
    const rewind = button(ui.transcript, "Rewind to here").last();
    await timeClick(`Preview a rewind among ${turns.length} turns`, rewind, ".planned-file");
    await timeClick("  rewind", button(ui.dialog, "Rewind"), ".marker", "You rewound");
  });

  test(`attempts, ${times} times`, async ({ model, braid, ui }) => {
    const files = 100 * times;
    createRepository(braid, files);
    const attempts = call("task", { description: "Renew", prompt: "Renew", attempts: 3 });
    const attempt = [{ calls: [bash('sed -i "s/old(7)/new($SRANDOM)/" src/*/*.rs')] }, { text: "Renewed." }];
    await run(model, braid, ui, [{ calls: [attempts] }, DONE], { Renew: attempt });
    const compare = ui.card("Renew").getByRole("link", { name: "Compare" });
    await timeClick(
      `Compare three attempts of ${files} files`,
      compare,
      "[role=tabpanel] [aria-label='Attempt 3'] ins",
    );
    await timeClick("  keep one", button(ui.card("Renew"), "Keep").first(), "article", "Kept");
  });

  test(`conflicts, ${times} times`, async ({ model, braid, ui }) => {
    const files = 20 * times;
    createRepository(braid, files);
    const isolated = call("task", { description: "Apart", prompt: "Apart", isolation: "worktree" });
    const edit = (word: string) => bash(`sed -i 's/old(7)/${word}(7)/' src/*/*.rs`);
    const apart = [{ calls: [edit("theirs")] }, { gate: "end", text: "Edited." }];
    await model.script({ Go: [{ calls: [isolated] }, DONE], Apart: apart });
    await begin(braid, ui, "Go");
    await model.reached("end");
    braid.shell("sed -i 's/old(7)/mine(7)/' src/*/*.rs");
    await model.release("end");
    await timeClick(`Show ${files} conflicts`, button(ui.card("Apart"), "Resolve"), "dialog ins");
    await timeClick("  resolve one", button(ui.dialog, "Take the sub-agent's").first(), "dialog", "Take this back");
  });

  test(`questions, ${times} times`, async ({ model, braid, ui }) => {
    const count = 20 * times;
    const ask = call("ask_user", { question: "Which colour?", options: ["Red", "Blue"] });
    await model.script({ Go: [{ calls: range(count).map(() => task("Paint")) }], Paint: [{ calls: [ask] }, DONE] });
    await begin(braid, ui, "Go", "--max-parallel", String(count));
    await shown(ui.page, "[aria-label=Approvals]", `of ${count}`);
    await timeClick(
      `Answer one of ${count} questions`,
      button(ui.approvals, "Red"),
      "[aria-label=Approvals]",
      `of ${count - 1}`,
    );
  });

  test(`completions, ${times} times`, async ({ braid, ui, page }) => {
    const [files, commands, folders] = [2000 * times, 50 * times, 100 * times];
    for (const at of range(files)) braid.put(`part${at % folders}/file${at}.rs`, "");
    for (const at of range(commands)) braid.put(`.claude/commands/command${at}.md`, source(100));
    await braid.serve();
    await ui.open(braid.link);
    const type = (text: string) => () => page.keyboard.insertText(text);
    await ui.message.focus();
    await time(page, `Complete @ among ${files} files`, type("@file1234"), "[role=listbox]", "file1234.rs");
    await ui.message.clear();
    await time(page, `Complete / among ${commands} commands`, type("/command42"), "[role=listbox]", "command42");
    await timeClick(`Pick among ${folders} folders`, button(ui.sessions, "Open a folder…"), "dialog", "part1");
  });

  test(`formulas and diagrams, ${times} times`, async ({ model, braid, ui, page }) => {
    const [formulas, diagrams] = [100 * times, 3 * times];
    const formula = (at: number) => `So $x_{${at}}$ is $$\\frac{${at}}{\\sqrt{n}}$$\n\n`;
    const diagram = (at: number) => `\`\`\`mermaid\nflowchart LR\nA${at} --> B --> C --> A${at}\n\`\`\`\n\n`;
    const texts = [range(formulas / 2).map(formula), range(diagrams).map(diagram)].map((all) => all.join(""));
    await run(model, braid, ui, [DONE, ...texts.map((text) => ({ text }))]);
    const send = () => page.keyboard.press("Enter");
    await ui.message.fill("More");
    await time(page, `A reply with ${formulas} formulas`, send, ".reply math", String(formulas / 2 - 1));
    await ui.message.fill("More");
    await time(
      page,
      `A reply with ${diagrams} diagrams`,
      send,
      ".reply:has(.diagram):not(:has(pre:not(.diagram pre)))",
    );
  });

  test(`documents, ${times} times`, async ({ model, braid, ui, page }) => {
    const [pages, sheets, images] = [50 * times, 10 * times, 20 * times];
    braid.put("paper.pdf", pdf(...range(pages).map((at) => `Page ${at}`)));
    const book = workbook(braid, Object.fromEntries(range(sheets).map((at) => [`Sheet${at}`, `Cell ${at}`])));
    braid.shell(`cp ${book} .`);
    for (const at of range(images)) braid.put(`${at}.svg`, `<svg xmlns="http://www.w3.org/2000/svg" width="${at}"/>`);
    braid.put(
      "index.md",
      range(images)
        .map((at) => `![](${at}.svg)`)
        .join("\n"),
    );
    await run(model, braid, ui, [{ text: "All done. See paper.pdf, book.xlsx and index.md." }]);
    const previews = [
      [`a PDF of ${pages} pages`, "paper.pdf", "dialog img"],
      [`an xlsx of ${sheets} sheets`, "book.xlsx", "dialog td"],
      [`a document with ${images} images`, "index.md", `dialog img:nth-of-type(${images})`],
    ] as const;
    for (const [what, name, selector] of previews) {
      await timeClick(`Preview ${what}`, button(ui.transcript, name), selector);
      await page.keyboard.press("Escape");
    }
  });

  test(`a background process, ${times} times`, async ({ model, braid, ui }) => {
    const lines = 100_000 * times;
    await run(model, braid, ui, [
      { calls: [background(`seq ${lines}; sleep 600`)] },
      { calls: [bash("sleep 1")] },
      DONE,
    ]);
    await timeClick(`Show a log of ${lines} lines`, button(ui.processes, "Log"), ".output", `${lines - 1}\n`);
    await timeClick("  stop its process", button(ui.processes, "Stop"), "[role=tabpanel]", "stopped");
  });
}
