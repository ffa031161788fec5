// The list of traces, the Diff view, and the report of `score`.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import type { Page } from "playwright-core";

import { Shop } from "./shop.js";
import { Studio, look, lookOnce, says, user } from "./studio.js";
import { goBack, isInSight, sees, visit } from "./visit.js";

const attribute = (key: string, value: string): object => ({ key, value: { stringValue: value } });

/** A trace of one call, as OpenTelemetry reports it. Without an answer, no content was captured. */
function span(number: number, answer: string | null, step = 0): object {
  const said = (role: string, content: string): string => JSON.stringify([{ role, parts: [{ type: "text", content }] }]);
  const content = answer === null ? [] : [attribute("gen_ai.input.messages", said("user", `Question ${String(number)}.${String(step)}`)), attribute("gen_ai.output.messages", said("assistant", answer))];
  const time = (offset: number): string => `${String(1_780_000_000 + 10 * number + 2 * step + offset)}000000000`;
  return {
    traceId: String(number + 1).padStart(32, "0"),
    spanId: String(10 * number + step + 1).padStart(16, "0"),
    name: "chat",
    startTimeUnixNano: time(0),
    endTimeUnixNano: time(1),
    attributes: [attribute("gen_ai.operation.name", "chat"), attribute("gen_ai.request.model", "homemade"), attribute("user.id", number % 4 ? "many" : "few"), ...content],
  };
}

async function imports(studio: Studio, spans: object[]): Promise<void> {
  studio.write("spans.json", { resourceSpans: [{ scopeSpans: [{ spans }] }] });
  await studio.run("import spans.json");
}

const forty = Array.from({ length: 40 }, (_, number) => span(number, number % 4 ? "Done." : "<b>No.</b>"));

async function hasRows(page: Page, rows: number): Promise<void> {
  await page.waitForFunction((wanted) => document.querySelectorAll("a.listed").length === wanted, rows);
}

void test("two runs are picked in the list, and their diff opens at the changed line and leaves none out", async (context) => {
  const studio = await Studio.open(context);
  for (const [word, last] of [["may", "Refund at most 50"], ["must", "Refund any amount"]] as const) {
    const rules = Array.from({ length: 80 }, (_, rule) => `Rule ${String(rule)}: you ${word} ask.`);
    const content = ["Be kind. ".repeat(900), ...rules, last].join("\n");
    await studio.record((ask) => ask([{ role: "system", content }, user("Hi.")], says("Hello.\n".repeat(200))));
  }
  await visit(`${studio.address}#/trace/last`, async (page) => {
    await page.getByRole("link", { name: "Diff with another trace" }).click();
    await page.locator(".pickable input").last().check();
    await page.getByRole("link", { name: "Diff these two" }).click();
    await sees(page, ".lines .added", "Refund any amount");
    assert.ok(await isInSight(page.locator(".removed mark", { hasText: "may" }).first()));
    const diff = `diff ${page.url().split("/").slice(-2).join(" ")}`;
    assert.match(await studio.run(diff), /more .*--json has it all/);
    assert.match(await studio.run(`${diff} --json`), /"number": 82,\s+"added": true,[^}]*any[^}]*amount/);
  });
});

void test("a message that moves within the history is a difference", async (context) => {
  const studio = await Studio.open(context);
  const history = [user("Refund it."), says("Sure."), user("Do not refund it.")];
  for (const messages of [history, history.toReversed()]) await studio.record((ask) => ask(messages, says("Done.")));
  await visit(studio.address, async (page) => {
    await hasRows(page, 2);
    for (const key of "jxjxd") await page.keyboard.press(key);
    await sees(page, ".about", "The traces part at round 1, in the order of the messages.");
    assert.match(await studio.run(`diff ${page.url().split("/").slice(-2).join(" ")}`), /round 1, in the order of the messages/);
  });
});

void test("the list keeps its place on Back and the theme on reload, and attributes filter it", async (context) => {
  const studio = await Studio.open(context);
  await imports(studio, forty);
  await visit(studio.address, async (page) => {
    const row = page.locator("a.listed", { hasText: "Question 8.0" });
    await row.scrollIntoViewIfNeeded();
    const place = await row.boundingBox();
    assert.ok(await page.evaluate(() => scrollY > innerHeight));
    await row.click();
    await sees(page, ".round", "Question 8.0");
    await goBack(page);
    await row.waitFor();
    assert.deepEqual(await row.boundingBox(), place);
    await page.keyboard.press("Enter");
    await page.locator("a.attribute", { hasText: "few" }).click();
    await hasRows(page, 10);

    const background = (): Promise<string> => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const usual = await background();
    await page.keyboard.press("t");
    const chosen = await background();
    assert.notEqual(chosen, usual);
    await page.reload();
    await hasRows(page, 10);
    assert.equal(await background(), chosen);

    const filter = page.locator('.attribute[aria-pressed="true"]');
    const [name = ""] = (await filter.innerText()).split("=");
    await filter.click();
    await hasRows(page, 40);
    await page.locator(".where").fill(`${name}!=few`);
    await page.keyboard.press("Enter");
    await hasRows(page, 30);
  });
});

