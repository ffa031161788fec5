// Opens a page, and fails the test on a console error or an outside request.

import assert from "node:assert/strict";
import { after } from "node:test";

import type { Page } from "playwright-core";

import { launchChromium } from "./browser.js";

const browser = await launchChromium();
after(() => browser.close());

export async function visit(address: string, act: (page: Page) => Promise<void>): Promise<void> {
  const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
  const [home = ""] = address.split("#");
  const faults: string[] = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(home) || faults.push(request.url()));
  try {
    await page.goto(address);
    await act(page);
    assert.match(await page.title(), /evalharness$/);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}

export async function sees(page: Page, selector: string, text: string): Promise<void> {
  await page.locator(selector, { hasText: text }).first().waitFor();
}
