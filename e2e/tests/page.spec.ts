// Content that must stay inert, input methods, scrolling, and the page under load.

import { read, task, write } from "../support/model.ts";
import { begin, importSteps } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

const paragraphs = (count: number, word: string) =>
  Array.from({ length: count }, (_, at) => `${word} ${at}.`).join("\n\n");

test("HTML, scripts and remote images in replies and files neither run nor load", async ({
  model,
  braid,
  ui,
  allowed,
}) => {
  // The preview's frame reports what it blocks.
  allowed.errors.push(/Blocked script execution/, /violates the following Content Security Policy/);
  await braid.serve();
  const [ran, bait] = ["console.error('It ran')", `${braid.origin}/bait`];
  const html = `<b>Bold</b><script>${ran}</script><img src="${bait}" onerror="${ran}">`;
  const markdown = `${html}\n\n![remote](${bait}) [link](javascript:console.error(1))`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="${ran}"><image href="${bait}"/></svg>`;
  const files = {
    "a.md": markdown,
    "b.svg": svg,
    "c.csv": `name\n${html}`,
    "d.html": `<meta http-equiv="refresh" content="600;url=${bait}">${html}`,
  };
  await model.script({
    Show: [{ calls: [task(html, "Painter")] }, { chunk: 5, text: `${markdown}\n\nShown.` }],
    Painter: [
      { text: markdown, calls: Object.entries(files).map(([name, text]) => write(name, text)) },
      { text: html },
    ],
  });
  const fetched: string[] = [];
  await ui.page.context().route(bait, (route) => (fetched.push(bait), route.abort()));
  await ui.open(braid.link);
  await ui.send(`Show ${html}`);
  await ui.expectAnswer("Shown.");
  await expect(ui.transcript.locator(".reply").last()).toContainText(html);

  const markup = ui.page.locator('body :is(b, [onerror], [onload], [href^="javascript"], [src*="/bait"])');
  await ui.page.getByRole("tab").last().click();
  for (const [at, name] of Object.keys(files).entries()) {
    await ui.slider.fill(String(at + 1));
    await expect(ui.panel).toContainText(name);
    await expect(button(ui.panel, "Rendered")).toBeVisible();
    await expect(markup).toHaveCount(0);
  }
  await expect(ui.panel.frameLocator("iframe").frameLocator("iframe").getByText("Bold")).toBeVisible();
  expect(fetched).toEqual([]);
});

test("Enter that confirms Chinese input sends nothing", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "收到" }] });
  await braid.serve();
  await ui.open(braid.link);
  await ui.message.fill("你好");
  await ui.message.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await ui.message.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await ui.message.press("Shift+Enter");
  await ui.message.pressSequentially("世界");
  await ui.message.press("Enter");
  await ui.expectAnswer("收到");
  expect((await model.requests("")).map(({ messages }) => messages.map(({ text }) => text))).toEqual([["你好\n世界"]]);
});

test("lists and quotes run in the direction of their text", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "- واحد\n\n- اثنان\n\n> اقتباس\n\n1. One" }] });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("One");
  for (const [block, direction] of Object.entries({ ul: "rtl", blockquote: "rtl", ol: "ltr" })) {
    await expect(ui.transcript.locator(block)).toHaveCSS("direction", direction);
  }
});

test("a reply's link to a file of the session opens its preview", async ({ model, braid, ui }) => {
  await model.script({
    "": [{ calls: [write("out/my notes.txt", "Inside")] }, { text: "See [the notes](out/my%20notes.txt) or [x](y)." }],
  });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("or x.");
  await expect(ui.transcript.locator(".reply").getByRole("button")).toHaveText(["the notes"]);
  await button(ui.transcript, "the notes").click();
  await expect(ui.dialog).toContainText("Inside");
});

test("the transcript follows a stream until the user scrolls up, and then holds", async ({ model, braid, ui }) => {
  await model.script({
    Talk: [
      { text: paragraphs(60, "Early"), calls: [read("absent.txt")] },
      { gate: "more", pause: "end", delay_ms: 2, text: paragraphs(100, "Late") },
    ],
  });
  await begin(braid, ui, "Talk");
  await model.reached("more");
  await expect(ui.transcript.getByText("Early 59.")).toBeInViewport();
  await ui.transcript.hover();
  await ui.page.mouse.wheel(0, -100_000);
  const top = () => ui.transcript.evaluate((transcript) => transcript.scrollTop);
  await expect.poll(top).toBe(0);

  await model.release("more");
  await expect(ui.transcript).toContainText("Late 99.");
  await model.release("end");
  await ui.expectAnswer("Late 99.");
  expect(await top()).toBe(0);
  await button(ui.chat, "Jump to latest").click();
  await expect(ui.transcript.getByText("Late 99.")).toBeInViewport();
});

test("a very long reply is shown whole, once, with links that its end defines", async ({ model, braid, ui }) => {
  const paragraphs = Array.from({ length: 3000 }, (_, at) => `Part ${at} has [a link][far]. ${"Words. ".repeat(12)}`);
  const text = [...paragraphs, "[far]: https://example.com/", "The end."].join("\n\n");
  await model.script({ Talk: [{ text, chunk: 50_000 }] });
  await begin(braid, ui, "Talk");
  const reply = ui.transcript.locator(".reply");
  await expect(reply.locator("a[href='https://example.com/']", { hasText: "a link" })).toHaveCount(3000);
  await expect(reply.locator("p")).toHaveCount(3001);
  await expect(reply.getByText("The end.")).toBeInViewport();
});

test("typing and Stop work while three sub-agents stream long files in tiny pieces", async ({ model, braid, ui }) => {
  const endless = {
    chunk: 3,
    delay_ms: 1,
    pause: "never",
    calls: [write("long.rs", "let x = 1; // and so on\n".repeat(2000))],
  };
  await model.script({ Flood: [{ calls: ["A", "B", "C"].map((name) => task(name, "endless")) }], endless: [endless] });
  await begin(braid, ui, "Flood");
  await expect(ui.panel).toContainText("and so on");
  await ui.message.pressSequentially("Every key arrives, and in order.", { delay: 20 });
  await expect(ui.message).toHaveValue("Every key arrives, and in order.");
  await button(ui.chat, "Stop all").click();
  for (const name of ["A", "B", "C"]) await ui.expectStatus(name, "cancelled");
  expect(braid.file("long.rs")).toBeUndefined();
});

test("a session of thousands of steps mounts only what is in view", async ({ braid, ui }) => {
  const id = await importSteps(braid, 5000);
  await braid.serve();
  await ui.open(`${braid.link}&session=${id}`);
  await expect(ui.transcript.getByText("Thought 5000.")).toBeInViewport();
  await ui.slider.fill("1234");
  await expect(ui.panel).toContainText("printed 1234.");
  expect(await ui.page.locator("*").count()).toBeLessThan(2000);
});

test("removing a focused field and switching sessions in mid-stream is harmless", async ({ model, braid, ui }) => {
  const talk = (word: string) => [{ chunk: 4, delay_ms: 5, pause: "never", text: paragraphs(2000, word) }];
  await model.script({
    Alpha: [{ calls: [task("Brief one")] }, ...talk("Aleph")],
    "Brief one": [{ gate: "brief", text: "Ok." }],
    Beta: talk("Beth"),
  });
  await begin(braid, ui, "Alpha");
  await braid.begin("Beta");
  await button(ui.panel, "Message").focus();
  await model.release("brief");
  await expect(ui.transcript).toContainText("Aleph 1.");

  await ui.page.reload();
  for (let round = 0; round < 5; round++) {
    for (const [name, own, other] of [
      ["Beta", "Beth", "Aleph"],
      ["Alpha", "Aleph", "Beth"],
    ] as const) {
      await ui.sessions.getByRole("link", { name }).click();
      await expect(ui.transcript).toContainText(`${own} 0.`);
      await expect(ui.transcript).not.toContainText(other);
    }
  }
  await button(ui.trajectory, "Find").click();
  await ui.dialog.getByRole("searchbox").fill("Brief");
  await ui.page.goBack();
  await expect(ui.transcript).toContainText("Beth 0.");
});
