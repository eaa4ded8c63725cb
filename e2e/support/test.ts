// What every test is given, and what fails every test: a console error, a request to a third party, a request that
// the model refuses, or a panic in the server.

import { test as base, expect } from "@playwright/test";
import { Braid } from "./braid.ts";
import { Model } from "./model.ts";
import { Workbench } from "./workbench.ts";

interface Allowed {
  /** Origins of the test's own, beside Braid's. */
  origins: string[];
  /** Console errors that the test provokes. Chromium logs one for every failed request. */
  errors: RegExp[];
}

/** Has something done once the test and its checks are over, however it ends. */
type Afterwards = (chore: () => unknown) => void;

export const FAILED_CONNECTION = /Failed to load resource: net::ERR_(CONNECTION|SOCKET|INCOMPLETE|EMPTY)/;

export const test = base.extend<{
  model: Model;
  braid: Braid;
  allowed: Allowed;
  ui: Workbench;
  afterwards: Afterwards;
}>({
  afterwards: async ({}, use) => {
    const chores: (() => unknown)[] = [];
    await use((chore) => chores.push(chore));
    for (const chore of chores) await chore();
  },

  model: async ({}, use) => {
    const model = await Model.start();
    await use(model);
    const violations = await model.violations();
    await model.end();
    expect(violations, "requests that the model refused").toEqual([]);
  },

  braid: async ({ model }, use, info) => {
    const braid = new Braid(model.url);
    await use(braid);
    await braid.remove();
    if (info.status !== info.expectedStatus) await info.attach("server log", { body: braid.log });
    expect(braid.log).not.toContain("panicked");
  },

  allowed: async ({ context, braid, afterwards }, use) => {
    void afterwards;
    const allowed: Allowed = { origins: [], errors: [] };
    const [errors, requested] = [[] as string[], new Set<string>()];
    context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    context.on("weberror", (error) => errors.push(String(error.error())));
    context.on(
      "request",
      (request) => /^(http|ws)/.test(request.url()) && requested.add(new URL(request.url()).origin),
    );
    await use(allowed);
    const unexpected = errors.filter((error) => !allowed.errors.some((pattern) => pattern.test(error)));
    const thirdParties = [...requested].filter((origin) => ![braid.origin, ...allowed.origins].includes(origin));
    expect({ unexpected, thirdParties }).toEqual({ unexpected: [], thirdParties: [] });
  },

  ui: async ({ page, allowed }, use) => {
    void allowed;
    await use(new Workbench(page));
  },
});

export { expect };
