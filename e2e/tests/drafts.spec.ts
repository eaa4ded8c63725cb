// Nothing that a person has typed or attached is lost.

import { mkdirSync, utimesSync } from "node:fs";
import type { Route } from "@playwright/test";
import { audit } from "../support/audit.ts";
import { call, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const composer = (ui: Workbench) => ui.chat.locator(".composer");
const attach = (ui: Workbench, file: string) => composer(ui).locator("input").setInputFiles(file);
const chips = (ui: Workbench) => composer(ui).locator(".chip");
const NOTED = { "": [{ text: "Noted." }, { text: "Seen." }, { text: "Seen." }] };

test("messages behind an upload are shown, can be cancelled, and outlast a reload", async ({ model, braid, ui }) => {
  await model.script(NOTED);
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Noted.");
  const slowNetwork = (route: Route) => void route;
  await ui.page.route("**/uploads?*", slowNetwork);
  await attach(ui, braid.put("big.txt", "Braeburn"));
  for (const text of ["With the file", "Regretted", "After it"]) await ui.send(text);
  const pending = ui.chat.getByRole("list", { name: "Not sent yet" }).getByRole("listitem");
  await expect(pending).toHaveText([
    /With the file.*Uploading big.txt\s*0%/,
    /Regretted.*Waiting/,
    /After it.*Waiting/,
  ]);
  await audit(ui.page, "pending messages");
  await button(pending.nth(1), "Cancel").click();
  await expect(ui.message).toHaveValue("Regretted");

  await ui.page.reload();
  await expect(pending).toHaveText([/With the file/, /After it/]);
  await expect(ui.message).toHaveValue("Regretted");
  await ui.page.goto("about:blank");
  await ui.page.unroute("**/uploads?*", slowNetwork);
  await ui.page.goBack();
  await expect(ui.transcript.locator(".bubble")).toHaveText(["Hello", /With the file\s*big.txt/, "After it"]);
  await expect(pending).toHaveCount(0);
  await expect(ui.message).toHaveValue("Regretted");
});

test("a message whose answer a reload cut off arrives once", async ({ model, braid, ui }) => {
  await model.script(NOTED);
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Noted.");
  await ui.page.route("**/messages", (route) => route.fetch(), { times: 1 });
  await ui.send("Once");
  await ui.expectAnswer("Seen.");
  await Promise.all([ui.page.waitForResponse("**/messages"), ui.page.reload()]);
  await ui.send("Last");
  await expect(ui.transcript.locator(".bubble")).toHaveText(["Hello", "Once", "Last"]);
});

test("an upload that is cancelled, or whose tab is closed, is a draft again", async ({ model, braid, ui }) => {
  await model.script(NOTED);
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Noted.");
  await ui.page.route("**/uploads?*", (route) => void route);
  await attach(ui, braid.put("big.txt", "Braeburn"));
  await ui.send("With the file");
  await button(composer(ui), "Cancel").click();
  await expect(ui.message).toHaveValue("With the file");
  await ui.message.press("Enter");
  await expect(composer(ui)).toContainText("Uploading big.txt");

  const other = await ui.inNewTab();
  await ui.page.close();
  await expect(other.message).toHaveValue("With the file");
  await other.message.press("Enter");
  await other.expectAnswer("Seen.");
  await expect(other.said("With the file")).toContainText("big.txt");
});

test("a folder and a changed file are named, and stale errors go", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(FAILED_CONNECTION, /ERR_UPLOAD_FILE_CHANGED|ERR_FILE_NOT_FOUND/);
  await model.script(NOTED);
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Noted.");
  const alert = ui.page.getByRole("alert");
  const folder = `${braid.folder}/photos`;
  mkdirSync(folder);
  const browser = await ui.page.context().newCDPSession(ui.page);
  const { x, y } = (await ui.message.boundingBox())!;
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    const data = { items: [], files: [folder], dragOperationsMask: 1 };
    await browser.send("Input.dispatchDragEvent", { type, x: x + 5, y: y + 5, data });
  }
  await expect(alert).toContainText("photos is a folder");
  await expect(chips(ui)).toHaveCount(0);

  await attach(ui, braid.put("notes.txt", "First"));
  await expect(chips(ui)).toHaveCount(1);
  utimesSync(braid.put("notes.txt", "Second version"), 1, 1);
  await ui.message.fill("See this");
  await ui.message.press("Enter");
  await expect(alert).toContainText("notes.txt has changed");
  await expect(ui.message).toHaveValue("See this");
  await button(chips(ui), "Remove this file").click();
  await ui.send("See this");
  await ui.expectAnswer("Seen.");
  await expect(alert).toBeHidden();

  await braid.end("SIGKILL");
  await ui.message.fill("Anyone there?");
  await ui.message.press("Enter");
  await expect(alert).toContainText("The message was not sent.");
  await braid.restart();
  await expect(alert).toBeHidden();
  await expect(ui.message).toHaveValue("Anyone there?");
});

test("each tab keeps its own draft, and a later tab finds both", async ({ model, braid, ui }) => {
  await model.script(NOTED);
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Noted.");
  await ui.message.fill("In the first");
  const second = await ui.inNewTab();
  await expect(second.message).toHaveValue("In the first");
  await second.message.fill("In the second");
  await Promise.all([ui.page.reload(), second.page.reload()]);
  await expect(ui.message).toHaveValue("In the first");
  await expect(second.message).toHaveValue("In the second");

  await second.page.close();
  const third = await ui.inNewTab();
  await button(third.chat, "Add 1 draft from another tab").click();
  expect((await third.message.inputValue()).split("\n").sort()).toEqual(["In the first", "In the second"]);
});

