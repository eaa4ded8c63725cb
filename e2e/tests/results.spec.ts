// Seeing what agents have made: steps in place, linked files, formulas, diagrams, documents, web pages and apps.

import { pathToFileURL } from "node:url";
import { audit } from "../support/audit.ts";
import { TOKEN } from "../support/braid.ts";
import { pdf, workbook } from "../support/documents.ts";
import { background, bash, call, read, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

/** A picture that is told from others by its width. */
const picture = (width: number) =>
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="9"><rect width="99" height="9"/></svg>`;

test("a step opens in place to its output or diff, and leads on to the trajectory", async ({ model, braid, ui }) => {
  const edit = call("edit_file", { file_path: "a.txt", old_string: "old", new_string: "new" });
  const waiter = bash("echo so far; until [ -e go ]; do sleep 0.1; done; echo $((6 * 7))");
  await model.script({ "": [{ calls: [write("a.txt", "old\n"), edit] }, { calls: [waiter] }, { text: "Done." }] });
  await begin(braid, ui, "Go");
  const [steps, details] = [ui.transcript.locator(".step"), ui.transcript.locator(".step-details")];
  await steps.nth(2).click();
  await expect(details.locator(".output")).toHaveText("so far");
  braid.put("go", "");
  await ui.expectAnswer("Done.");
  await expect(details.locator(".output")).toContainText("42");
  await steps.nth(1).press("Enter");
  await expect(details.first().locator("del, ins")).toHaveText(["old", "new"]);
  await audit(ui.page, "opened steps");
  await details.first().getByRole("link", { name: "Open this step →" }).click();
  await expect(ui.slider).toHaveValue("2");
});

test("a real path in a reply opens its file at that line, as the file is now", async ({ model, braid, ui }) => {
  braid.put("api/app.js", Array.from({ length: 900 }, (_, at) => `line(${at + 1});\n`).join(""));
  await model.script({
    "": [{ calls: [write("a.txt", "Mine\n")] }, { text: "See api/app.js:450, `a.txt` and api/none.js:3." }],
  });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("See");
  await expect(ui.transcript.locator(".reply [data-file]")).toHaveText(["api/app.js:450", "a.txt"]);
  await button(ui.transcript, "api/app.js:450").press("Enter");
  await expect(ui.dialog.locator(".picked")).toHaveText("line(450);");
  await expect(ui.dialog.locator(".picked")).toBeInViewport();
  await audit(ui.page, "a file at a line");
  await button(ui.dialog, "Show earlier lines").click();
  await expect(ui.dialog).toContainText("line(50);");
  await ui.page.keyboard.press("Escape");

  braid.put("a.txt", "Edited by hand\n");
  await button(ui.transcript, "a.txt").click();
  await expect(ui.dialog).toContainText("Edited by hand");
});

test("formulas and diagrams are drawn, and show their source until then or if they fail", async ({
  model,
  braid,
  ui,
}) => {
  const fence = (source: string) => "```mermaid\n" + source + "\n```\n\n";
  const text = `For $5 and $6, \\(a^2\\) but $\\nosuch$.\n\n$$\\frac{1}{2}$$\n\n${fence("flowchart LR\nA --> B")}${fence("Oops")}`;
  await model.script({ "": [{ calls: [write("a.md", text)] }, { text: `${text}End.`, pause: "end" }] });
  await begin(braid, ui, "Go");
  await expect(ui.transcript).toContainText("$$\\frac{1}{2}$$");
  await model.release("end");
  await ui.expectAnswer("End.");
  for (const place of [ui.transcript, ui.panel]) {
    await expect(place.locator("math")).toHaveText(["a2", "12"]);
    await expect(place).toContainText("For $5 and $6, a2 but $\\nosuch$.");
    await expect(place.getByRole("img", { name: "Diagram" })).not.toHaveJSProperty("naturalWidth", 0);
    await expect(place.locator("pre:visible")).toHaveText(["Oops"]);
  }
  await audit(ui.page, "formulas and diagrams");
});

test("a PDF shows its pages, and an uploaded workbook its sheets", async ({ model, braid, ui }) => {
  braid.put("paper.pdf", pdf("One", "Two"));
  braid.put("broken.pdf", "%PDF-1.4 and no more");
  await model.script({ "": [{ text: "Read paper.pdf, not broken.pdf." }] });
  await braid.serve();
  await ui.open(braid.link);
  await ui.page.locator("input[type=file]").setInputFiles(workbook(braid, { Tea: "茶", Sums: "&lt;b>42" }));
  await ui.send("Go");
  await button(ui.transcript, "paper.pdf").click();
  await expect(ui.dialog.getByRole("img", { name: "Page 1" })).not.toHaveJSProperty("naturalWidth", 0);
  await button(ui.dialog, "Next page").press("Enter");
  await expect(ui.dialog.getByRole("img", { name: "Page 2" })).toBeVisible();
  await expect(button(ui.dialog, "Next page")).toBeFocused();
  await audit(ui.page, "a PDF");
  await ui.page.keyboard.press("Escape");
  await button(ui.transcript, "broken.pdf").click();
  await expect(ui.dialog).toContainText("This file is damaged");
  await ui.page.keyboard.press("Escape");

  await ui.transcript.getByRole("button", { name: /^book.xlsx/ }).click();
  await expect(ui.dialog.getByRole("cell")).toHaveText(["1", "茶"]);
  await button(ui.dialog, "Sums").click();
  await expect(ui.dialog.getByRole("cell")).toHaveText(["1", "<b>42"]);
  await audit(ui.page, "a workbook");
});

test("an old step's HTML and Markdown have the styles, images and links of that step", async ({ model, braid, ui }) => {
  braid.put("site/logo.svg", picture(11));
  braid.put("site/photo.svg", picture(12));
  braid.put("site/css/base.css", '@import "main.css"; p { background: url(../logo.svg) }');
  const images = ["chart", "logo", "photo"];
  const html = `<link rel="stylesheet" href="/css/main.css"><h1>Title</h1><p>Text <a href="notes.txt">notes</a></p>
    ${images.map((name) => `<img alt="${name}" src="${name}.svg?v=1">`).join("")}`;
  const markdown = `${images.map((name) => `![${name}](${name}.svg)`).join(" ")} [notes](notes.txt)`;
  const assets = (width: number, colour: string) => [
    write("site/chart.svg", picture(width)),
    write("site/css/main.css", `@import url(base.css); h1 { color: ${colour} }`),
    write("site/notes.txt", `In ${colour}`),
  ];
  await model.script({
    "": [
      { calls: assets(21, "red") },
      { calls: [write("site/index.html", html), write("site/a.md", markdown)] },
      { gate: "later", calls: assets(22, "blue") },
      { calls: [read("site/index.html")] },
      { text: "Done." },
    ],
  });
  await begin(braid, ui, "Go");
  await model.reached("later");
  braid.put("site/photo.svg", picture(13));
  await model.release("later");
  await ui.expectAnswer("Done.");

  const frame = ui.panel.frameLocator("iframe").frameLocator("iframe");
  // The frame loads anew as its files arrive, which these assertions outlast and a script in it would not.
  const expectWidths = async (within: typeof frame | typeof ui.panel, widths: number[]) => {
    await expect(within.locator("img")).toHaveCount(widths.length);
    for (const [index, width] of widths.entries()) {
      await expect(within.locator("img").nth(index)).toHaveJSProperty("naturalWidth", width);
    }
  };
  await expect(frame.locator("h1")).toHaveCSS("color", "rgb(0, 0, 255)");
  await expectWidths(frame, [22, 11, 13]);
  await ui.slider.fill("4");
  await expect(frame.locator("h1")).toHaveCSS("color", "rgb(255, 0, 0)");
  await expect(frame.locator("p")).toHaveCSS("background-image", /data:image\/svg/);
  await expectWidths(frame, [21, 11, 0]);
  await button(ui.panel, "site/notes.txt").click();
  await expect(ui.dialog).toContainText("In red");
  await ui.page.keyboard.press("Escape");

  await ui.slider.fill("5");
  await expectWidths(ui.panel, [21, 11]);
  await button(ui.panel, "notes").click();
  await expect(ui.dialog).toContainText("In red");
  await ui.page.keyboard.press("Escape");
  await button(ui.panel, "[image: photo]").click();
  await expect(ui.dialog).toContainText("This file has changed since that step.");
  await ui.page.keyboard.press("Escape");

  const headers = { authorization: `Bearer ${TOKEN}` };
  const answer = await fetch(`${braid.origin}/api/sessions/${await ui.sessionId()}/export`, { headers });
  const exported = braid.put("../export.html", await answer.text());
  await ui.open(`${pathToFileURL(exported).href}#tab=main&step=4`);
  await expect(frame.locator("h1")).toHaveCSS("color", "rgb(255, 0, 0)");
});

