// Commands in the background: their list, logs, ports and endings.

import path from "node:path";
import { pathToFileURL } from "node:url";
import { background, call, task, write } from "../support/model.ts";
import { REPOSITORY } from "../support/programs.ts";
import { begin } from "../support/stories.ts";
import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

/** Prints a line, and another with what the file `next` holds once that exists. */
const WAITER = "echo $((6 * 7)) so far; until [ -e next ]; do sleep 0.1; done; cat next";
const SLEEPER = "sleep 600";

test("a process is listed with its age and live log, until it is stopped", async ({ model, braid, ui }) => {
  await model.script({
    Start: [{ calls: [background(`${WAITER}; ${SLEEPER}`)] }, { calls: [background(SLEEPER)] }, { text: "Both run." }],
  });
  await begin(braid, ui, "Start");
  await expect(ui.transcript).toContainText("Both run.");
  const [waiter, sleeper] = [ui.process(`${WAITER}; ${SLEEPER}`), ui.process(SLEEPER)];
  const steps = ui.transcript.locator(".step");
  await expect(waiter).toContainText(/\d+ s/);
  await ui.expectStatus(steps.first(), "running");

  await button(waiter, "Log").click();
  await expect(ui.panel.locator(".output")).toHaveText("42 so far");
  braid.replace("next", "and 43\n");
  await expect(ui.panel.locator(".output")).toHaveText("42 so far and 43");
  await ui.page.reload();
  await expect(ui.panel).toContainText(/42 so far\s+and 43\s+running in the background/);

  await button(waiter, "Stop").click();
  await expect(waiter).toBeHidden();
  await expect(ui.panel).toContainText(/42 so far\s+and 43.*stopped/s);
  await ui.expectStatus(steps.first(), "cancelled");
  await expect(sleeper).toBeVisible();
  await button(ui.chat, "Stop all").click();
  await expect(ui.processes).toBeHidden();
  await expect(button(ui.chat, "Stop all")).toBeHidden();
});

test("a sub-agent's process fails by itself, and its step says how", async ({ model, braid, ui }) => {
  await model.script({
    Start: [{ calls: [task("Runner")] }],
    Runner: [{ calls: [background(`${WAITER}; exit 3`)] }, { gate: "never", text: "Ok." }],
  });
  await begin(braid, ui, "Start");
  await expect(ui.processes).toContainText("Runner");
  await model.reached("never");
  braid.replace("next", "It broke.\n");
  await expect(ui.processes).toBeHidden();
  const step = await ui.expand(ui.card("Runner"));
  await expect(step).toContainText(/background.*exit 3/);
  await ui.expectStatus(step, "failed");
  await expect(ui.panel.locator(".output")).toContainText("It broke.");
  await expect(ui.panel.locator(".marks text.failed")).toHaveCount(1);
});

test("reading and stopping a process are steps that name its command", async ({ model, braid, ui }) => {
  const about = (tool: string) => ({ calls: [call(tool, { id: "c1" })] });
  await model.script({
    Start: [{ calls: [background(SLEEPER)] }, about("bash_output"), about("bash_stop"), { text: "Over." }],
  });
  await begin(braid, ui, "Start");
  await ui.expectAnswer("Over.");
  const rows = ["sleep 600background", "bash_outputsleep 600", "bash_stopsleep 600"];
  await expect(ui.transcript.locator(".step")).toHaveText(rows);
  await ui.panel.getByRole("link", { name: "Open the step that started it →" }).click();
  await expect(ui.slider).toHaveValue("1");
  await expect(ui.panel).toContainText("stopped");
});

