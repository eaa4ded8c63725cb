// The Changes view: reading, commenting, reverting, downloading and committing.

import type { Page } from "@playwright/test";
import { audit } from "../support/audit.ts";
import type { Braid } from "../support/braid.ts";
import { bash, call, type Model, read, type Step, task, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const APP = Array.from({ length: 20 }, (_, at) => `const line${at + 1} = ${at + 1};\n`).join("");

const edit = (old_string: string, new_string: string) =>
  call("edit_file", { file_path: "app.js", old_string, new_string });
const view = (page: Page) => page.getByRole("region", { name: "Changes" });
const list = (page: Page) => page.getByRole("group", { name: "Changed files" });
const file = (page: Page, name: string) => page.getByRole("group", { name, exact: true });
const changedLines = (page: Page) => file(page, "app.js").locator(":is(.is-added, .is-removed) > .text");

/** API and then Web edit one file, and the turn's changes are on show. */
async function review(model: Model, braid: Braid, ui: Workbench): Promise<void> {
  braid.put("app.js", APP);
  await model.script({
    "Add pins": [{ calls: [task("API")] }, { calls: [task("Web")] }, ...Array<Step>(4).fill({ text: "Pinned." })],
    API: [{ calls: [read("app.js")] }, { calls: [edit("= 2;", '= "api";')] }, { text: "Done." }, { text: "Fixed." }],
    Web: [
      { calls: [edit("= 18;", '= "web";'), write("web/pin.html", "<b>Pin</b>\n")] },
      { text: "Done." },
      { text: "Fixed." },
    ],
  });
  await begin(braid, ui, "Add pins");
  await ui.expectAnswer("Pinned.");
  await expect(ui.transcript.locator(".turn-changes")).toHaveText("2 files changed+3−2Undo this turnReview");
  await button(ui.transcript, "Review").click();
  await expect(changedLines(ui.page)).toHaveCount(4);
}

test("an agent's changes have only its own lines, and each leads to its step", async ({ model, braid, ui, page }) => {
  await review(model, braid, ui);
  await expect(file(page, "app.js").locator(".t-string").first()).toBeVisible();
  await expect(file(page, "web/pin.html")).toContainText("<b>Pin</b>");
  await audit(page, "changes");

  await view(page).getByRole("combobox", { name: "Which agents" }).selectOption("API");
  await expect(changedLines(page)).toHaveText(["const line2 = 2;", 'const line2 = "api";']);
  await list(page).getByRole("link", { name: "API, step 2" }).last().click();
  await expect(ui.selectedTab).toContainText("API");
  await expect(ui.slider).toHaveValue("2");

  await ui.tab("Web").click();
  await ui.slider.fill("1");
  await button(ui.panel, "Files").click();
  await expect(ui.panel.locator(".file-head")).toContainText("app.js");
  await button(ui.panel, "This agent's changes").click();
  await expect(changedLines(page)).toHaveText(["const line18 = 18;", 'const line18 = "web";']);
});

test("unsent comments leave the browser with their session", async ({ model, braid, ui, page }) => {
  await review(model, braid, ui);
  await button(file(page, "app.js"), "Comment on line 1").click();
  await page.getByRole("textbox", { name: "Comment" }).fill("Half a thought");
  const stored = () => page.evaluate(() => JSON.stringify(localStorage));
  await expect.poll(stored).toContain("Half a thought");
  await button(ui.chat, "More").click();
  await button(ui.chat, "Delete").click();
  await button(ui.dialog, "Delete").click();
  await expect.poll(stored).not.toContain("Half a thought");
});

test("a comment is written by keyboard, outlasts a reload and a failure, and is sent once @chromium", async ({
  model,
  braid,
  ui,
  page,
  allowed,
}) => {
  await review(model, braid, ui);
  await button(file(page, "app.js"), "Comment on line 1").focus();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("textbox", { name: "Comment" })).toBeFocused();
  await expect(view(page).locator(".comment")).toContainText("Written by API, step 2");
  await page.keyboard.type("Use a number.");
  await audit(page, "a comment");
  await page.keyboard.press("Enter");
  await expect(button(page, "Comment on added line 2")).toBeFocused();
  await button(page, "Comment on line 3").click();
  await page.getByRole("textbox", { name: "Comment" }).fill("Half a thought");

  await page.reload();
  await button(ui.transcript, "Review").click();
  await expect(page.getByRole("textbox", { name: "Comment" })).toHaveValue("Half a thought");
  await expect(view(page)).toContainText("2 comments");

  allowed.errors.push(/Failed to load resource/);
  await page.route("**/comments", (route) => route.abort());
  await button(page, "Send comments").click();
  await expect(page.getByRole("alert")).toContainText("Cannot reach the server");
  // Now the server gets them twice, and the page hears neither answer.
  await page.route("**/comments", (route) =>
    route.fetch({ headers: { ...route.request().headers(), "idempotency-key": "" } }).then(() => route.abort()),
  );
  await button(page, "Send comments").click();
  await expect(view(page).locator(".comment")).toHaveCount(0);
  await expect(page.getByRole("alert")).toBeVisible();
  await ui.expectAnswer("Pinned.");
  const heard = async (agent: string) =>
    (await model.requests(agent))
      .at(-1)!
      .messages.map(({ text }) => text)
      .join();
  expect((await heard("API")).match(/app\.js:\d+\n.*\n\n.*/g)).toEqual([
    'app.js:2\n> const line2 = "api";\n\nUse a number.',
  ]);
  expect((await heard("Add pins")).match(/Half a thought/g)).toHaveLength(1);
});

