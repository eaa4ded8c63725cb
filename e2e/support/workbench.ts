// The page as a user finds their way around it: by roles and names.

import { expect, type Locator, type Page } from "@playwright/test";

export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });

export class Workbench {
  readonly chat: Locator;
  readonly transcript: Locator;
  readonly trajectory: Locator;
  readonly panel: Locator;
  readonly approvals: Locator;
  readonly processes: Locator;
  /** The button that names the mode and counts the grants. */
  readonly permissions: Locator;
  readonly sessions: Locator;
  readonly dialog: Locator;
  readonly message: Locator;
  readonly slider: Locator;
  readonly selectedTab: Locator;

  constructor(readonly page: Page) {
    this.chat = page.getByRole("region", { name: "Chat" });
    this.transcript = this.chat.getByRole("group", { name: "Transcript" });
    this.trajectory = page.getByRole("region", { name: "Trajectory" });
    this.panel = page.getByRole("tabpanel");
    this.approvals = page.getByRole("region", { name: "Approvals" });
    this.processes = page.getByRole("region", { name: "Background processes" });
    this.permissions = this.chat.getByRole("button", { name: /^(Sandbox|Ask|Plan|Read-only|Full access)( ·|$)/ });
    this.sessions = page.getByRole("navigation", { name: "Sessions" });
    this.dialog = page.getByRole("dialog");
    this.message = page.getByRole("textbox", { name: "Message", exact: true });
    this.slider = page.getByRole("slider", { name: "Step" });
    this.selectedTab = page.getByRole("tab", { selected: true });
  }

  /** In Firefox, `page.url()` misses what the page writes into the history. */
  address(): Promise<string> {
    return this.page.evaluate(() => location.href);
  }

  async sessionId(): Promise<string> {
    return /session=(\w+)/.exec(await this.address())![1]!;
  }

  async open(link: string): Promise<void> {
    await this.page.goto(link);
    await expect(this.chat).toBeVisible();
  }

  /** The present address, in another tab of the same browser. */
  async inNewTab(): Promise<Workbench> {
    const other = new Workbench(await this.page.context().newPage());
    await other.open(await this.address());
    return other;
  }

  async send(text: string): Promise<void> {
    await this.message.fill(text);
    await this.message.press("Enter");
    await expect(this.message).toHaveValue("");
  }

  async chooseMode(name: string): Promise<void> {
    await this.permissions.click();
    await this.dialog.getByRole("button", { name: new RegExp(`^${name}`) }).click();
    await expect(this.permissions).toContainText(name);
  }

  /** The button of the request on show that allows the like of it for longer. */
  allowFor(scope: "session" | "project"): Locator {
    return this.approvals.getByRole("button", { name: `for this ${scope}` });
  }

  /** A list in the Permissions dialog. */
  grants(scope: "session" | "project"): Locator {
    return this.dialog.getByRole("group", { name: `Allowed for this ${scope}` });
  }

  process(command: string): Locator {
    return this.processes.getByRole("group", { name: command, exact: true });
  }

  card(name: string): Locator {
    return this.chat.getByRole("article", { name, exact: true });
  }

  tab(name: string): Locator {
    return this.page.getByRole("tab", { name, exact: true });
  }

  /** A file's row in the preview of an undo, redo, retry or rewind. */
  plannedFile(name: string): Locator {
    return this.dialog.locator(".planned-file", { has: this.page.getByText(name, { exact: true }) });
  }

  tick(name: string): Locator {
    return this.plannedFile(name).getByRole("checkbox");
  }

  /** One of the user's messages, with its buttons. */
  said(text: string): Locator {
    return this.transcript.locator(".user", { hasText: text });
  }

  /** Unfolds a card, and gives its inner calls. */
  async expand(card: Locator): Promise<Locator> {
    await card.getByRole("button", { expanded: false }).first().click();
    return card.locator(".step");
  }

  async expectStatus(card: string | Locator, status: string): Promise<void> {
    const icon = (typeof card === "string" ? this.card(card) : card).getByRole("img").first();
    await expect(icon).toHaveAccessibleName(status);
  }

  /** Waits until the run is over, with this among its words. */
  async expectAnswer(text: string | RegExp, timeout?: number): Promise<void> {
    await expect(this.transcript.locator(".reply").last()).toContainText(text, { timeout });
    await expect(button(this.chat, "Stop all")).toBeHidden();
  }

  /** What a screen reader would find in the chat and the trajectory, less the clocks. */
  async outline(): Promise<string> {
    const tree = await this.page.getByRole("main").ariaSnapshot();
    return tree.replaceAll(/\b[\d.]+ (ms|s|min)\b/g, "TIME");
  }

  /** Saves what a click downloads, in `folder`. */
  async download(trigger: Locator, folder: string): Promise<string> {
    const [download] = await Promise.all([this.page.waitForEvent("download"), trigger.click()]);
    const file = `${folder}/${download.suggestedFilename()}`;
    await download.saveAs(file);
    return file;
  }
}
