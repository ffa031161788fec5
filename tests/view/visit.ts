// Opens a page in the browser that `VIEW_BROWSER` names, and fails the test on a console error or an outside request.

import assert from "node:assert/strict";
import { after } from "node:test";

import type { Locator, Page } from "playwright-core";

import { launchChromium, launchFirefox } from "./browser.js";

const name = process.env.VIEW_BROWSER ?? "chromium";
assert.match(name, /^(chromium|firefox)$/, "VIEW_BROWSER is chromium or firefox");
const browser = await (name === "firefox" ? launchFirefox() : launchChromium());
after(() => browser.close());

/** `expected` matches the console errors that the test provokes. */
export async function visit(address: string, act: (page: Page) => Promise<void>, expected?: RegExp): Promise<void> {
  // Firefox has no such permissions: a preference opens its clipboard.
  const page = await browser.newPage({ permissions: name === "firefox" ? [] : ["clipboard-read", "clipboard-write"] });
  const [home = ""] = address.split("#");
  const faults: string[] = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(home) || request.url().startsWith("data:") || faults.push(request.url()));
  try {
    await page.goto(address);
    await act(page);
    assert.match(await page.title(), /evalharness$/);
  } finally {
    await page.close();
    assert.deepEqual(faults.filter((fault) => !expected?.test(fault)), []);
  }
}

export async function sees(page: Page, selector: string, text: string): Promise<void> {
  await page.locator(selector, { hasText: text }).first().waitFor();
}

/** Whether a reader sees it without scrolling. */
export function isInSight(element: Locator): Promise<boolean> {
  return element.evaluate((shown) => {
    const { left = -9, top = -9 } = shown.getClientRects()[0] ?? {};
    return shown.contains(document.elementFromPoint(left + 2, top + 4));
  });
}

/** Playwright's own can wait for ever in Firefox, for a load that a change of fragment never makes. */
export async function goBack(page: Page): Promise<void> {
  await page.evaluate("history.back()");
}