test("a hunk or a file is reverted and taken back, but not over an edit of the user's", async ({
  model,
  braid,
  ui,
  page,
  allowed,
}) => {
  await review(model, braid, ui);
  const changed = braid.file("app.js")!;
  await button(file(page, "app.js"), "Revert hunk").first().dblclick();
  await expect(changedLines(page)).toHaveCount(2);
  expect(braid.file("app.js")).toBe(APP.replace("= 18;", '= "web";'));
  await button(file(page, "web/pin.html"), "Revert").click();
  await expect(ui.transcript.locator(".turn-changes")).toContainText("1 file changed+1−1");
  for (const notice of ["You reverted web/pin.html.", "You reverted a hunk of app.js."]) {
    await expect(view(page)).toContainText(notice);
    await button(view(page), "Take this back").click();
  }
  await expect(changedLines(page)).toHaveCount(4);
  expect([braid.file("app.js"), braid.file("web/pin.html")]).toEqual([changed, "<b>Pin</b>\n"]);

  allowed.errors.push(/409/);
  braid.put("app.js", changed.replace("web", "mine"));
  await button(file(page, "app.js"), "Revert").click();
  await expect(page.getByRole("alert")).toContainText("Nothing was changed. app.js: Someone else has since changed");
  expect(braid.file("app.js")).toBe(changed.replace("web", "mine"));
});

test("the focus moves on when its button goes", async ({ model, braid, ui, page }) => {
  await review(model, braid, ui);
  await expect(list(page)).toBeFocused();
  await page.keyboard.press("Tab");
  await button(file(page, "app.js"), "Revert hunk").first().press("Enter");
  await expect(changedLines(page)).toHaveCount(2);
  await expect(file(page, "app.js").locator(".diff-line:has(.revert-hunk) > .number")).toBeFocused();
  await button(file(page, "app.js"), "Revert").press("Enter");
  await expect(button(file(page, "web/pin.html"), "Comment on added line 1")).toBeFocused();
  await page.keyboard.press("Enter");
  await page.getByRole("textbox", { name: "Comment" }).fill("Why?");
  await button(view(page), "Take this back").press("Enter");
  await expect(list(page)).toBeFocused();
  await button(view(page), "Send comments").press("Enter");
  await expect(list(page)).toBeFocused();
});

