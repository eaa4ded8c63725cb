// Runs that several tests watch.

import { expect } from "@playwright/test";
import type { Braid } from "./braid.ts";
import { type Model, read, task, write } from "./model.ts";
import type { Workbench } from "./workbench.ts";

export const REGIONS = ["North", "South", "West"] as const;

/** Serves, opens the page and sends the first message. */
export async function begin(braid: Braid, ui: Workbench, text: string, ...flags: string[]): Promise<void> {
  await braid.serve(...flags);
  await ui.open(braid.link);
  await ui.send(text);
}

/** Three sub-agents each write a file, wait at `NAME-1`, read it, wait at `NAME-2` and report. */
export function scriptSurvey(model: Model): Promise<void> {
  const surveyor = (name: string) => [
    { text: `${name} begins.`, calls: [write(`${name}.txt`, `Notes of ${name}\n`)] },
    { gate: `${name}-1`, text: `${name} checks.`, calls: [read(`${name}.txt`)] },
    { gate: `${name}-2`, text: `${name} is surveyed.` },
  ];
  return model.script({
    "Survey the land": [
      { text: "Splitting up.", calls: REGIONS.map((name) => task(name)) },
      { text: "Survey complete." },
    ],
    ...Object.fromEntries(REGIONS.map((name) => [name, surveyor(name)])),
  });
}

export async function finishSurvey(model: Model, ui: Workbench): Promise<void> {
  for (const name of REGIONS) await Promise.all([model.release(`${name}-1`), model.release(`${name}-2`)]);
  await ui.expectAnswer("Survey complete.");
}

/** The survey from its first message on: interleaved, ending out of order, and the same after a reload. */
export async function followSurvey(model: Model, ui: Workbench): Promise<void> {
  await scriptSurvey(model);
  await ui.send("Survey the land");
  await expect(ui.page.getByRole("tab")).toHaveText(["Main", ...REGIONS]);
  for (const name of REGIONS) await expect(ui.card(name)).toContainText("1/1");
  await expect(ui.selectedTab).toHaveText("West");

  // North is at the bottom of the stack, so routing to the top would give its step to West.
  await model.release("North-1");
  await expect(ui.card("North")).toContainText("2/2");
  await expect(ui.card("West")).toContainText("1/1");

  for (const name of ["South", "West"]) {
    await expect(ui.selectedTab).toHaveText("West");
    await Promise.all([model.release(`${name}-1`), model.release(`${name}-2`)]);
    await ui.expectStatus(name, "done");
    await ui.expectStatus("North", "running");
  }
  await expect(ui.selectedTab).toHaveText("North");
  await finishSurvey(model, ui);
  await expect(ui.selectedTab).toHaveText("Main");

  const before = await ui.outline();
  await ui.page.reload();
  await expect.poll(() => ui.outline()).toBe(before);
}

/** Each card and tab of a finished survey holds its own steps and no others. */
export async function expectSurvey(ui: Workbench): Promise<void> {
  for (const name of REGIONS) {
    const steps = await ui.expand(ui.card(name));
    await expect(steps).toHaveText([`write_file${name}.txt`, `read_file${name}.txt`]);
    await ui.card(name).getByRole("link", { name: "View in trajectory →" }).click();
    await expect(ui.selectedTab).toHaveText(name);
    await expect(ui.slider).toHaveAttribute("max", "2");
    await expect(ui.panel).toContainText(`Notes of ${name}`);
  }
}

/** Imports a session in which the main agent took this many steps, and gives its id. */
export function importSteps(braid: Braid, count: number): Promise<string> {
  const steps = Array.from({ length: count }, (_, at) => ({
    source: "agent",
    message: `Thought ${at + 1}.`,
    tool_calls: [{ tool_call_id: "x", function_name: "bash", arguments: { command: `echo ${at + 1}` } }],
    observation: { results: [{ source_call_id: "x", content: `printed ${at + 1}.` }] },
  }));
  const trajectory = { schema_version: "ATIF-v1.8", agent: { name: "other" }, steps };
  return braid.command("import", braid.put("long.json", JSON.stringify(trajectory)));
}
