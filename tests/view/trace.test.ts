// The Trace view, on traces from a scripted model.

import assert from "node:assert/strict";
import { test } from "node:test";

import type { Locator, Page } from "playwright-core";

import { Studio, calls, look, lookOnce, result, says, user } from "./studio.js";
import { isInSight, sees, visit } from "./visit.js";

const card = (page: Page, round: number): Locator => page.locator(`.round[data-index="${String(round - 1)}"]`);

/** As a reader does, with no round chosen. */
async function scrollTo(page: Page, round: number): Promise<void> {
  await page.locator(".conversation .batch").nth(Math.floor((round - 1) / 10)).evaluate((batch) => { batch.scrollIntoView(); });
  await card(page, round).waitFor();
  await page.waitForFunction((index) => {
    const element = document.querySelector(`.round[data-index="${String(index)}"]`);
    const isThere = Math.abs((element?.getBoundingClientRect().top ?? 0) - 64) < 2;
    element?.scrollIntoView();
    return isThere;
  }, round - 1, { polling: 100 });
}

void test("results that come back in another order stand beside their calls", async (context) => {
  const studio = await Studio.open(context);
  const cities = ["Oslo", "Lima", "Pune"];
  await studio.record(async (ask) => {
    const reply = calls(...cities.map((city): [string, string, object] => [city, "search", { city }]));
    await ask([user("Weather?")], reply);
    await ask([user("Weather?"), reply, ...cities.toReversed().map((city) => result(city, `${city} is dry`))], says("Dry."));
  });
  await visit(`${studio.address}#/trace/last`, async (page) => {
    await card(page, 2).getByText("3 results of round 1").click();
    await sees(page, ".returned .entry", "dry");
    assert.deepEqual(await page.locator(".tick .call-count").allTextContents(), ["3 calls"]);
    assert.deepEqual(await page.locator(".tool-call").allTextContents(), cities.map((city) => `callssearch{ "city": "${city}" }result${city} is dry`));
    assert.deepEqual(await page.locator(".returned .entry .what").allTextContents(), cities.toReversed().map((city) => `search{"city":"${city}"}${city} is dry`));
  });
});

void test("a trace of 100 rounds", async (context) => {
  const studio = await Studio.open(context);
  const needle = `${"straw ".repeat(900)}Needle 退款`;
  await studio.record((ask) => look(ask, [user("Go.")], 100, (round) => [{ page: Math.min(round, 62) }, round === 78 || round === 90 ? JSON.stringify({ needle }).replaceAll("退", "\\u9000") : "hay"]));

  await context.test("marks repeats as `show` does, and has arguments in the timeline", () =>
    visit(`${studio.address}#/trace/last/round/63`, async (page) => {
      await sees(page, ".round.current .chip", "repeats round 62");
      await sees(page, ".tick.current .deed", 'look {"page":62}');
      assert.deepEqual(await page.locator(".tick .repeat").allTextContents(), Array(38).fill("↻ 62"));
      assert.equal((await studio.run("show last")).match(/\(repeats round 62\)/g)?.length, 38);
      assert.equal(await card(page, 62).locator(".chip").count(), 0);
    }));

  await context.test("takes `f` and `j` for the round that was scrolled to", () =>
    visit(`${studio.address}#/trace/last`, async (page) => {
      await scrollTo(page, 63);
      await page.keyboard.press("f");
      await sees(page, "button", "Copied");
      assert.match(await page.evaluate("navigator.clipboard.readText()"), /--round 63$/);
      await scrollTo(page, 24);
      await page.keyboard.press("j");
      assert.match(page.url(), /round\/24$/);
      await page.keyboard.press("j");
      assert.match(page.url(), /round\/25$/);
    }));

  await context.test("opens where the list's search found a word, and `/` searches within it", () =>
    visit(`${studio.address}#/traces?search=needle`, async (page) => {
      await page.locator("a.listed").click();
      await sees(page, ".round.current h2", "Round 78");
      assert.ok(await isInSight(card(page, 78).locator(".hit").first()));
      await page.keyboard.press("n");
      await sees(page, ".round.current h2", "Round 90");
      await card(page, 90).locator(".reply .json[open] > summary").click();
      for (const key of "nn") await page.keyboard.press(key);
      assert.ok(await isInSight(card(page, 90).locator(".hit").first()), "a match opens the fold that it is in");
      await page.keyboard.press("/");
      await page.keyboard.insertText("退款");
      await sees(page, ".round.current .hit", "退款");
      await sees(page, ".tally", "1 of 2");
      assert.ok(await isInSight(card(page, 78).locator(".hit")));
      await page.locator(".finder input").fill("(absent");
      await sees(page, ".tally", "No match");
    }));
});

