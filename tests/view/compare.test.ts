// The Compare view, served and as a report.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import type { Page } from "playwright-core";

import { CASES, Shop } from "./shop.js";
import { sees, visit } from "./visit.js";

const models = (...names: string[]): string => names.map((name) => `--model shop/${name}`).join(" ");
const commands = (page: Page): Promise<string[]> => page.locator(".answer .command code").allTextContents();
const PROMPTS = { variants: { careful: {}, polite: { agent: { system: "Be polite." } }, rushed: { agent: { system: "Be hasty." } } } };

/** Each row of the first ranking, and its answer, must be in what `compare` printed. */
async function matchesTerminal(page: Page, printed: string): Promise<void> {
  const first = page.locator(".comparison").first();
  await first.waitFor();
  const rows = await first.locator(".ranking tbody tr").evaluateAll((all) =>
    all.map((row) => [...row.children].map((cell) => cell.lastChild?.textContent).join(" ")));
  const answer = (await first.locator(".choice").textContent()) ?? "";
  assert.ok(rows.length > 1);
  for (const text of [...rows, answer, await first.locator("h1").innerText()]) assert.ok(printed.replace(/ +/g, " ").includes(text), `${text}\n${printed}`);
}

void test("after `compare --trials 6` it has the terminal's figures and answer, and a model with fewer trials is not lost", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk");
  const line = `compare ${models("large", "small")} --trials 6`;
  const printed = await shop.run(`${line} --record -j 1`);
  const [served = "", written = ""] = await shop.servedAndWritten(line);
  await visit(written, (page) => matchesTerminal(page, printed));
  await visit(`${served}#/compare`, async (page) => {
    await matchesTerminal(page, printed);
    await sees(page, ".case", "fail 1/6");
    await shop.run(`run ${models("tiny")} --record`, 1);
    await sees(page, ".ranking", "shop/tiny");
    await matchesTerminal(page, printed);
    assert.deepEqual(await commands(page), [
      `evalharness compare suites/desk.yaml ${models("large", "small")} --trials 6`,
      `evalharness compare suites/desk.yaml ${models("large", "small", "tiny")}`,
    ]);
  });
});

void test("after a comparison with fewer trials than the suite asks for, it has those", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", { trials: 3 });
  await shop.accept();
  const printed = await shop.run(`compare ${models("large", "tiny")} --trials 1 --record`);
  await visit(`${await shop.serve()}#/compare`, (page) => matchesTerminal(page, printed));
  shop.suite("cold", { ...PROMPTS, trials: 3 });
  const named = await shop.run("compare suites/cold.yaml --trials 1 --record");
  await visit(`${await shop.serve()}#/compare`, (page) => matchesTerminal(page, named));
});

void test("it has the terminal's notices, and names the suites that have nothing to compare", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", { models: ["shop/large", "shop/small"], model: undefined, trials: 2, cases: [...CASES, { name: "pay", input: "Pay.", skip: "the till is shut" }] });
  shop.suite("solo");
  for (const home of await shop.servedAndWritten("compare --record")) {
    await visit(`${home}#/compare`, async (page) => {
      await sees(page, ".notice", "pay: the till is shut");
      await sees(page, ".notice", "flakydesk [shop/small]: refund");
      await sees(page, ".remarks", "for lack of a second model or variant: solo.");
    });
  }
});

void test("settling's samples are not taken for more trials", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", { models: ["shop/large", "shop/twin"], model: undefined });
  await shop.accept();
  shop.suite("desk", { models: ["shop/large", "shop/twin"], model: undefined, agent: { system: "Be hasty." } });
  await shop.run("run --record", 1);
  await visit(`${await shop.serve()}#/compare`, async (page) => {
    await matchesTerminal(page, await shop.run("compare"));
    assert.deepEqual(await commands(page), ["evalharness compare suites/desk.yaml"]);
  });
});

void test("its record command records what is stale", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk");
  await shop.run(`compare ${models("large", "tiny")} --trials 2 --record`);
  shop.suite("desk", { agent: { system: "Be polite." } });
  await visit(`${await shop.serve()}#/compare`, async (page) => {
    await sees(page, ".choice", "No answer yet");
    const [copy, calls] = [page.locator(".notice .command button"), shop.calls];
    await copy.click();
    await sees(page, ".notice button", "Copied");
    await shop.run(((await copy.getAttribute("title")) ?? "").replace("evalharness ", ""));
    assert.equal(shop.calls - calls, 8);
    await sees(page, ".choice", "Choose shop/");
    assert.equal(await page.locator(".notice").count(), 0);
  });
});

void test("it says why a suite or a model is left out, and compares the rest", async (context) => {
  const shop = await Shop.open(context);
  for (const name of ["program", "typo"]) shop.suite(name);
  await shop.run(`compare ${models("large", "tiny")} --record`);
  shop.suite("program", { expect: [{ command: ["touch", "started"] }] });
  shop.suite("typo", { trails: 2 });
  await visit(`${await shop.serve()}#/compare`, async (page) => {
    await sees(page, "h1", "Nothing can be compared");
    await sees(page, ".notice", "suites/program.yaml starts a program");
    await sees(page, ".notice", "trails");

    shop.suite("lost", { providers: { shop: shop.provider, old: shop.provider } });
    await shop.run(`compare suites/lost.yaml ${models("large", "tiny")} --model old/large --record`);
    shop.suite("lost");
    await sees(page, ".notice", "lost: old/large is recorded, but");
    await matchesTerminal(page, await shop.run(`compare suites/lost.yaml ${models("large", "tiny")}`));
  });
  assert.ok(!existsSync(join(shop.folder, "suites/started")));
});

void test("named variants are compared with each model that they were recorded with", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", PROMPTS);
  const own = await shop.run("compare --record");
  await shop.run(`compare ${models("large", "tiny")} --record`);
  await visit(`${await shop.serve()}#/compare`, async (page) => {
    await matchesTerminal(page, own);
    assert.deepEqual(await commands(page), ["evalharness compare suites/desk.yaml", `evalharness compare suites/desk.yaml ${models("large", "tiny")}`]);
    assert.equal(await page.locator(".ranking tbody tr", { hasText: "@shop/" }).count(), 6);
  });
});

void test("at a phone's width, the failing one of three variants is in sight", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", PROMPTS);
  for (const home of await shop.servedAndWritten("run --record", 1)) {
    await visit(home, async (page) => {
      await page.setViewportSize({ width: 360, height: 700 });
      for (const [view, landmark] of [["run", ".variant-card:first-of-type"], ["compare", ".ranking tbody tr:last-child"]] as const) {
        await page.goto(`${home}#/${view}`);
        await sees(page, landmark, "rushed");
        await sees(page, ".outcome:has(.chip.bad)", "rushed");
        const outside = await page.locator("main *").evaluateAll((all) => all.filter((each) => each.getBoundingClientRect().right > innerWidth).length);
        assert.equal(outside, 0, view);
      }
    });
  }
});

void test("equal points on the plot do not hide each other", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk");
  for (const home of await shop.servedAndWritten(`compare ${models("large", "twin", "triplet", "tiny")} --record`)) {
    await visit(`${home}#/compare`, async (page) => {
      await sees(page, "figcaption", "set beside it");
      const onTop = await page.locator(".point").evaluateAll((points) => points.map((point) => {
        point.scrollIntoView({ block: "center" });
        const { x, y, width, height } = point.getBoundingClientRect();
        return point.contains(document.elementFromPoint(x + width / 2, y + height / 2));
      }));
      assert.deepEqual(onTop, [true, true, true, true]);
    });
  }
});