test("the files are downloaded without keys, and the ticked ones are committed @chromium", async ({
  model,
  braid,
  ui,
  page,
  allowed,
}) => {
  const token = braid.env.BRAID_TOKEN;
  await model.script({
    Write: [{ calls: [bash("cp key a.txt; echo b > b.txt; ln -s a.txt link; cp .env c.txt")] }, { text: "Written." }],
  });
  braid.put(".env", "API_KEY=sk9abcdefghij1234567890xyz\n");
  braid.put("key", `The token is ${token}.`);
  await begin(braid, ui, "Write");
  await button(ui.transcript, "Review").click();
  await expect(file(page, "a.txt")).toContainText("The token is [redacted].");
  const archive = await ui.download(button(view(page), "Download"), braid.folder);
  const unpacked = braid.shell(`python3 -m zipfile -e ${archive} ../unpacked; cd ../unpacked; grep -r '' . | sort`);
  expect(unpacked.trimEnd().split("\n")).toEqual([
    "./a.txt:The token is [redacted].",
    "./b.txt:b",
    "./braid-masked-or-left-out.txt:a.txt: masked, with [redacted] in place of each secret",
    "./braid-masked-or-left-out.txt:c.txt: masked, with [redacted] in place of each secret",
    "./braid-masked-or-left-out.txt:link: left out, as it is a symbolic link",
    "./c.txt:API_KEY=[redacted]",
  ]);

  allowed.errors.push(/409/);
  await button(view(page), "Commit…").click();
  await expect(ui.dialog).toContainText("not a git repository");
  await ui.dialog.getByRole("textbox").fill("Add b");
  braid.shell("git init -q; git config user.name U; git config user.email u@example.com; git add key");
  await button(ui.dialog, "Try again").click();
  await button(ui.dialog, "Tick all").click();
  await expect(ui.dialog.getByRole("checkbox", { name: /may hold secrets/, checked: false })).toHaveCount(2);
  await audit(page, "commit");
  braid.put("b.txt", "mine\n");
  await button(ui.dialog, "Commit").click();
  await expect(ui.dialog).toContainText("Nothing was committed. b.txt has changed");
  await expect(ui.dialog.getByRole("checkbox", { name: /b\.txt.*also edited/ })).toBeChecked();
  await button(ui.dialog, "Commit").click();
  await expect(ui.dialog).toContainText(/Committed\..*Add b/);
  expect(braid.shell("git show HEAD:b.txt; git status --short")).toBe("mine\nA  key\n?? .env\n?? a.txt\n?? c.txt\n");
});

test("a large change loads what is in sight, and nothing moves as the session goes on", async ({
  model,
  braid,
  ui,
  page,
}) => {
  const many = "seq 50000 > long.txt; mkdir many; for n in $(seq 1000 1999); do echo $n > many/$n; done";
  await model.script({
    Generate: [
      { calls: [bash(many)] },
      { text: "Made." },
      { gate: "more", calls: [bash("seq 30 > a.txt")] },
      { text: "More." },
    ],
  });
  await begin(braid, ui, "Generate");
  await button(ui.transcript, "Review").click();
  await expect(view(page)).toContainText("1001 files+51000");
  await view(page).getByRole("combobox", { name: "Which turns" }).selectOption("This session");
  await ui.send("Go on");
  await expect(button(page, "Comment on added line 1").first()).toBeVisible();
  await list(page).evaluate((element) => (element.scrollTop = 25000 * 21));
  const line = button(page, "Comment on added line 25010");
  await expect(line).toBeInViewport();
  expect(await list(page).locator(".diff-line").count()).toBeLessThan(1000);

  const before = await line.boundingBox();
  await model.release("more");
  await expect(view(page)).toContainText("1002 files");
  await expect.poll(() => line.boundingBox()).toEqual(before);
  await list(page).evaluate((element) => (element.scrollTop = element.scrollHeight));
  await expect(file(page, "many/1999").locator(".text")).toHaveText("1999");
  await expect(ui.transcript.locator(".turn-changes .name")).toHaveText(["1001 files changed", "1 file changed"]);
});

test("a command shows a count and diffs, and all files show after an old step was picked", async ({
  model,
  braid,
  ui,
}) => {
  braid.put("a-old.txt", "Last words\n");
  const many = bash("rm a-old.txt; for n in $(seq 10 39); do echo $n > f$n; done");
  await model.script({ Generate: [{ calls: [write("first", "1")] }, { calls: [many] }, { text: "Made." }] });
  await begin(braid, ui, "Generate");
  await ui.expectAnswer("Made.");
  await expect(ui.panel).toContainText("31 files changed");
  await expect(ui.panel.locator(".changed-file")).toHaveCount(31);
  await expect(file(ui.page, "a-old.txt").locator("del")).toHaveText("Last words");

  await ui.slider.fill("1");
  await button(ui.transcript, "Show all files").click();
  await expect(ui.panel.locator(".file-list button")).toHaveCount(31);

  const row = ui.transcript.locator(".turn-changes");
  await button(row, "Undo this turn").click();
  await button(ui.dialog, "Undo").click();
  await expect(row).toBeHidden();
  expect(braid.file("a-old.txt")).toBe("Last words\n");
});
