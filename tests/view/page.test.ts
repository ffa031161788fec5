// The page in a real browser, served and from disk. Run `cargo build`, then `npm run test:view`.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import type { Page } from "playwright-core";

import { startViewer } from "./browser.js";
import { BINARY, Desk, LARGE_ID } from "./desk.js";
import { sees, visit } from "./visit.js";

const PIXEL = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const desk = new Desk();
await desk.record();
const viewer = await startViewer(BINARY, desk.folder);
const file = (name: string): string => pathToFileURL(join(desk.folder, name)).href;

after(() => {
  viewer.stop();
  desk.close();
  assert.deepEqual(desk.strays, []);
});

const caseNames = (page: Page): Promise<string[]> => page.locator(".case .name").allTextContents();

for (const [where, home] of [["served", viewer.address], ["from disk", file("report.html")]] as const) {
  void test(`${where}: a failing case leads to its round and its diff, and markup stays text`, () =>
    visit(`${home}#/run`, async (page) => {
      await sees(page, ".verdict", "FAIL");
      await sees(page, ".reading", "-33.3 pts from 100%");
      await page.locator(".case summary").first().click();
      await page.getByRole("link", { name: "Open round 1" }).first().click();
      await sees(page, ".round.current", desk.markup);
      await sees(page, ".checks .finding", "suites/desk.yaml:");
      assert.equal(await page.locator("main img, main script").count(), 0);
      await page.keyboard.press("f");
      await sees(page, "button", "Copied");
      assert.match(await page.evaluate("navigator.clipboard.readText()"), /^evalharness fork [0-9a-f]{12} --round 1$/);
      await page.keyboard.press("d");
      await sees(page, ".pair.current", "first divergence");
      await sees(page, ".pair.current .older", LARGE_ID);
      await sees(page, ".pair .removed mark", "careful");
    }));

  void test(`${where}: the grid puts regressions first, and filters and searches`, () =>
    visit(`${home}#/run`, async (page) => {
      await sees(page, ".case", "regressed");
      assert.deepEqual(await caseNames(page), ["refund", "查件", "long"]);
      await page.getByRole("button", { name: "Passing" }).click();
      assert.deepEqual(await caseNames(page), ["查件", "long"]);
      await page.keyboard.press("/");
      await page.keyboard.insertText("查");
      assert.deepEqual(await caseNames(page), ["查件"]);
      await page.reload();
      await sees(page, ".case", "查件");
      assert.deepEqual(await caseNames(page), ["查件"]);
      await page.keyboard.press("j");
      await page.keyboard.press("Enter");
      await sees(page, ".trial", "包裹在杭州");
    }));

  void test(`${where}: a late round has a link of its own, and shows what is new and all that was sent`, () =>
    visit(`${home}#/traces?search=desk/long+large`, async (page) => {
      await page.locator("a.listed").first().click();
      await sees(page, ".round", "Round 1");
      assert.ok((await page.locator(".round").count()) < 70);
      await page.locator(".ticks .batch").last().scrollIntoViewIfNeeded();
      await page.locator("a.tick").nth(64).click();
      await sees(page, ".round.current", "Round 65");
      await page.keyboard.press("j");
      assert.match(page.url(), /\/round\/66$/);
      await page.reload();
      const round = page.locator(".round.current", { hasText: "Round 66" });
      await round.locator(".reply .json summary").click();
      await sees(page, ".round.current .reply .json .inside", '"place": "杭州转运中心"');
      assert.equal(await round.locator(".new .entry").count(), 1);
      await round.getByText("The whole request: 132 messages").click();
      await sees(page, ".round.current .request .entry.user", "Take the long way.");
    }));
}

for (const address of [`${viewer.address}#/compare`, file("compare.html")]) {
  void test(`${address.slice(0, 4)}: the comparison plots each recorded model, with the frontier`, () =>
    visit(address, async (page) => {
      await sees(page, ".ranking", "desk/small");
      assert.equal(await page.locator(".plot .point").count(), 2);
      await sees(page, ".plot .on-frontier", "desk/small");
      assert.equal(await page.locator(".plot .on-frontier").count(), 1);
    }));
}

void test("a stale run shows its cause and no figure", () =>
  visit(file("stale.html"), async (page) => {
    await sees(page, ".verdict", "INCOMPLETE");
    await sees(page, ".notice .marked", "hasty");
    assert.equal(await page.locator(".reading").count(), 0);
  }));

void test("no view is wider than a narrow window, and the theme switches", () =>
  visit(viewer.address, async (page) => {
    await page.setViewportSize({ width: 375, height: 700 });
    const views = { run: ".case", compare: ".plot", traces: "a.listed", "trace/desk%2Frefund": ".round" };
    for (const [view, landmark] of Object.entries(views)) {
      await page.goto(`${viewer.address}#/${view}`);
      await sees(page, landmark, "");
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), view);
    }
    const background = (): Promise<string> => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.keyboard.press("t");
    assert.notEqual(await background(), light);
  }));

void test("an empty viewer says what to do, then follows `record` and shows only embedded raster images", async (context) => {
  const folder = join(desk.folder, "live");
  mkdirSync(join(folder, "traces"), { recursive: true });
  const live = await startViewer(BINARY, folder);
  context.after(() => {
    live.stop();
  });
  const urls = [PIXEL, `${desk.origin}/remote.png`, "data:image/svg+xml,<svg/>"];
  const content = [{ type: "text", text: "这是什么？" }, ...urls.map((url) => ({ type: "image_url", image_url: { url } }))];
  // It asks once for each line that it reads.
  const agent = `require("readline").createInterface(process.stdin).on("line", (body) =>
    fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", headers: { "content-type": "application/json" }, body }))`;
  const env = { OPENAI_BASE_URL: `${desk.origin}/v1`, OPENAI_API_KEY: "scripted" };
  const ask = JSON.stringify({ model: "large", messages: [{ role: "user", content }] }) + "\n";
  await visit(live.address, async (page) => {
    await sees(page, ".empty", "evalharness record");
    const record = spawn(BINARY, ["record", "--", process.execPath, "-e", agent], { cwd: folder, env, stdio: ["pipe", "ignore", "ignore"] });
    context.after(() => record.kill());
    record.stdin.write(ask);
    await page.locator("a.listed", { hasText: "这是什么？" }).click();
    await sees(page, ".about", "unfinished");
    assert.deepEqual(await page.locator("main img").evaluateAll((images) => images.map((image) => image.getAttribute("src"))), [PIXEL]);
    assert.equal(await page.locator(".withheld").count(), 2);
    record.stdin.end(ask.replace("这是什么", "那个呢"));
    await once(record, "exit");
    await sees(page, ".round", "那个呢");
  });
});
