// Reloads, dropped connections, proxies, many tabs and other origins.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import path from "node:path";
import { TOKEN } from "../support/braid.ts";
import { task, write } from "../support/model.ts";
import { built, freePort, REPOSITORY } from "../support/programs.ts";
import { Line, nginx } from "../support/proxies.ts";
import { begin, expectSurvey, followSurvey } from "../support/stories.ts";
import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button, Workbench } from "../support/workbench.ts";

test("a page that reloads or loses its connection equals one that did not", async ({
  model,
  braid,
  ui,
  allowed,
  afterwards,
}) => {
  await model.script({
    Stream: [{ calls: [task("Writer")] }, { pause: "answer", chunk: 2, text: "一半 **of** the answer" }],
    Writer: [{ pause: "writer", chunk: 2, text: "Writing.", calls: [write("a.txt", "one\ntwo\n")] }, { text: "Ok." }],
  });
  const line = new Line();
  afterwards(() => line.end());
  const origin = await line.open();
  allowed.origins.push(origin);
  allowed.errors.push(FAILED_CONNECTION);
  await begin(braid, ui, "Stream", "--allow-host", new URL(origin).host);
  line.target = Number(new URL(braid.origin).port);
  await expect(ui.panel).toContainText("two");

  const shaky = new Workbench(await ui.page.context().newPage());
  await shaky.open(`${origin}/${new URL(await ui.address()).hash}&token=${TOKEN}`);
  const expectSame = () =>
    expect(async () => expect(await shaky.outline()).toBe(await ui.outline())).toPass({ timeout: 20_000 });
  await expectSame();

  line.cut();
  await expect(shaky.chat).toContainText("Connection lost");
  await model.release("writer");
  await expect(ui.transcript).toContainText("一半 of the answer");
  line.mend();
  await expectSame();

  // This time the page holds half a reply, which the server sends again.
  line.cut();
  await expect(shaky.chat).toContainText("Connection lost");
  line.mend();
  await expectSame();
  await shaky.page.reload();
  await expectSame();
  await model.release("answer");
  await ui.expectAnswer("一半 of the answer");
  await expectSame();
});

test("behind nginx with default settings, tokens flow and a quiet stream is kept open", async ({
  model,
  braid,
  ui,
  allowed,
  afterwards,
}) => {
  await model.script({ Hello: [{ pause: "quiet", text: "The first few tokens" }] });
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  allowed.origins.push(origin);
  await braid.serve("--allow-origin", origin);
  const proxy = await nginx(
    braid.folder,
    port,
    `server { listen 127.0.0.1:${port}; location / { proxy_pass ${braid.origin}; } }`,
  );
  afterwards(() => proxy.end());
  await ui.open(`${origin}/#token=${TOKEN}`);
  await ui.send("Hello");
  await expect(ui.transcript).toContainText("The first few tokens");

  // nginx gives up on a stream after 60 s of silence, so a comment has to get through sooner.
  const [session] = await braid.api<{ id: string }[]>("sessions");
  const options = { headers: { authorization: `Bearer ${TOKEN}` }, signal: AbortSignal.timeout(50_000) };
  const stream = await fetch(`${origin}/api/sessions/${session!.id}/events`, options);
  const reader = stream.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let seen = ""; !/caught_up.*\n:/s.test(seen);) {
    const { value, done } = await reader.read();
    expect(done).toBe(false);
    seen += value;
  }
  await reader.cancel();
  await model.release("quiet");
  await ui.expectAnswer("The first few tokens");
});

test("the shipped nginx config serves the site and the API at different origins", async ({
  model,
  braid,
  ui,
  allowed,
  afterwards,
}) => {
  const port = await freePort();
  const [site, api] = [`https://braid.test:${port}`, `https://api.braid.test:${port}`];
  allowed.origins.push(site, api);
  await braid.serve("--allow-origin", site, "--allow-host", "api.braid.test");
  const certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=braid.test -keyout privkey.pem -out fullchain.pem";
  execFileSync("openssl", certificate.split(" "), { cwd: braid.folder, stdio: "ignore" });
  const config = readFileSync(path.join(REPOSITORY, "deploy/nginx.conf"), "utf8")
    .replaceAll("https://api.braid.example.com", api)
    .replaceAll("example.com", "test")
    .replaceAll("listen 443", `listen 127.0.0.1:${port}`)
    .replaceAll("127.0.0.1:7420", new URL(braid.origin).host)
    .replaceAll("/etc/ssl/braid", braid.folder)
    .replaceAll("/var/www/braid", built("BRAID_DIST", "dist"));
  const proxy = await nginx(braid.folder, port, config);
  afterwards(() => proxy.end());

  await ui.open(`${site}/#api=${api}&token=${TOKEN}`);
  expect(await ui.address()).not.toContain(TOKEN);
  await followSurvey(model, ui);
  await expectSurvey(ui);
});