test("text that is pasted with a picture is kept", async ({ braid, ui }) => {
  await braid.serve();
  await ui.open(braid.link);
  await ui.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  const picture = [...(await ui.page.screenshot({ clip: { x: 0, y: 0, width: 8, height: 8 } }))];
  await ui.page.evaluate((bytes) => {
    const image = new Blob([new Uint8Array(bytes)], { type: "image/png" });
    return navigator.clipboard.write([new ClipboardItem({ "text/plain": "A caption", "image/png": image })]);
  }, picture);
  await ui.message.press("ControlOrMeta+V");
  await expect(ui.message).toHaveValue("A caption");
  await expect(chips(ui)).toHaveText([/image.png/]);
});

test("a fork and a rewind return the message's attachments with its text", async ({ model, braid, ui }) => {
  await model.script(NOTED);
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Noted.");
  await attach(ui, braid.put("kinds.txt", "Braeburn"));
  await ui.send("See this");
  await ui.expectAnswer("Seen.");
  const expectItBack = async () => {
    await expect(ui.message).toHaveValue("See this");
    await ui.page.reload();
    await expect(chips(ui)).toHaveText([/kinds.txt/]);
    await ui.send("Once more");
    await ui.expectAnswer("Seen.");
    await ui.said("Once more").getByRole("button", { name: "kinds.txt" }).click();
    await expect(ui.dialog).toContainText("Braeburn");
    await button(ui.dialog, "Close").click();
  };

  const original = await ui.address();
  await button(ui.said("See this"), "Fork from here").click();
  await expectItBack();
  await ui.open(original);
  await button(ui.said("See this"), "Rewind to here").click();
  await button(ui.dialog, "Rewind").click();
  await expectItBack();
});

test("a queued message returns to the box when it is withdrawn, and at Stop", async ({ model, braid, ui }) => {
  await model.script({ Work: [{ gate: "busy", calls: [call("ls", {})] }, { gate: "never" }] });
  await begin(braid, ui, "Work");
  await model.reached("busy");
  await attach(ui, braid.put("kinds.txt", "Braeburn"));
  await ui.send("Regretted");
  await button(ui.said("Regretted"), "Withdraw").click();
  await expect(ui.message).toHaveValue("Regretted");
  await expect(ui.said("Regretted")).toBeHidden();
  await expect(chips(ui)).toHaveText([/kinds.txt/]);
  await model.release("busy");
  await model.reached("never");
  expect((await model.lastHeard("Work")).join()).not.toContain("Regretted");

  for (const text of ["First", "Second"]) await ui.send(text);
  await expect(ui.said("Second")).toContainText("Queued");
  await button(ui.chat, "Stop all").click();
  await expect(ui.message).toHaveValue("First\nSecond");
  await expect(chips(ui)).toHaveText([/kinds.txt/]);
  await expect(ui.transcript.locator(".user")).toHaveCount(1);
});

test("Edit says what happens to files, and resends with or without them", async ({ model, braid, ui }) => {
  await model.script({ Write: [{ calls: [write("a.txt", "a")] }, { text: "Written." }], "": [{ text: "Noted." }] });
  await begin(braid, ui, "Write it");
  await ui.expectAnswer("Written.");
  const resend = async (from: string, to: string, takesFiles: boolean) => {
    await button(ui.said(from), "Edit").click();
    await expect(ui.dialog.getByRole("textbox")).toHaveValue(from);
    await expect(ui.plannedFile("a.txt")).toBeVisible();
    await audit(ui.page, "edit and resend");
    await ui.dialog.getByRole("textbox").fill(to);
    await ui.dialog.getByRole("checkbox", { name: "Take back" }).setChecked(takesFiles);
    await button(ui.dialog, "Resend").click();
    await expect(ui.transcript.locator(".bubble")).toHaveText([to]);
  };
  await ui.message.fill("A draft");
  await resend("Write it", "Write it well", true);
  await ui.expectAnswer("Written.");
  expect((await model.lastHeard("Write")).join()).toContain("Created");
  await resend("Write it well", "Only look", false);
  await ui.expectAnswer("Noted.");
  expect(braid.file("a.txt")).toBe("a");
  await expect(ui.message).toHaveValue("A draft");
});

test("a draft that version 0.1.0 kept comes back once, with its file", async ({ model, braid, ui }) => {
  await model.script(NOTED);
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Noted.");
  await ui.page.evaluate(
    async (key) => {
      localStorage.setItem(`braid.${key}`, "Half a thought");
      const request = indexedDB.open("braid");
      await new Promise((opened) => (request.onsuccess = opened));
      const transaction = request.result.transaction("files", "readwrite");
      transaction.objectStore("files").put([new File(["Braeburn"], "apples.txt")], key);
      await new Promise((written) => (transaction.oncomplete = written));
    },
    `draft ${await ui.sessionId()}`,
  );
  for (let reloads = 0; reloads < 2; reloads++) {
    await ui.page.reload();
    await expect(ui.message).toHaveValue("Half a thought");
    await expect(chips(ui)).toHaveText([/apples\.txt/]);
  }
  await ui.message.press("Enter");
  await expect(ui.transcript.locator(".bubble").last()).toHaveText(/Half a thought\s*apples\.txt · 8 B/);
});
