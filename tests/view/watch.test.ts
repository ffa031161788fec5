// The Run view while files change under it.

import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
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
const labelColour = (page: Page): Promise<string> => page.locator(".verdict .label").evaluate((label) => getComputedStyle(label).backgroundColor);
const REFUSED = /ERR_CONNECTION_(REFUSED|RESET)|ERR_EMPTY_RESPONSE/;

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
    assert.notEqual(await labelColour(page), await page.locator(".chip.good").first().evaluate((chip) => getComputedStyle(chip).color));
    await isSettled(page);
    const before = runs();
    for (let poll = 0; poll < 3; poll += 1) await page.waitForResponse(/api\/status/);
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
    const green = await labelColour(second);
    await editDuringReplay(first, "1");
    await inBoth((page) => verdictIs(page, "FAIL"));
    await editDuringReplay(first, "0");
    await inBoth((page) => sees(page, "#doubts", "suites/code.txt changed while programs ran"));
    await second.getByRole("button", { name: "Replay again" }).click();
    await inBoth((page) => verdictIs(page, "PASS"));
    await inBoth((page) => page.locator("#doubts").waitFor({ state: "hidden" }));
    assert.equal(await labelColour(second), green);
  }));
});

void test("an edit counts in an env file, and in a hidden script, module, workspace or attachment", async (context) => {
  const shop = await Shop.open(context);
  const files = [
    [".keys", "CODE=0\n", "CODE=1\n"],
    [".lib/check.cjs", 'process.exitCode = Number(process.env.CODE) + require("./more.cjs");', "process.exitCode = 1;"],
    [".lib/more.cjs", "module.exports = 0;", "module.exports = 1;"],
    ["start/.profile", "tidy", "untidy"],
    [".scans/bill.pdf", "%PDF-1.4 one", "%PDF-1.4 another"],
  ] as const;
  for (const [path, original] of files) shop.write(path, original);
  shop.suite("desk", { expect: [{ command: [process.execPath, "../.lib/check.cjs"] }], cases: CASES.slice(1) });
  shop.suite("files", { workspace: "../start", expect: [{ file: ".profile", equals: "tidy" }], cases: CASES.slice(1) });
  shop.suite("scans", { cases: [{ name: "bill", input: ["Read it.", { file: "../.scans/bill.pdf" }] }] });
  await shop.run("run --record --env-file .keys");
  await visit(`${await shop.serve("--run-programs", "--env-file", ".keys")}#/run`, async (page) => {
    for (const [path, original, edited] of files) {
      await verdictIs(page, "PASS");
      shop.write(path, edited);
      await page.locator(".verdict .label:not(.good)").waitFor();
      shop.write(path, original);
    }
  });
});

void test("with --run-programs an edit counts in a .env that a program loads itself, as does a script's mode", async (context) => {
  const shop = await Shop.open(context);
  shop.write(".env.local", "CODE=0\n");
  shop.write("suites/check", "#!/bin/sh\nexit $(cut -d= -f2 ../.env.local)\n");
  chmodSync(join(shop.folder, "suites/check"), 0o755);
  shop.suite("desk", { expect: [{ command: ["./check"] }] });
  await shop.accept();
  await visit(`${await shop.serve("--run-programs")}#/run`, async (page) => {
    await verdictIs(page, "PASS");
    shop.write(".env.local", "CODE=1\n");
    await verdictIs(page, "FAIL");
    shop.write(".env.local", "CODE=0\n");
    await verdictIs(page, "PASS");
    chmodSync(join(shop.folder, "suites/check"), 0o644);
    await page.locator(".verdict .label:not(.good)").waitFor();
  });
});

void test("a hidden file that kept a suite from loading counts once it is mended, and so does a file that goes", async (context) => {
  const shop = await Shop.open(context);
  shop.write(".hidden/rows.jsonl", '{"ask": "Hello."}\n');
  shop.suite("desk", { cases: [{ dataset: "../.hidden/rows.jsonl", input: "{{ ask }}" }] });
  await shop.accept();
  const move = (from: string, to: string): void => {
    renameSync(join(shop.folder, from), join(shop.folder, to));
  };
  move(".hidden", ".away");
  await visit(`${await shop.serve()}#/run`, async (page) => {
    await sees(page, ".notice", "rows.jsonl: it does not exist");
    move(".away", ".hidden");
    await verdictIs(page, "PASS");
    for (const [path, selector, text] of [["traces", ".verdict", "INCOMPLETE"], ["suites", ".empty", "No suites here"], ["suites/desk.snap", ".reading", "no baseline"]] as const) {
      move(path, ".away");
      await sees(page, selector, text);
      move(".away", path);
      await sees(page, ".reading", "same as the baseline");
    }
  });
});

void test("a trace that Run found missing can be opened from Compare once it is back", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", { models: ["shop/large", "shop/tiny"], model: undefined });
  await shop.run("run --record", 1);
  await shop.run("accept");
  renameSync(join(shop.folder, "traces"), join(shop.folder, ".away"));
  await visit(`${await shop.serve()}#/run`, async (page) => {
    await verdictIs(page, "INCOMPLETE");
    await page.keyboard.press("2");
    await sees(page, ".choice", "No answer yet");
    renameSync(join(shop.folder, ".away"), join(shop.folder, "traces"));
    await openCase(page, "refund");
    await page.getByRole("link", { name: "Open trace" }).click();
    await sees(page, ".round", "Done.");
  });
});

void test("suites that are written later are found, and a viewer that is silent or has stopped leaves no green", async (context) => {
  const shop = await Shop.open(context);
  const viewer = await startViewer(BINARY, shop.folder);
  context.after(() => {
    viewer.stop();
  });
  await visit(`${viewer.address}#/run`, async (page) => {
    await sees(page, ".empty", "No suites here");
    await page.keyboard.press("2");
    await page.waitForFunction(() => document.title.startsWith("Compare"));
    await sees(page, ".empty", "No suites here");
    await page.keyboard.press("1");
    shop.suite("desk");
    await shop.run("run --record");
    await verdictIs(page, "PASS");
    await isSettled(page);
    const filter = (): Promise<string> => page.locator(".replayed > div").evaluate((body) => getComputedStyle(body).filter);
    await page.evaluate("{ const ask = fetch, held = new Promise((go) => (window.release = go)); window.fetch = (...all) => held.then(() => ask(...all)); } 0");
    await sees(page, "#doubts", "may be out of date");
    assert.equal(await filter(), "grayscale(1)");
    await page.evaluate("release()");
    await sees(page, "#status", "Watching");
    assert.equal(await filter(), "none");
    viewer.stop();
    await sees(page, "#doubts", "may be out of date");
    assert.equal(await filter(), "grayscale(1)");
  }, REFUSED);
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