test("a preview recovers from a request that failed", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(/ERR_FAILED/);
  const edit = call("edit_file", { file_path: "a.txt", old_string: "old", new_string: "new" });
  await model.script({ "": [{ calls: [write("a.txt", "old\n"), edit] }, { text: "Done." }] });
  let failures = 0;
  await ui.page.route("**/diff?*", (route) => (failures++ ? route.continue() : route.abort()));
  await begin(braid, ui, "Go");
  await expect(ui.panel.locator("ins")).toHaveText("new");
  expect(failures).toBe(2);
});

test("a table of short Chinese cells keeps each on one line", async ({ model, braid, ui }) => {
  const row = (cell: string) => `|${`${cell}|`.repeat(9)}\n`;
  await model.script({ "": [{ text: row("城市名称") + row("-") + row("北京") }] });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("北京");
  const height = async (cell: string) => (await ui.transcript.locator(cell).first().boundingBox())!.height;
  expect(await height("th")).toBe(await height("td"));
  expect(await height("th")).toBeLessThan(40);
});

test("an app shows in its tab, on each of its ports, and cannot touch the page", async ({
  model,
  braid,
  ui,
  allowed,
  context,
}) => {
  allowed.errors.push(/Unsafe attempt to initiate navigation/, /target origin provided/, FAILED_CONNECTION);
  context.on("request", (request) => {
    if (request.url().includes("/.braid/open/")) allowed.origins.push(new URL(request.url()).origin);
  });
  braid.put(
    "serve.mjs",
    `import { createServer } from "node:http";
    for (const port of [3000, 3001]) {
      let visits = 0;
      createServer((request, response) => {
        response.writeHead(200, { "content-type": "text/html", "x-frame-options": "DENY" });
        if (request.url === "/") response.write("<h1>" + port + ", visit " + ++visits + "</h1><p>" + request.headers.referer);
        response.end();
      }).listen(port);
    }`,
  );
  await model.script({ "": [{ calls: [background("node serve.mjs")] }, { text: "It is up." }] });
  await begin(braid, ui, "Go");
  await expect(ui.processes).toContainText(/port 3000 · port 3001 · \d+ s/);
  await button(ui.processes, "Open").click();
  const view = ui.page.getByRole("region", { name: "App", exact: true });
  const app = view.frameLocator("iframe");
  await expect(app.getByRole("heading")).toHaveText("3000, visit 1");
  await expect(app.locator("p"), "the link's secret").not.toContainText(".braid");
  await button(view, "Reload").click();
  await expect(app.getByRole("heading")).toHaveText("3000, visit 2");
  await button(view, "Port 3001").click();
  await expect(app.getByRole("heading")).toHaveText("3001, visit 1");
  await audit(ui.page, "an app");

  await app.getByRole("heading").click();
  const reach = await app.locator("body").evaluate(() =>
    [() => parent.document.title, () => (parent.location.href = location.href)].map((attempt) => {
      try {
        return attempt();
      } catch {
        return "blocked";
      }
    }),
  );
  expect(reach).toEqual(["blocked", "blocked"]);
  await button(ui.processes, "Stop").click();
  await expect(view.locator("iframe")).toBeHidden();
});
