// The Run view while files change under it.

import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import type { Page } from "playwright-core";

import { startViewer } from "./browser.js";
import { BINARY } from "./desk.js";
import { openCase, verdictIs } from "./run-page.js";
import { CASES, Shop } from "./shop.js";
import { goBack, sees, visit } from "./visit.js";

const isSettled = (page: Page): Promise<void> => page.locator(".replayed:not([aria-busy])").waitFor();

void test("an edit to a check, a prompt, a dataset or a baseline changes the verdict by itself, and buys nothing", async (context) => {
  const shop = await Shop.open(context);
  const settings = { agent: { system: { file: "../prompt.md" } }, cases: [...CASES, { dataset: "../.hidden/rows.jsonl", input: "{{ ask }}" }] };
  shop.write("prompt.md", "Be careful.");
  shop.write(".hidden/rows.jsonl", '{"ask": "Hello."}\n');
  shop.suite("desk", settings);
  await shop.accept();
  const [calls, baseline] = [shop.calls, readFileSync(join(shop.folder, "suites/desk.snap"), "utf8")];
  await visit(`${await shop.serve()}#/run`, async (page) => {
    await verdictIs(page, "PASS");
    await openCase(page, "refund");
    await page.keyboard.press("/");
    await page.keyboard.insertText("tea");
    shop.suite("desk", { ...settings, expect: [{ contains: "Thanks" }] });
    await verdictIs(page, "FAIL");
    await sees(page, ".case[open] .finding", "Thanks");
    await page.keyboard.insertText("pot");
    assert.equal(await page.locator("input").inputValue(), "teapot");
    shop.suite("desk", settings);
    await verdictIs(page, "PASS");
    const edits = [
      ["prompt.md", "Be hasty.", "Be careful.", "INCOMPLETE"],
      [".hidden/rows.jsonl", '{"ask": "Goodbye."}\n', '{"ask": "Hello."}\n', "INCOMPLETE"],
      ["suites/desk.snap", "<<<<<<< ours\n", baseline, "NOT RUN"],
    ] as const;
    for (const [path, edited, original, verdict] of edits) {
      shop.write(path, edited);
      await verdictIs(page, verdict);
      shop.write(path, original);
      await verdictIs(page, "PASS");
    }
    shop.suite("new", { expects: [] });
    await sees(page, ".verdict", "1 suite not replayed");
    await verdictIs(page, "INCOMPLETE");
  });
  assert.equal(shop.calls, calls);
});

void test("with --run-programs an edit to a program counts, and the files that it writes start no replay", async (context) => {
  const shop = await Shop.open(context);
  const check = (code: number): string => `require("fs").appendFileSync("check.log", "x"); process.exitCode = ${String(code)};`;
  const runs = (): number => readFileSync(join(shop.folder, "suites/check.log")).length;
  shop.write("suites/check.cjs", check(0));
  shop.suite("desk", { expect: [{ command: [process.execPath, "check.cjs"] }] });
  await shop.accept();
  await visit(`${await shop.serve("--run-programs")}#/run`, async (page) => {
    await verdictIs(page, "PASS");
    await sees(page, "#doubts", "suites/check.log changed while programs ran");
    await isSettled(page);
    const before = runs();
    await setTimeout(2500);
    assert.equal(runs(), before);
    shop.write("suites/check.cjs", check(1));
    await verdictIs(page, "FAIL");
    await isSettled(page);
    assert.equal(runs(), before + CASES.length);
  });
});

void test("an edit during a replay reaches every tab: by itself, or by name if a program may have made it", async (context) => {
  const shop = await Shop.open(context);
  shop.write("suites/check.cjs", `const fs = require("fs");
    process.exitCode = Number(fs.readFileSync("code.txt"));
    fs.writeFileSync(".read", "");
    while (fs.existsSync(".hold")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);`);
  shop.write("suites/code.txt", "0");
  shop.suite("desk", { expect: [{ command: [process.execPath, "check.cjs"] }], cases: CASES.slice(1) });
  await shop.accept();
  async function editDuringReplay(page: Page, code: string): Promise<void> {
    const read = join(shop.folder, "suites/.read");
    rmSync(read);
    shop.write("suites/.hold", "");
    await page.reload();
    while (!existsSync(read)) await setTimeout(20);
    shop.write("suites/code.txt", code);
    rmSync(join(shop.folder, "suites/.hold"));
  }
  const address = `${await shop.serve("--run-programs")}#/run`;
  await visit(address, (first) => visit(address, async (second) => {
    const inBoth = (check: (page: Page) => Promise<void>): Promise<unknown> => Promise.all([first, second].map(check));
    await inBoth((page) => verdictIs(page, "PASS"));
    await editDuringReplay(first, "1");
    await inBoth((page) => verdictIs(page, "FAIL"));
    await editDuringReplay(first, "0");
    await inBoth((page) => sees(page, "#doubts", "suites/code.txt changed while programs ran"));
    await second.getByRole("button", { name: "Replay again" }).click();
    await inBoth((page) => verdictIs(page, "PASS"));
    await inBoth((page) => page.locator("#doubts").waitFor({ state: "hidden" }));
  }));
});

