// The page's code comes in parts, of which only the first is fetched at once.

import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("a part is fetched when it is first shown, and again if that fails", async ({ braid, ui, allowed }) => {
  allowed.errors.push(FAILED_CONNECTION, /Failed to fetch/);
  const fetched: string[] = [];
  ui.page.on("request", (request) => /\.wasm$|zh-CN/.test(request.url()) && fetched.push(request.url()));
  await braid.serve();
  await ui.open(braid.link);
  expect(fetched).toEqual([expect.stringMatching(/main_bg\.wasm$/)]);

  await ui.page.route("**/*dialogs.wasm", (route) => route.abort("connectionreset"), { times: 1 });
  await button(ui.sessions, "Settings").click();
  await expect(ui.dialog).toContainText("This part of the page could not be fetched.");
  await button(ui.dialog, "Try again").click();
  await expect(ui.dialog.getByRole("heading", { name: "Settings" })).toBeVisible();
});
