// WebKitGTK through its own WebDriver, on a display of its own. Playwright can only drive its own build of WebKit.

import { Builder, By, until, type WebDriver, type WebElement } from "selenium-webdriver";
import { expect } from "@playwright/test";
import { freePort, installed, Program } from "./programs.ts";

const PATIENCE_MILLIS = 30_000;

export class WebKit {
  private constructor(
    readonly driver: WebDriver,
    private readonly programs: Program[],
  ) {}

  /** `home` takes the browser's caches. */
  static async start(home: string): Promise<WebKit> {
    const display = new Program(installed("Xvfb"), ["-displayfd", "1", "-screen", "0", "1440x900x24"]);
    const env = { PATH: process.env.PATH, HOME: home, DISPLAY: `:${await display.firstLine()}` };
    const port = await freePort();
    const server = new Program(installed("WebKitWebDriver"), [`--port=${port}`], { env });
    const address = `http://127.0.0.1:${port}`;
    await expect(() => fetch(`${address}/status`)).toPass();
    const driver = await new Builder().usingServer(address).withCapabilities({ browserName: "MiniBrowser" }).build();
    await driver.manage().window().setRect({ width: 1440, height: 900 });
    return new WebKit(driver, [server, display]);
  }

  /** Waits for an element that an XPath finds. */
  find(xpath: string): Promise<WebElement> {
    return this.driver.wait(until.elementLocated(By.xpath(xpath)), PATIENCE_MILLIS);
  }

  /** Clicks the last button that starts with these words, once it takes clicks. */
  async press(name: string): Promise<void> {
    const ready = `not(ancestor-or-self::*[@disabled or @aria-disabled="true"])`;
    const last = `(//button[starts-with(normalize-space(), "${name}") and ${ready}])[last()]`;
    // Unlike Playwright, WebDriver does not wait for a button to stand still.
    await expect(async () => (await this.find(last)).click()).toPass({ timeout: PATIENCE_MILLIS });
  }

  async expectText(selector: string, text: string): Promise<void> {
    const shown = () => this.driver.executeScript("return document.querySelector(arguments[0])?.innerText", selector);
    await expect.poll(shown, { timeout: PATIENCE_MILLIS }).toContain(text);
  }

  async end(): Promise<void> {
    await this.driver.quit();
    for (const program of this.programs) await program.end();
  }
}