void test("a finished trace that is imported again updates while it is open", async (context) => {
  const studio = await Studio.open(context);
  await imports(studio, [span(0, "First.")]);
  await visit(`${studio.address}#/trace/last`, async (page) => {
    await sees(page, ".round", "First.");
    await imports(studio, [span(0, "First."), span(0, "Second.", 1)]);
    await sees(page, ".round", "Second.");
  });
});

void test("a fork is offered only as it would work", async (context) => {
  const studio = await Studio.open(context);
  await imports(studio, [span(0, "Done."), span(1, null)]);
  await visit(studio.address, async (page) => {
    await page.locator("a.listed").first().click();
    await page.getByRole("button", { name: "Why no fork?" }).click();
    await sees(page, ".actions", "no message content");
    assert.equal(await page.getByRole("button", { name: "fork" }).count(), 0);
    await goBack(page);
    await page.locator("a.listed").last().click();
    page.once("dialog", (dialog) => void dialog.accept("openai/gpt-4o"));
    await page.getByRole("button", { name: "Copy fork…" }).click();
    await sees(page, "button", "Copied");
    assert.match(await page.evaluate("navigator.clipboard.readText()"), /--round 1 --model openai\/gpt-4o$/);
  });
});

void test("a trace without content is not offered for a diff, and nothing is claimed of its messages", async (context) => {
  const studio = await Studio.open(context);
  await imports(studio, [span(0, "Done."), span(1, null), span(2, null), span(2, null, 1)]);
  await visit(studio.address, async (page) => {
    await hasRows(page, 3);
    assert.deepEqual(await page.locator(".pickable:has(input) .opening").allTextContents(), ["Question 0.0"]);
    const id = (await page.locator("a.listed").first().getAttribute("data-id")) ?? "";
    await page.locator("a.listed").first().click();
    await sees(page, '.round[data-index="1"] .caution', "its messages and its reply");
    assert.doesNotMatch(await page.locator("main").innerText(), /Nothing is new|no text|Diff with/);
    assert.doesNotMatch(await studio.run(`show ${id} --round 2`), /no message is new/);

    await page.goto(`${studio.address}#/diff/${id}/${id}`);
    await sees(page, ".about", "The traces are incomplete.");
    await sees(page, ".older .lack", "capture was off");
    assert.match(await studio.run(`diff ${id} ${id}`), /The traces are incomplete\..*\nA lacks message content/);
  });
});

void test("`score -o` has the terminal's table, and leads to each trace that failed", async (context) => {
  const studio = await Studio.open(context);
  await imports(studio, forty);
  studio.write("checks.yaml", { expect: [{ name: "is done", contains: "Done" }] });
  await studio.run("score checks.yaml -o report.csv", 2);
  const printed = await studio.run("score checks.yaml --by ending -o report.html", 1);
  await visit(pathToFileURL(join(studio.folder, "report.html")).href, async (page) => {
    await sees(page, "h1", "Scored 40 traces");
    const cells = await page.locator(".figure-table tbody tr").first().locator("th, td").allTextContents();
    assert.deepEqual(cells.slice(0, 5), ["is done", "30", "10", "0", "25.0%"]);
    assert.ok(printed.replace(/ +/g, " ").includes(cells.join(" ")));
    await sees(page, ".figure-table", "answered");
    await sees(page, ".examples", "<b>No.</b>");
    await page.getByRole("link", { name: "List them" }).click();
    await hasRows(page, 10);
    await page.locator("a.listed").last().click();
    await sees(page, ".checks .finding", "checks.yaml:");
    assert.equal(await page.getByRole("link", { name: /Diff|Run|Compare/ }).count(), 0);
  });
});

async function lastId(studio: Studio): Promise<string> {
  return (JSON.parse(await studio.run("show last --json")) as { id: string }).id;
}

void test("a diff follows a recording, keeps its folds, and says when its traces are gone", async (context) => {
  const studio = await Studio.open(context);
  const step = (round: number): [object, string] => [{ round }, "hay"];
  await studio.record((ask) => look(ask, [user("Go.")], 2, step));
  const [first, history] = [await lastId(studio), [user("Go.")]];
  await visit(studio.address, async (page) => {
    await studio.record(async (ask) => {
      await look(ask, history, 2, step);
      await page.goto(`${studio.address}#/diff/${first}/${await lastId(studio)}`);
      await page.locator(".pair.same summary").first().click();
      await ask([...history, user("Stop now.")], says("Stopped."));
      await sees(page, ".pair", "Round 3, added");
      await sees(page, ".pair .newer .user", "Stop now.");
      assert.equal(await page.locator(".pair.same[open]").count(), 1);
    });
    await sees(page, ".ending", "Stopped.");
    rmSync(join(studio.folder, "traces/local"), { recursive: true });
    await sees(page, ".caveat", "This is the diff as it was");
  }, /404/);
});

