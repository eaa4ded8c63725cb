// Sessions that outlast the server and the tab, and the files that users give them.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { read } from "../support/model.ts";
import { begin, expectSurvey, finishSurvey, REGIONS, scriptSurvey } from "../support/stories.ts";
import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("after kill -9, Resume goes on without repeating a finished call", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(FAILED_CONNECTION);
  await scriptSurvey(model);
  await Promise.all(["North-1", "North-2", "South-1"].map((gate) => model.release(gate)));
  await begin(braid, ui, "Survey the land");
  await ui.expectStatus("North", "done");
  await Promise.all([model.reached("South-2"), model.reached("West-1")]);

  await braid.end("SIGKILL");
  await expect(ui.chat).toContainText("Connection lost");
  await braid.restart();
  await expect(ui.sessions).toContainText("interrupted");
  await ui.expectStatus("South", "paused");
  await button(ui.chat, "Resume").click();
  await finishSurvey(model, ui);

  await expectSurvey(ui);
  const turns = async (name: string) => (await model.requests(name)).map(({ turn }) => turn).join(" ");
  expect(await Promise.all(REGIONS.map(turns))).toEqual(["0 1 2", "0 1 2 2", "0 1 1 2"]);
});

test("files are attached by button, drop and paste, and the agents can read them", async ({ model, braid, ui }) => {
  await model.script({ "See these": [{ text: "Got them." }] });
  await braid.serve();
  await ui.open(braid.link);
  const picture = await ui.page.screenshot({ clip: { x: 0, y: 0, width: 8, height: 8 } });
  const [chooser] = await Promise.all([ui.page.waitForEvent("filechooser"), button(ui.chat, "Attach").click()]);
  await chooser.setFiles([
    { name: "数据.csv", mimeType: "text/csv", buffer: Buffer.from("城市,n\n北京,1\n") },
    { name: "dot.png", mimeType: "image/png", buffer: picture },
  ]);
  await ui.message.evaluate((box) => {
    const carry = (name: string, text: string) => {
      const data = new DataTransfer();
      data.items.add(new File([text], name));
      return data;
    };
    box.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer: carry("数据.csv", "dropped") }));
    box.dispatchEvent(new ClipboardEvent("paste", { bubbles: true, clipboardData: carry("../a/b.txt", "pasted") }));
  });
  await ui.send("See these");
  await ui.expectAnswer("Got them.");

  const message = (await model.requests("See these"))[0]!.messages[0]!;
  expect(message.images).toBe(1);
  const paths = message.text.match(/\/\S+\/readable\/\S+\.(csv|txt)/g) ?? [];
  await model.script({ "See these": [{}, { calls: paths.map(read) }, { text: "Read them." }] });
  await ui.send("Read them");
  await ui.expectAnswer("Read them.");
  expect((await model.lastHeard("See these")).join()).toMatch(/北京,1.*dropped.*pasted/s);

  await ui.transcript.getByRole("button", { name: "数据.csv" }).first().click();
  await expect(ui.dialog.getByRole("cell", { name: "北京" })).toBeVisible();
  expect(readFileSync(await ui.download(button(ui.dialog, "Download"), braid.folder), "utf8")).toBe("城市,n\n北京,1\n");
});

test("a draft survives a reload, and sessions are renamed, searched and deleted", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Noted." }] });
  await begin(braid, ui, "About apples");
  await ui.expectAnswer("Noted.");
  await ui.message.fill("Half a thought");
  await ui.page.reload();
  await expect(ui.message).toHaveValue("Half a thought");

  await button(ui.sessions, "New session").click();
  await expect(ui.message).toHaveValue("");
  await ui.send("About pears");
  await ui.expectAnswer("Noted.");
  await button(ui.chat, "More").click();
  await button(ui.chat, "Rename").click();
  await ui.dialog.getByRole("textbox").fill("梨 report");
  await button(ui.dialog, "Save").click();
  const listed = ui.sessions.getByRole("link");
  await expect(listed).toHaveText(["梨 report", "About apples"]);

  await ui.sessions.getByRole("searchbox").fill("APPLES");
  await expect(listed).toHaveText(["About apples"]);
  await ui.sessions.getByRole("searchbox").fill("");
  await button(ui.chat, "More").click();
  await button(ui.chat, "Delete").click();
  await button(ui.dialog, "Delete").click();
  await expect.poll(() => braid.api<unknown[]>("sessions")).toHaveLength(1);
  await expect(listed).toHaveText(["About apples"]);
});

test("a draft keeps its attachments until it is sent", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Noted." }, { text: "Seen." }] });
  await begin(braid, ui, "About apples");
  await ui.expectAnswer("Noted.");
  const [composer, file] = [ui.chat.locator(".composer"), braid.put("kinds.txt", "Braeburn")];
  await composer.locator("input").setInputFiles(file);
  await button(ui.sessions, "New session").click();
  await expect(composer).not.toContainText("kinds.txt");
  await ui.page.goBack();
  await expect(composer).toContainText("kinds.txt");
  await ui.page.reload();
  await expect(composer).toContainText("kinds.txt");

  await ui.send("See this");
  await ui.expectAnswer("Seen.");
  await ui.page.reload();
  await ui.transcript.getByRole("button", { name: "kinds.txt" }).click();
  await expect(ui.dialog).toContainText("Braeburn");
  await expect(composer).not.toContainText("kinds.txt");
});

test("a session that was started over HTTP joins the list, and opens", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Noted." }] });
  await braid.serve();
  await ui.open(braid.link);
  await expect(ui.message).toBeFocused();
  await braid.begin("From a script");
  await ui.sessions.getByRole("link", { name: "From a script" }).click();
  await ui.expectAnswer("Noted.");
});

test("no MCP server outlives kill -9, even one that ignores signals", async ({ braid }) => {
  const stubborn = { command: "sh", args: ["-c", "trap '' TERM HUP; echo $$ > pid; exec sleep 600"] };
  braid.put("../home/.config/braid/mcp.json", JSON.stringify({ mcpServers: { stubborn } }));
  await braid.serve();
  await braid.begin("Start it");
  await expect.poll(() => braid.file("pid")).toMatch(/\d\n/);
  const state = () => spawnSync("ps", ["-o", "stat=", "-p", braid.file("pid")!.trim()]).stdout.toString();
  expect(state()).toMatch(/[RS]/);
  await braid.end("SIGKILL");
  await expect.poll(state).not.toMatch(/[RS]/);
});
