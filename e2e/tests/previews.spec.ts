// Files that are not what a preview expects: in another encoding, in need of scripts, or with hidden sheets.

import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { audit } from "../support/audit.ts";
import { type Braid, TOKEN } from "../support/braid.ts";
import { pdf, workbook } from "../support/documents.ts";
import { bash, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const CITIES = "城市,人口\n北京,很多\n上海,也有很多\n";
const encode = (text: string, encoding: string, name: string) =>
  bash(`printf '${text}' | iconv -f UTF-8 -t ${encoding} > ${name}`);

async function openFile(ui: Workbench, name: string): Promise<void> {
  await ui.page.keyboard.press("Escape");
  await button(ui.transcript.locator(".reply"), name).click();
}

/** Shows the file that a step wrote, in an exported page. */
async function openExport(braid: Braid, ui: Workbench, step: number): Promise<void> {
  const headers = { authorization: `Bearer ${TOKEN}` };
  const answer = await fetch(`${braid.origin}/api/sessions/${await ui.sessionId()}/export`, { headers });
  await ui.open(`${pathToFileURL(braid.put("../export.html", await answer.text())).href}#tab=main&step=${step}`);
  await button(ui.trajectory, "Files").click();
}

test("text shows rightly in any encoding, and downloads as it is", async ({ model, braid, ui }) => {
  const calls = [
    encode(CITIES, "GBK", "a.csv"),
    encode(`<meta charset="gbk"><h1>${CITIES}</h1>`, "GBK", "b.html"),
    encode(`${CITIES}${TOKEN}`, "UTF-16", "c.txt"),
  ];
  // This one is read from the workspace, and the others from the history.
  writeFileSync(braid.put("d.txt", ""), "Un café à Genève, déjà payé", "latin1");
  await model.script({ "": [{ calls }, { text: "See a.csv, b.html, c.txt and d.txt." }] });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("See");
  await openFile(ui, "a.csv");
  await expect(ui.dialog.locator("th")).toHaveText(["城市", "人口"]);
  const saved = await ui.download(button(ui.dialog, "Download"), braid.folder);
  expect(new TextDecoder("gbk").decode(readFileSync(saved))).toBe(CITIES);
  await button(ui.dialog, "Who wrote each line").click();
  await expect(ui.dialog.locator(".blame")).toContainText("北京,很多");
  await openFile(ui, "b.html");
  await expect(ui.dialog.frameLocator("iframe").frameLocator("iframe").locator("h1")).toContainText("北京,很多");
  await openFile(ui, "c.txt");
  await expect(ui.dialog).toContainText(/也有很多\s*\[redacted]/);
  await openFile(ui, "d.txt");
  await expect(ui.dialog).toContainText("Un café à Genève");

  await openExport(braid, ui, 1);
  await expect(ui.panel.locator("th")).toHaveText(["城市", "人口"]);
});

test("a preview says what it leaves out", async ({ model, braid, ui }) => {
  const book = workbook(braid, { Shown: "one", 'Rates" state="hidden': "two" });
  await model.script({
    "": [
      { calls: [write("app.html", '<div id="app"></div><script src="app.js"></script>'), write("a.pdf", pdf("One"))] },
      { text: "See app.html, a.pdf and book.xlsx." },
    ],
  });
  copyFileSync(book, braid.put("book.xlsx", ""));
  await begin(braid, ui, "Go");
  await ui.expectAnswer("See");
  await openFile(ui, "app.html");
  await expect(ui.dialog).toContainText("Scripts do not run in a preview");
  await audit(ui.page, "a page that needs scripts");
  await openFile(ui, "book.xlsx");
  await expect(ui.dialog.getByRole("group", { name: "Sheets" }).getByRole("button")).toHaveText([
    "Shown",
    "Rates (hidden)",
  ]);
  await openFile(ui, "a.pdf");
  await expect(ui.dialog.getByRole("img", { name: "Page 1" })).toBeVisible();
  await expect(button(ui.dialog, "Who wrote each line")).toBeHidden();

  await openExport(braid, ui, 2);
  await expect(ui.panel).toContainText("An exported page cannot preview a PDF");
  const saved = await ui.download(button(ui.panel, "Download"), braid.folder);
  expect(readFileSync(saved, "utf8")).toBe(pdf("One"));
});
