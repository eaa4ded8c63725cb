// A session with more long results than the page holds.

import { bash, read, task } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("a result that the page does not hold is shown, found and exported", async ({ model, braid, ui, page }) => {
  braid.put("filler.txt", `${"word ".repeat(25)}\n`.repeat(150));
  const fillers = Array.from({ length: 40 }, () => task("Fill"));
  const needle = bash("seq 9000; echo Need$((6 * 7))le");
  await model.script({
    Go: [
      { calls: fillers },
      { calls: [needle] },
      { text: "Done." },
      { gate: "more", calls: [needle] },
      { text: "Ok." },
    ],
    Fill: [{ calls: Array.from({ length: 25 }, () => read("filler.txt")) }, { text: "Ok." }],
  });
  const fetched: string[] = [];
  page.on("request", (request) => fetched.push(...(/results\/c\d+$/.exec(request.url()) ?? [])));
  await begin(braid, ui, "Go");
  await ui.expectAnswer("Done.", 60_000);
  await expect(ui.panel.locator(".output")).toContainText("Need42le");
  expect(fetched).toContain("results/c1041");

  await page.reload();
  await ui.transcript.locator(".step", { hasText: "seq 9000" }).click();
  await expect(ui.transcript.locator(".step-details .output")).toContainText("Need42le");
  await ui.send("Again");
  await ui.slider.fill("1");
  await page.keyboard.press("f");
  await ui.dialog.getByRole("searchbox").fill("need42");
  await expect(ui.dialog.locator(".result")).toHaveText([/seq 9000/]);
  await model.release("more");
  await expect(ui.dialog.locator(".result")).toHaveCount(2);
  await page.keyboard.press("Enter");
  await expect(ui.slider).toHaveValue("41");

  await button(ui.chat, "Share").click();
  await ui.open(`file://${await ui.download(button(ui.chat, "HTML page"), braid.folder)}`);
  await expect(ui.panel.locator(".output")).toContainText("Need42le");
});
