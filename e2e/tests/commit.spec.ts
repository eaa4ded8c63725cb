// A commit whose hook takes its time: cancelled, left to run, or cut short with Braid.

import { audit } from "../support/audit.ts";
import type { Braid } from "../support/braid.ts";
import { bash, type Model } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

const state = (braid: Braid) =>
  braid.shell("git status --short; grep '[a-z]' mine || true; find .git -name '*.lock'; git rev-list --count HEAD");
const inHook = (braid: Braid) => expect.poll(() => braid.file(".git/in-hook")).toBeDefined();

/** As the pre-commit tool does, the hook puts unstaged work aside while it runs. It runs until `.git/go` exists. */
async function prepare(model: Model, braid: Braid, folder = "."): Promise<void> {
  braid.shell(`git init -q; git config user.name U; git config user.email u@example.com
    mkdir -p ${folder}; seq 9 > ${folder}/app; seq 9 > mine; git add .; git commit -qm First; echo unstaged >> mine`);
  braid.put(
    ".git/hooks/pre-commit",
    `#!/bin/sh
    cp mine .git/aside; git checkout -- mine; echo > .git/in-hook
    until [ -e .git/go ]; do sleep 0.05; done; cp .git/aside mine`,
  );
  braid.shell("chmod +x .git/hooks/pre-commit");
  await model.script({ Go: [{ calls: [bash("echo agent >> app")] }, { text: "Done." }, { text: "Noted." }] });
}

/** Starts a session and then its commit, without the page. The outcome is the commit's error, if it has one. */
async function startCommit(model: Model, braid: Braid, options = {}) {
  await braid.serve();
  const session = `sessions/${await braid.begin("Go", options)}`;
  await expect.poll(async () => (await model.requests("Go")).length).toBe(2);
  const { files } = await braid.api<{ files: object[] }>(`${session}/commit/preview`, {});
  return { session, outcome: braid.api(`${session}/commit`, { message: "Second", files }).catch(String) };
}

test("a commit is cancelled, and one that outlasts its dialog is reported", async ({
  model,
  braid,
  ui,
  page,
  allowed,
}) => {
  allowed.errors.push(/409/);
  await prepare(model, braid);
  await begin(braid, ui, "Go");
  await button(ui.transcript, "Review").click();
  await button(page, "Commit…").click();
  await ui.dialog.getByRole("textbox").fill("Second");
  await button(ui.dialog, "Commit").click();
  await inHook(braid);
  await audit(page, "committing");
  await page.keyboard.press("Escape");
  await button(page, "Commit…").click();
  await button(ui.dialog, "Cancel the commit").click();
  await expect(ui.dialog).toContainText("Nothing was committed. The commit was cancelled.");
  expect(state(braid)).toBe(" M app\n M mine\nunstaged\n1\n");

  await button(ui.dialog, "Commit").click();
  await page.keyboard.press("Escape");
  await expect(ui.dialog).toBeHidden();
  braid.put(".git/go", "");
  await expect(page.getByText("Committed.")).toBeVisible();
  expect(state(braid)).toBe(" M mine\nunstaged\n2\n");
  await button(page, "Commit…").click();
  await expect(ui.dialog).toContainText("There is nothing to commit");
});

test("Braid takes a commit back before it quits", async ({ model, braid }) => {
  await prepare(model, braid);
  await startCommit(model, braid);
  await inHook(braid);
  await braid.end("SIGTERM");
  expect(state(braid)).toBe(" M app\n M mine\nunstaged\n1\n");
});

test("after a crash, unstaged work returns even to a file that was edited since", async ({ model, braid }) => {
  await prepare(model, braid);
  const { session } = await startCommit(model, braid);
  await inHook(braid);
  await braid.end("SIGKILL");
  braid.shell("sed -i 1s/1/edited/ mine");
  await braid.restart();
  await expect.poll(() => state(braid)).toBe(" M app\n M mine\nedited\nunstaged\n1\n");
  await braid.api(`${session}/messages`, { text: "And now?" });
  await expect.poll(async () => String(await model.lastHeard("Go"))).toMatch(/user's commit.*mine was merged back/);
});

test("a hook that reaches outside the workspace is named as the cause", async ({ model, braid }) => {
  await prepare(model, braid, "web");
  const { outcome } = await startCommit(model, braid, { workspace: `${braid.folder}/work/web` });
  expect(await outcome).toMatch(/Nothing was committed\. Git or a hook tried to write to \S+, which is outside/);
  expect(await outcome).not.toMatch(/137|Killed/);
  expect(state(braid)).toBe(" M mine\n M web/app\nunstaged\n1\n");
});