void test("a window that slides, and an edit, a move or a drop, show as in `show --round`", async (context) => {
  const studio = await Studio.open(context);
  const [task, act, seen] = [user("Find the key."), says("Action: look"), user("Observation: nothing")];
  const [rule, one, two] = [user("Refund at most 50."), says("One."), says("Two.")];
  await studio.record(async (ask) => {
    for (const laps of [0, 1, 2, 2]) await ask([task, ...Array.from({ length: laps }, () => [act, seen]).flat()], act);
    await ask([rule], one);
    await ask([user("Refund at most 500."), one, user("Go on.")], two);
    await ask([user("Go on."), user("Refund at most 500."), one, two, user("End.")], says("Three."));
  });
  await visit(`${studio.address}#/trace/last`, async (page) => {
    await card(page, 4).getByText("2 messages that round 3 was sent").click();
    await card(page, 4).locator(".gone .entry", { hasText: "Action: look" }).waitFor();
    assert.deepEqual(await card(page, 4).locator(".new > .user .what").allTextContents(), ["Observation: nothing"]);
    assert.equal(await card(page, 3).locator(".gone").count(), 0);
    assert.match(await card(page, 6).locator(".changed .added").innerText(), /at most 500/);
    assert.match(await card(page, 7).locator(".moved").innerText(), /Now message 1[^]*Go on/);
    assert.equal(await card(page, 7).locator(".gone").count(), 0);
  });
  assert.match(await studio.run("show last --round 4"), /no longer sent, since round 3 ──\nassistant\n {2}Action: look\n[^]*new in this round ──\nassistant\n.*\nuser\n {2}Observation/);
  assert.match(await studio.run("show last --round 6"), /changed among those, since round 5 ──\nuser\n.*- Refund at most 50\.\n.*\+ Refund at most 500\./);
  assert.match(await studio.run("show last --round 7"), /moved among those, since round 6 ──\nuser\n {2}Go on/);
});

void test("the page stays put while a recording grows, and shows its end", async (context) => {
  const studio = await Studio.open(context);
  const step = (round: number): [object, string] => [{ round }, JSON.stringify({ rows: Array.from({ length: 40 }, () => round) })];
  const history = [user("Go.")];
  await visit(studio.address, async (page) => {
    await studio.record(async (ask) => {
      await look(ask, history, 45, step);
      await page.goto(`${studio.address}#/trace/last`);
      await scrollTo(page, 31);
      await card(page, 31).locator(".json summary").click();
      await card(page, 31).locator(".json .code").waitFor();
      const before = await card(page, 31).boundingBox();
      await look(ask, history, 20, step);
      await ask(history, says("Done."));
      await sees(page, ".totals", "Rounds66");
      assert.deepEqual(await card(page, 31).boundingBox(), before);
      await sees(page, ".about", "unfinished");
    });
    await sees(page, ".about", "answered");
    assert.ok(await isInSight(card(page, 31).locator(".json[open] > summary")));
  });
});

void test("a 502 is on the page while it is recorded, and keeps its number", async (context) => {
  const studio = await Studio.open(context);
  await visit(studio.address, async (page) => {
    await studio.record(async (ask) => {
      await ask([user("Hi.")], 502);
      await page.locator("a.listed").click();
      await sees(page, ".round .failure", "the gateway is down");
      assert.match(await studio.run("show last"), /round 1[^]*the gateway is down/);
      await ask([user("Hi.")], says("Hello."), { model: "gpt-4o-mini" });
      await ask([user("Name it.")], 502);
      await ask([user("Never mind.")], says("Fine."));
    });
    await sees(page, ".about", "answered");
    assert.deepEqual((await page.locator("a.tick .deed").allTextContents()).map((deed) => deed.split(" ")[0]), ["error", "reply", "error", "reply"]);
  });
  assert.match(await studio.run("show last"), /round 1[^]*is down[^]*round 2[^]*Hello[^]*round 3[^]*is down[^]*round 4[^]*Fine/);
});

