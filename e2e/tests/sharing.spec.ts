// Exports and imports of a real session.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { bash, call, task } from "../support/model.ts";
import { REPOSITORY } from "../support/programs.ts";
import { begin, expectSurvey, finishSurvey, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, Workbench } from "../support/workbench.ts";

async function exported(ui: Workbench, format: string, folder: string): Promise<string> {
  await button(ui.chat, "Share").click();
  return ui.download(button(ui.chat, format), folder);
}

function checkAtif(file: string): string {
  const python = process.env.PYTHON ?? "python3";
  return execFileSync(python, [`${REPOSITORY}/scripts/check_atif.py`, file], { encoding: "utf8" });
}

test("the exported page works from file:// with the server gone", async ({ model, braid, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land </script><!--");
  await finishSurvey(model, ui);
  const file = await exported(ui, "HTML page", braid.folder);
  await ui.page.goto("about:blank");
  await braid.end();

  const requests: string[] = [];
  ui.page.on("request", (request) => request.url().startsWith("data:") || requests.push(request.url()));
  await ui.open(pathToFileURL(file).href);
  await ui.expectAnswer("Survey complete.");
  await expect(ui.transcript).toContainText("</script><!--");
  await expect(ui.message).toBeHidden();
  await expectSurvey(ui);
  await ui.slider.fill("1");
  await expect(ui.panel).toContainText("West begins.");
  await button(ui.panel, "Files").click();
  await button(ui.panel, "This agent's changes").click();
  await expect(ui.page.getByRole("group", { name: "Changed files" })).toHaveText(
    /^West\.txt.*West, step 1.*Notes of West$/,
  );
  await expect(ui.page.getByRole("button", { name: /^(Revert|Commit…|Undo this turn)$/ })).toHaveCount(0);
  await ui.tab("West").click();
  await ui.page.getByRole("region", { name: "Timeline" }).getByRole("link", { name: "North" }).click();
  await expect(ui.selectedTab).toHaveText("North");
  expect(requests).toEqual([pathToFileURL(file).href]);
});

test("ATIF is valid, and imports as a read-only session with its cards and tabs", async ({ model, braid, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  await model.reached("West-1");
  expect(checkAtif(await exported(ui, "ATIF", braid.folder))).toContain("valid, with 3 sub-agents");
  await finishSurvey(model, ui);
  const markdown = readFileSync(await exported(ui, "Markdown", braid.folder), "utf8");
  expect(markdown).toMatch(/^# Survey the land\n.*Survey complete\..*## Sub-agent c\d+: North.*Notes of North/s);

  const file = await exported(ui, "ATIF", braid.folder);
  expect(checkAtif(file)).toContain("valid, with 3 sub-agents");
  const id = await braid.command("import", file);
  const imported = new Workbench(await ui.page.context().newPage());
  await imported.open(`${braid.link}&session=${id}`);
  await expect(imported.chat).toContainText("Imported from braid");
  await imported.expectAnswer("Survey complete.");
  await expect(imported.message).toBeHidden();
  await expectSurvey(imported);
});

test("ATIF stays valid with nesting, bad calls, a failure and a retry", async ({ model, braid, ui }) => {
  braid.put("../home/.config/braid/config.toml", "[experimental]\nmax_depth = 2\n");
  const odd = [{ name: "ls", arguments: "{oops" }, call("write_todos", { todos: [] }), bash("exit 3")];
  await model.script({
    Nest: [{ reasoning: "Hm.", calls: [task("Outer")] }, { text: "It failed." }, { text: "It worked." }],
    Outer: [{ calls: [task("Inner")] }, { fail: { status: 400, times: 1 }, text: "Ok." }],
    Inner: [{ calls: odd }, { text: "Ok." }],
  });
  await begin(braid, ui, "Nest", "--mode", "full");
  await ui.expectAnswer("It failed.");
  await ui.expand(ui.card("Outer"));
  await expect(ui.card("Outer").getByRole("article", { name: "Inner" })).toBeVisible();
  await button(ui.card("Outer"), "Retry").last().click();
  await button(ui.dialog, "Start the retry").click();
  await ui.expectAnswer("It worked.");
  expect(checkAtif(await exported(ui, "ATIF", braid.folder))).toContain("valid, with 3 sub-agents");
});