void test("an edit counts in an env file, and in a hidden script, module, workspace or attachment", async (context) => {
  const shop = await Shop.open(context);
  const files = [
    [".env", "CODE=0\n", "CODE=1\n"],
    [".lib/check.cjs", 'process.exitCode = Number(process.env.CODE) + require("./more.cjs");', "process.exitCode = 1;"],
    [".lib/more.cjs", "module.exports = 0;", "module.exports = 1;"],
    ["start/.profile", "tidy", "untidy"],
    [".scans/bill.pdf", "%PDF-1.4 one", "%PDF-1.4 another"],
  ] as const;
  for (const [path, original] of files) shop.write(path, original);
  shop.suite("desk", { expect: [{ command: [process.execPath, "../.lib/check.cjs"] }], cases: CASES.slice(1) });
  shop.suite("files", { workspace: "../start", expect: [{ file: { path: ".profile", equals: "tidy" } }], cases: CASES.slice(1) });
  shop.suite("scans", { cases: [{ name: "bill", input: ["Read it.", { file: "../.scans/bill.pdf" }] }] });
  await shop.run("run --record --env-file .env");
  await visit(`${await shop.serve("--run-programs", "--env-file", ".env")}#/run`, async (page) => {
    for (const [path, original, edited] of files) {
      await verdictIs(page, "PASS");
      shop.write(path, edited);
      await page.locator(".verdict .label:not(.good)").waitFor();
      shop.write(path, original);
    }
  });
});

void test("suites that are written later are found, and a viewer that has stopped leaves no green", async (context) => {
  const shop = await Shop.open(context);
  const viewer = await startViewer(BINARY, shop.folder);
  context.after(() => {
    viewer.stop();
  });
  await visit(`${viewer.address}#/run`, async (page) => {
    await sees(page, ".empty", "No suites here");
    shop.suite("desk");
    await shop.run("run --record");
    await verdictIs(page, "PASS");
    // A refused connection would be an error on the console.
    await page.evaluate("window.fetch = () => Promise.reject(new Error('refused')); 0");
    await sees(page, "#doubts", "may be out of date");
    assert.equal(await page.locator(".replayed > div").evaluate((body) => getComputedStyle(body).filter), "grayscale(1)");
  });
});

void test("a redraw and Back keep the reader's place, folds and focus", async (context) => {
  const shop = await Shop.open(context);
  const cases = Array.from({ length: 260 }, (_, at) => ({ name: `c${String(at)}`, input: `Parcel ${String(at)}. ${"Please. ".repeat(80)}`, tags: ["post"] }));
  shop.suite("desk", { cases });
  await shop.accept();
  await visit(`${await shop.serve()}#/run`, async (page) => {
    await page.locator(".breakdown > summary").click();
    await page.locator(".batch").last().scrollIntoViewIfNeeded();
    await openCase(page, "c230");
    await page.locator(".case[open] .more").click();
    const row = page.locator(".case[open] > summary");
    await row.focus();
    const top = (): Promise<number> => row.evaluate((summary) => Math.round(summary.getBoundingClientRect().top));
    const before = await top();
    async function isAsItWas(): Promise<void> {
      assert.ok(Math.abs((await top()) - before) <= 1, `${String(before)} became ${String(await top())}`);
      assert.equal(await page.locator(".case[open] .whole").count(), 1);
      assert.equal(await page.locator(".breakdown[open]").count(), 0);
      assert.match((await page.evaluate(() => document.activeElement?.textContent)) ?? "", /^c230/);
    }
    shop.suite("desk", { cases: cases.map((each, at) => (at > 240 ? { ...each, expect: [{ contains: "Thanks" }] } : each)) });
    await verdictIs(page, "FAIL");
    await isAsItWas();
    await page.getByRole("link", { name: "Open trace" }).dispatchEvent("click");
    await sees(page, ".round", "Done.");
    await goBack(page);
    await isAsItWas();
  });
});