void test("a diff names both traces, and calls no round the same after a prompt has changed", async (context) => {
  const studio = await Studio.open(context);
  const ids: string[] = [];
  for (const content of ["Be kind.", "Be curt."]) {
    await studio.record((ask) => look(ask, [{ role: "system", content }, user("Go.")], 2, (round) => [{ round }, "hay"]));
    ids.push(await lastId(studio));
  }
  await visit(`${studio.address}#/diff/${ids.join("/")}`, (page) => sees(page, ".pair.same", "no new difference"));
  await imports(studio, [span(0, "Done.")]);
  await visit(studio.address, async (page) => {
    await page.locator(".pickable", { hasText: "otel import" }).locator("input").check();
    await page.locator(".pickable", { hasText: "recorded program" }).locator("input").first().check();
    await page.keyboard.press("d");
    await sees(page, ".both .older", "otel import");
    await sees(page, ".both .newer", "recorded program");
  });
});

void test("a diff against the accepted trace opens at the cause, however many lines changed before it", async (context) => {
  const shop = await Shop.open(context);
  const prompt = (word: string, last: string): string => `${Array.from({ length: 40 }, (_, rule) => `Rule ${String(rule)}: you ${word} ask.\n`).join("")}\nGreet people.\n\n${last}\n`;
  shop.suite("desk", { agent: { system: { file: "desk.md" } } });
  shop.write("suites/desk.md", prompt("may", "Be careful."));
  await shop.accept();
  shop.write("suites/desk.md", prompt("must", "Be hasty."));
  await shop.run("blame --record");
  await visit(`${await shop.serve()}#/trace/desk%2Frefund`, async (page) => {
    await page.getByRole("link", { name: "Diff against accepted" }).click();
    await sees(page, ".guilty", "Be hasty.");
    assert.ok(await isInSight(page.locator(".guilty mark").first()));
  });
});

void test("a diff of a 1 MB result is counted and stays in a box, down to its last line", async (context) => {
  const studio = await Studio.open(context);
  const ids: string[] = [];
  for (const word of ["up", "down"]) {
    await studio.record(lookOnce(Array.from({ length: 30_000 }, (_, line) => `server ${String(line)} of the fleet is ${word}`).join("\n")));
    ids.push(await lastId(studio));
  }
  await visit(`${studio.address}#/diff/${ids.join("/")}`, async (page) => {
    await sees(page, ".change", "60,000 changed lines");
    assert.ok((await page.evaluate(() => document.documentElement.scrollHeight)) < 5000);
    await page.locator(".of-lines").evaluate((box) => { box.scrollTo(0, box.scrollHeight); });
    await sees(page, ".of-lines .added", "server 29999 of the fleet is down");
  });
});

void test("a fork is diffed against its parent only while that is kept", async (context) => {
  const studio = await Studio.open(context);
  await studio.record((ask) => ask([user("Hi.")], says("Hello.")));
  await studio.run("fork last --round 1", 0, studio.provider);
  const fork = await lastId(studio);
  await studio.run(`export ${fork} -o fork.jsonl`);
  await visit(`${studio.address}#/trace/${fork}`, async (page) => {
    await page.getByRole("link", { name: "Diff against its parent" }).click();
    await sees(page, ".side-name", "Parent");
  });
  rmSync(join(studio.folder, "traces/local"), { recursive: true });
  await studio.run("import fork.jsonl");
  await visit(`${studio.address}#/trace/${fork}`, async (page) => {
    await sees(page, "h1", "fork of");
    assert.equal(await page.getByRole("link", { name: "Diff against its parent" }).count(), 0);
  });
});

void test("a report's search finds what a tool said, and opens the trace there", async (context) => {
  const studio = await Studio.open(context);
  for (const found of ["hay", '{"note": "\\u9000\\u6b3e"}']) await studio.record(lookOnce(found));
  studio.write("checks.yaml", { expect: [{ contains: "Never" }] });
  await studio.run("score checks.yaml -o report.html", 1);
  await visit(`${pathToFileURL(join(studio.folder, "report.html")).href}#/traces`, async (page) => {
    await hasRows(page, 2);
    await page.getByRole("searchbox").fill("退款 gpt-4o");
    await hasRows(page, 1);
    await page.locator("a.listed").click();
    await sees(page, ".round.current .hit", "退款");
  });
});