test("a dev server opens in a tab that reloads by WebSocket, and cannot use Braid", async ({
  model,
  braid,
  ui,
  allowed,
  context,
}) => {
  const modules = path.join(REPOSITORY, "e2e/node_modules");
  // The sandbox hides a checkout that lies in a home folder.
  braid.put("../home/.config/braid/config.toml", `sandbox.read = [${JSON.stringify(modules)}]`);
  braid.put("index.html", '<link rel="icon" href="data:,"><h1></h1><script type="module" src="/main.js"></script>');
  const greet = (words: string) => braid.put("main.js", `document.querySelector("h1").textContent = "${words}";`);
  greet("Hello");
  const vite = `node ${modules}/vite/bin/vite.js --port 5173`;
  await model.script({ Serve: [{ calls: [background(vite)] }, { text: "It is up." }] });
  await begin(braid, ui, "Serve");

  await button(ui.processes, "Open").click();
  const newTab = ui.page.getByRole("link", { name: "Open in a new tab" });
  const [app] = await Promise.all([context.waitForEvent("page"), newTab.click()]);
  /** Waits until the page that is loading has heard from the dev server. */
  const connection = async () => {
    const socket = await app.waitForEvent("websocket");
    await socket.waitForEvent("framereceived");
    return socket;
  };
  await connection();
  await expect(app.getByRole("heading")).toHaveText("Hello");
  const { origin } = new URL(app.url());
  allowed.origins.push(origin);
  expect(origin).not.toBe(braid.origin);
  greet("Hello again");
  const socket = await connection();
  await expect(app.getByRole("heading")).toHaveText("Hello again");

  allowed.errors.push(/CORS policy/, /ERR_FAILED/, /status of 40[13]/, FAILED_CONNECTION, /WebSocket connection/);
  const reach = await app.evaluate(async (api) => {
    const attempt = (options: RequestInit) =>
      fetch(`${api}/api/sessions`, options).then(
        (answer) => answer.status,
        () => "blocked",
      );
    return {
      opener: window.opener as unknown,
      referrer: document.referrer.startsWith(api),
      stored: Object.keys(localStorage),
      read: await attempt({ credentials: "include" }),
      write: await attempt({ method: "POST", headers: { "content-type": "application/json" }, body: "{}" }),
    };
  }, braid.origin);
  expect(reach).toEqual({ opener: null, referrer: false, stored: [], read: "blocked", write: "blocked" });
  expect(await braid.api<unknown[]>("sessions")).toHaveLength(1);
  expect((await fetch(origin)).ok, "without the secret").toBe(false);

  await button(ui.processes, "Stop").click();
  await expect(ui.processes).toBeHidden();
  await expect.poll(() => socket.isClosed()).toBe(true);
  await app.close();
});

test("undoing a turn says that its process is stopped, and stops it", async ({ model, braid, ui }) => {
  await model.script({ Start: [{ calls: [write("a.txt", "a\n"), background(SLEEPER)] }, { text: "It runs." }] });
  await begin(braid, ui, "Start");
  await expect(ui.transcript).toContainText("It runs.");
  await button(ui.transcript, "Undo this turn").click();
  await expect(ui.dialog).toContainText("Background processes that were started by the steps taken back are stopped.");
  await button(ui.dialog, "Undo").click();
  await expect(ui.dialog).toBeHidden();
  await expect(ui.processes).toBeHidden();
});

test("after a crash, a process shows as ended", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(FAILED_CONNECTION);
  await model.script({ Start: [{ calls: [background(SLEEPER)] }, { text: "It runs." }] });
  await begin(braid, ui, "Start");
  await expect(ui.transcript).toContainText("It runs.");
  await expect(ui.processes).toBeVisible();
  await braid.end("SIGKILL");
  await braid.restart();
  await expect(ui.panel).toContainText("ended with Braid");
  await expect(ui.processes).toBeHidden();
});

test("an exported page offers nothing for a process that still ran", async ({ model, braid, ui }) => {
  await model.script({ Start: [{ calls: [background(SLEEPER)] }, { text: "It runs." }] });
  await begin(braid, ui, "Start");
  await expect(ui.transcript).toContainText("It runs.");
  await button(ui.chat, "Share").click();
  const file = await ui.download(button(ui.chat, "HTML page"), braid.folder);
  await ui.open(pathToFileURL(file).href);
  await expect(ui.panel).toContainText("It was still running, and its log was not exported.");
  await expect(ui.chat.getByRole("button", { name: /Stop|Log|^Open$|Sandbox/ })).toHaveCount(0);
});
