// Connecting the page to its server, and the server to a provider, when things go wrong.

import path from "node:path";
import { audit } from "../support/audit.ts";
import { TOKEN } from "../support/braid.ts";
import { write } from "../support/model.ts";
import { built, freePort } from "../support/programs.ts";
import { nginx } from "../support/proxies.ts";
import { serveSite } from "../support/sites.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

const KEY = "the-right-key-of-this-test";

test("the provider dialog loses nothing, and has its own words for errors", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(/status of (400|422)/);
  await model.script({ "": [{ text: "OK" }] }, { api_key: KEY, summary: { text: "Ok." } });
  await braid.serveWithoutModel();
  await ui.open(braid.link);
  const field = (name: string) => ui.dialog.getByLabel(name, { exact: true });
  const alert = ui.dialog.getByRole("alert");
  const reopen = async () => {
    await button(ui.dialog, "Save").click();
    await expect(ui.dialog).toBeHidden();
    await ui.page.reload();
    await button(ui.sessions, "Settings").click();
    await button(ui.dialog, "Connect a provider").click();
  };
  await button(ui.chat, "Connect a provider").click();
  await field("Provider").selectOption("openai-compatible");
  await field("Model").fill("my-own");
  await button(ui.dialog, "Save").click();
  await expect(alert).toContainText("Enter the provider's address");
  await field("Address").fill(model.url.replace("http://", ""));
  await field("API key").fill("a-wrong-key");
  await button(ui.dialog, "Test connection").click();
  await expect(alert).toContainText("did not accept the key");
  await expect(alert).not.toContainText(/BRAID_API_KEY|base_url|--/);

  await field("API key").fill(KEY);
  await field("Provider").selectOption("ollama");
  await expect(field("API key")).toHaveValue("");
  await field("Provider").selectOption("openai-compatible");
  await button(ui.dialog, "List models").click();
  await expect(field("Listed by the provider")).toContainText("scripted");
  await expect(field("Model")).toHaveValue("my-own");
  await audit(ui.page, "the provider dialog");

  await reopen();
  await expect(field("Provider")).toHaveValue("openai-compatible");
  await expect(field("Model")).toHaveValue("my-own");
  await field("Address").fill(`${model.url}/elsewhere`);
  await expect(field("API key")).toHaveAttribute("placeholder", "The stored key stays with its own address");
  await reopen();
  await field("Address").fill(model.url);
  await button(ui.dialog, "Test connection").click();
  await expect(ui.dialog).toContainText("The model answered.");
});

test("after the demo, a real model answers in the real workspace", async ({ model, braid, ui }) => {
  await model.script({ Hello: [{ calls: [write("real.txt", "x")] }, { text: "From the model." }] });
  await braid.serveWithoutModel("--demo");
  await ui.open(braid.link);
  await button(ui.chat, "Run the demo").click();
  await button(ui.chat, "Use a real model").click();
  await ui.dialog.getByLabel("Provider").selectOption("openai-compatible");
  await ui.dialog.getByLabel("Address").fill(model.url);
  await ui.dialog.getByLabel("Model").fill("scripted");
  await button(ui.dialog, "Save").click();
  await expect(ui.dialog).toBeHidden();
  await ui.send("Hello");
  await ui.expectAnswer("From the model.");
  expect(braid.file("real.txt")).toBe("x");
});

test("the page names a proxy's 502 and a silent server, and takes HOST:PORT", async ({
  braid,
  page,
  ui,
  allowed,
  afterwards,
}) => {
  const [port, deadPort, silent] = [await freePort(), await freePort(), await serveSite(() => {})];
  const site = `http://127.0.0.1:${port}`;
  await braid.serve("--allow-origin", site);
  allowed.origins.push(site, silent.origin);
  allowed.errors.push(/status of 502/, /Content Security Policy/);
  const dist = path.resolve(built("BRAID_DIST", "dist"));
  const locations = `location / { root ${dist}; } location /api/ { proxy_pass http://127.0.0.1:${deadPort}; }`;
  const proxy = await nginx(braid.folder, port, `server { listen 127.0.0.1:${port}; ${locations} }`);
  afterwards(() => Promise.all([proxy.end(), silent.close()]));
  const connect = async (address: string) => {
    await page.getByLabel("API address").fill(address);
    await page.getByLabel("Token").fill(TOKEN);
    await button(page, "Connect").click();
  };

  await page.goto(site);
  await expect(page.getByRole("alert")).toContainText("A proxy answers with HTTP 502");

  await page.goto(`${site}/#api=${silent.origin}`);
  await expect(page.getByRole("status")).toContainText(`Connecting to ${silent.origin}`);
  await button(page, "Use another address").click();
  await audit(page, "connecting");
  await expect(page.getByRole("alert")).toContainText("does not answer", { timeout: 30_000 });

  await connect(new URL(braid.origin).host);
  await expect(ui.message).toBeVisible();

  // The page that Braid serves itself may talk to no other origin.
  await page.goto(braid.origin);
  await connect(site);
  await expect(page.getByRole("alert")).toContainText("does not let this page use that address");
});