test("a static copy under any path says why it cannot connect, and keeps each token to its API", async ({
  braid,
  page,
  ui,
  allowed,
  afterwards,
}) => {
  const port = await freePort();
  const [site, stranger] = [`http://site.test:${port}`, `http://stranger.test:${port}`];
  allowed.origins.push(site, stranger);
  allowed.errors.push(/status of 40[134]/, /CORS policy/, /ERR_FAILED/);
  await braid.serve("--allow-origin", site);
  const health = `add_header Access-Control-Allow-Origin *; return 200 '{"version":"99.0.0","api_version":999}';`;
  const locations = `location /tools/braid/ { alias ${built("BRAID_DIST", "dist")}/; } location /api/ { ${health} }`;
  const host = await nginx(braid.folder, port, `server { listen 127.0.0.1:${port}; ${locations} }`);
  afterwards(() => host.end());
  const visit = async (origin: string, fragment: string) => {
    await page.goto("about:blank");
    await page.goto(`${origin}/tools/braid/#${fragment}`);
  };

  await visit(stranger, `api=${braid.origin}&token=${TOKEN}`);
  await expect(page.getByRole("alert")).toContainText(`--allow-origin ${stranger}`);
  await visit(site, `api=${braid.origin}&token=wrong`);
  await expect(page.getByRole("alert")).toContainText("refused this token");
  await page.getByLabel("Token").fill(braid.link);
  await button(page, "Connect").click();
  await expect(ui.message).toBeVisible();

  const tokensSent: unknown[] = [];
  page.on("request", (sent) => sent.url().startsWith(stranger) && tokensSent.push(sent.headers().authorization));
  await visit(site, `api=${stranger}`);
  await expect(page.getByRole("alert")).toContainText("99.0.0");
  expect(new Set(tokensSent)).toEqual(new Set([undefined]));
  await visit(site, `api=${braid.origin}`);
  await expect(ui.message).toBeVisible();
});

test("seven tabs over HTTP/1.1 all load, and Stop gets through", async ({ model, braid, ui }) => {
  await model.script({ Wait: [{ pause: "never", text: "Still talking" }] });
  await begin(braid, ui, "Wait");
  await expect(ui.transcript).toContainText("Still talking");
  const tabs = [ui];
  while (tabs.length < 7) tabs.push(await ui.inNewTab());
  for (const tab of tabs) await expect(tab.transcript).toContainText("Still talking");
  await button(tabs[6]!.chat, "Stop all").click();
  for (const tab of tabs) await expect(tab.transcript).toContainText("Stopped");
});

test("plain HTTP under another host name works, copying included", async ({ model, braid, ui, allowed }) => {
  await model.script({ Code: [{ text: "```rust\nlet 茶 = 1 < 2;\n```" }] });
  await braid.serve("--allow-host", "desk.test");
  const link = braid.link.replace("127.0.0.1", "desk.test");
  allowed.origins.push(new URL(link).origin);
  await ui.open(link);
  expect(await ui.page.evaluate(() => isSecureContext)).toBe(false);
  await ui.send("Code");
  await ui.expectAnswer("let 茶");
  await ui.transcript.locator(".reply").getByRole("button", { name: /^Copy/ }).click();
  await ui.message.press("ControlOrMeta+v");
  await expect(ui.message).toHaveValue(/^let 茶 = 1 < 2;\n?$/);
});

test("a foreign Origin or Host, or no token, is refused before any effect", async ({ braid }) => {
  await braid.serve();
  const { id } = await braid.api<{ id: string }>("sessions", {});
  const status = (method: string, route: string, headers: Record<string, string>) =>
    new Promise<number | undefined>((resolve, reject) => {
      const options = { method, headers: { "content-type": "application/json", ...headers } };
      const sent = request(`${braid.origin}/api/${route}`, options, (answer) => resolve(answer.destroy().statusCode));
      sent.on("error", reject).end(method === "POST" ? '{"text":"Hello"}' : undefined);
    });
  const authorization = `Bearer ${TOKEN}`;
  const cases = [
    [{}, 401],
    [{ authorization, origin: "http://stranger.test" }, 403],
    [{ authorization, origin: "null" }, 403],
    [{ authorization, host: "stranger.test" }, 403],
  ] as const;
  for (const [headers, refusal] of cases) {
    expect(await status("POST", `sessions/${id}/messages`, headers)).toBe(refusal);
    expect(await status("GET", `sessions/${id}/events`, headers)).toBe(refusal);
  }
  expect(await status("GET", `sessions/${id}/events`, { authorization })).toBe(200);
  expect(await braid.api("sessions")).toEqual([expect.objectContaining({ title: "", status: "idle" })]);
});