void test("code in a JSON result has its line breaks, and a result of 1 MB folds again", async (context) => {
  const studio = await Studio.open(context);
  const found = [JSON.stringify({ code: "def one():\n    return 1" }), "a line of a log\n".repeat(65_000)];
  await studio.record(async (ask) => {
    const history = [user("Go.")];
    await look(ask, history, 2, (round) => [{ round }, found[round - 1]]);
    await ask(history, says("Done."));
  });
  await visit(`${studio.address}#/trace/last`, async (page) => {
    const code = card(page, 1).locator(".result .code");
    assert.match(await code.innerText(), /\n( +)def one\(\):\n\1 {4}return 1/);
    const [narrow, wide] = await code.evaluate((element) => ["iiii", "MMMM"].map((letters) => {
      const sample = element.appendChild(Object.assign(document.createElement("span"), { textContent: letters }));
      const width = sample.offsetWidth;
      sample.remove();
      return width;
    }));
    assert.equal(narrow, wide);
    const height = (): Promise<number> => page.evaluate(() => document.documentElement.scrollHeight);
    const folded = await height();
    await page.getByRole("button", { name: "Show all 1,040,000 characters" }).click();
    assert.equal(await page.locator(".whole").evaluate((element) => element.textContent.length), 1_040_000);
    assert.ok((await height()) < folded + 720);
    await page.getByRole("button", { name: "Show less" }).click();
    assert.equal(await height(), folded);
  });
});

void test("a tool's PNG is a picture, in Diff too", async (context) => {
  const studio = await Studio.open(context);
  const pixels = ["DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==", "DUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="];
  const [green = "", red = ""] = pixels.map((end) => `iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA${end}`);
  await studio.record(lookOnce([{ type: "image_url", image_url: { url: `data:image/png;base64,${green}` } }]));
  await studio.record(lookOnce(JSON.stringify({ type: "image", mimeType: "image/png", data: red })));
  const ids = (JSON.parse(await studio.run("list --json")) as { id: string }[]).map(({ id }) => id);
  for (const [view, pictures] of [["trace/last", 1], [`diff/${ids.join("/")}`, 4]] as const) {
    await visit(`${studio.address}#/${view}`, async (page) => {
      await page.waitForFunction((wanted) => [...document.images].filter((image) => image.naturalWidth === 1).length === wanted, pictures);
      assert.doesNotMatch(await page.locator("main").innerText(), /iVBOR/);
    });
  }
});

void test("each agent has a lane with the cost that `show` gives it, at a phone's width too", async (context) => {
  const studio = await Studio.open(context);
  await studio.record(async (ask) => {
    const handOver = calls(["c", "research", {}]);
    await ask([user("Plan a trip.")], handOver, { agent: "planner" });
    await ask([user("Find flights.")], says("Two."), { agent: "scout" });
    await ask([user("Plan a trip."), handOver, result("c", "Two.")], says("Go."), { agent: "planner" });
  });
  const shown = await studio.run("show last");
  await visit(`${studio.address}#/trace/last`, async (page) => {
    await page.setViewportSize({ width: 375, height: 700 });
    await page.locator(".lane", { hasText: "scout" }).click();
    await sees(page, ".round.current .agent", "scout");
    assert.deepEqual(await page.locator(".lane .deed").allTextContents(), ["planner", "scout"]);
    for (const lane of await page.locator(".lane").all()) {
      const [title, cost] = [(await lane.getAttribute("title")) ?? "none", await lane.locator(".gauge").last().innerText()];
      assert.ok(shown.includes(title) && title.endsWith(cost) && cost.startsWith("$"), `${title} ${cost}`);
    }
    await sees(page, ".new h3", "beside round 1");
    assert.equal(await page.locator(".gone").count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  });
});
