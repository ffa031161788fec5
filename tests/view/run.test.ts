// The Run view, served and as a report.

import assert from "node:assert/strict";
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { CASES, Shop } from "./shop.js";
import { openCase, texts, verdictIs } from "./run-page.js";
import { goBack, isInSight, sees, visit } from "./visit.js";

void test("a suite whose every case is skipped is not run, and never a pass", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk");
  shop.suite("paused", { cases: CASES.map((each) => ({ ...each, skip: "the sandbox is down" })) });
  const [served = "", written = ""] = await shop.servedAndWritten("run --record");
  for (const home of [served, written]) {
    await visit(`${home}#/run`, async (page) => {
      await sees(page, ".variant-card", "No case of it was run");
      assert.deepEqual(await texts(page, ".variant-card h2"), ["deskpass", "pausednot run"]);
    });
  }
  rmSync(join(shop.folder, "suites/desk.yaml"));
  await visit(`${served}#/run`, async (page) => {
    await verdictIs(page, "NOT RUN");
    await sees(page, ".notice", "every selected case is skipped");
  });
});

void test("a fall from 6/9 to 0/9 is diffed against a trial that passed, as in the terminal", async (context) => {
  const shop = await Shop.open(context);
  const settings = { trials: 9, confirm: 0, cases: CASES.slice(1) };
  shop.suite("desk", settings);
  shop.refusals = 3;
  await shop.run("run --record -j 1", 1);
  await shop.run("accept");
  shop.suite("desk", { ...settings, agent: { system: "Be hasty." } });
  const [, accepted = "", now = ""] = /evalharness diff (\w+) (\w+)/.exec(await shop.run("run --record", 1)) ?? [];
  for (const home of await shop.servedAndWritten("run", 1)) {
    await visit(`${home}#/run`, async (page) => {
      await sees(page, ".case", "regressed 0/9");
      await openCase(page, "refund");
      await page.getByRole("link", { name: "Diff against accepted" }).first().click();
      await sees(page, ".pair .older", "Done.");
      assert.ok(page.url().includes(`${accepted}/${now}`), page.url());
    });
  }
});

void test("failing suites come first, and a case's input is shown, searched and masked", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("alpha", { mask: ["card-\\d+"], cases: [{ name: "pay", input: "Charge card-4242 for the kettle." }] });
  shop.suite("omega", { model: "shop/tiny" });
  await shop.run("run --record", 1);
  shop.suite("middle");
  for (const home of await shop.servedAndWritten("run", 1)) {
    await visit(`${home}#/run`, async (page) => {
      await verdictIs(page, "FAIL");
      assert.deepEqual(await texts(page, ".variant-card h2"), ["omegafail", "middleincomplete", "alphapass"]);
      assert.deepEqual(await texts(page, "h2.section"), ["omega", "middle", "alpha"]);
      await page.locator("input").fill("teapot");
      assert.deepEqual(await texts(page, ".case .name"), ["refund", "refund"]);
      await page.locator("input").fill("kettle");
      await openCase(page, "pay");
      await sees(page, ".input", "for the kettle.");
      assert.doesNotMatch(await page.locator("main").innerText(), /4242/);
    });
  }
  for (const name of ["beta", "gamma"]) shop.suite(name);
  await shop.run("run --record", 1);
  await visit(`${await shop.serve()}#/run`, async (page) => {
    await sees(page, ".passing", "4 pass the gate");
    assert.deepEqual(await texts(page, ".variant-card h2"), ["omegafail"]);
  });
});

void test("a settled regression shows both agents' samples, and its cause among the prompt's other edits", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", { agent: { system: { file: "desk.md" } } });
  shop.write("suites/desk.md", "You are a clerk.\nGreet people.\nBe careful.\nSay goodbye.\n");
  await shop.accept();
  shop.write("suites/desk.md", "You are a shop's clerk.\nGreet people.\nBe hasty.\nSay goodbye.\nSign with your name.\n");
  await shop.run("blame --record");
  const [, now = "", accepted = ""] = /broken: (0 of \d+) now, (\d+ of \d+) with/.exec(await shop.run("run", 1)) ?? [];
  for (const home of await shop.servedAndWritten("run", 1)) {
    await visit(`${home}#/run`, async (page) => {
      await sees(page, ".cause", "this edit broke 1 case");
      await sees(page, ".cause h3", "suites/desk.md:3");
      assert.deepEqual(await texts(page, ".cause .guilty > :last-child"), ["Be careful.", "Be hasty."]);
      assert.equal(await page.locator(".cause .bystander").count(), 3);
      await page.getByRole("link", { name: "Diff without and with it" }).click();
      await sees(page, ".pair .older", "Done.");
      await goBack(page);
      await openCase(page, "refund");
      await sees(page, ".evidence", "With the accepted prompt");
      assert.deepEqual((await texts(page, ".evidence strong")).slice(0, 2), [`${now} pass`, `${accepted} pass`]);
      assert.equal(`0 of ${String(await page.locator(".sample.bad").count())}`, now);
      await page.getByRole("link", { name: "Diff against accepted" }).first().click();
      await sees(page, ".pair .blamed", "The bold lines are the cause");
      assert.deepEqual(await texts(page, ".pair .guilty > :last-child"), ["Be careful.", "Be hasty."]);
      assert.equal(await page.locator(".pair .bystander").count(), 3);
      await goBack(page);
      await page.locator("a.sample.good").first().click();
      await sees(page, ".round", "Done.");
      await goBack(page);
      await page.locator(".extra > summary").click();
      await sees(page, ".extra .trial", "with the accepted prompt");
    });
  }
});

void test("a cause at the end of a long rewrite is in sight, in Run and in the diff", async (context) => {
  const shop = await Shop.open(context);
  const prompt = (age: string, manner: string): string => [...Array.from({ length: 60 }, (_, at) => `Rule ${String(at)} is ${age}.`), `Be ${manner}.`].join("\n\n");
  shop.suite("desk", { agent: { system: prompt("old", "careful") }, cases: CASES.slice(1) });
  await shop.accept();
  shop.suite("desk", { agent: { system: prompt("new", "`hasty`") }, cases: CASES.slice(1) });
  await shop.run("blame --record");
  await visit(`${await shop.serve()}#/run`, async (page) => {
    const cause = page.locator(".guilty", { hasText: "Be `hasty`." }).first();
    assert.ok(await isInSight(cause));
    await page.getByText("With the 120 other lines that changed").click();
    await sees(page, ".cause .bystander", "Rule 59 is new.");
    await openCase(page, "refund");
    await sees(page, ".why", "Be `hasty`.");
    await page.getByRole("link", { name: "Diff against accepted" }).first().click();
    await sees(page, ".pair .bystander", "Rule 59 is new.");
    assert.ok(await isInSight(cause));
  });
});

void test("a case's own text is shown as it was written, and a report of some cases says so", async (context) => {
  const shop = await Shop.open(context);
  const odd = { name: "<b>odd</b>", input: "Pay \u202e01 <img src=x>", skip: "needs `till`" };
  shop.suite("desk", { cases: [...CASES, odd] });
  await shop.run("run --record -o report.html");
  await visit(shop.report, async (page) => {
    await openCase(page, "odd");
    await sees(page, ".why", "needs `till`");
    assert.deepEqual(await texts(page, ".case[open] :is(.name, .opening)"), [odd.name, "Pay \\u202e01 <img src=x>"]);
    assert.deepEqual(await texts(page, ".caveat"), []);
  });
  await shop.run("run --filter track -o report.html");
  await visit(shop.report, (page) => sees(page, ".caveat", "This run left out some cases of desk"));
});

void test("no diff is offered against an accepted trace that is gone", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk", { confirm: 0 });
  await shop.accept();
  rmSync(join(shop.folder, "traces/desk.db"));
  shop.suite("desk", { confirm: 0, agent: { system: "Be hasty." } });
  for (const home of await shop.servedAndWritten("run --record", 1)) {
    await visit(`${home}#/run`, async (page) => {
      await openCase(page, "refund");
      await sees(page, ".trial", "The accepted trace");
      assert.equal(await page.getByRole("link", { name: "Diff" }).count(), 0);
      await page.getByRole("link", { name: "Open round 1" }).click();
      await sees(page, ".checks", "fail");
      assert.equal(await page.getByRole("link", { name: "Diff against" }).count(), 0);
    });
  }
});

void test("a round that `fork` would refuse offers its reason, and no ready command", async (context) => {
  const shop = await Shop.open(context);
  shop.write("chat.json", JSON.stringify([{ role: "user", content: "Hello." }, { role: "assistant", content: "Hi." }]));
  await shop.run("import chat.json");
  const refusal = await shop.run("fork last --round 1", 2);
  await visit(`${await shop.serve()}#/trace/last`, async (page) => {
    const reason = (await page.getByRole("button", { name: "Copy fork…" }).getAttribute("title")) ?? "no reason";
    assert.ok(refusal.includes(reason), `${reason}\n${refusal}`);
    assert.equal(await page.getByRole("button", { name: "Copy fork", exact: true }).count(), 0);
  });
});

void test("the report of another project's suite gives a `fork` command that finds the trace", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk");
  shop.write("other/README", "");
  renameSync(join(shop.folder, "suites"), join(shop.folder, "other/suites"));
  await shop.run("run other/suites --record -o report.html");
  await visit(shop.report, async (page) => {
    await openCase(page, "refund");
    await page.getByRole("link", { name: "Open trace" }).click();
    const command = (await page.getByRole("button", { name: "Copy fork", exact: true }).getAttribute("title")) ?? "";
    assert.match(await shop.run(command.replace("evalharness ", "")), /Done/);
  });
});

void test("a viewer of another project's suite says how to open its traces", async (context) => {
  const [shop, other] = [await Shop.open(context), await Shop.open(context)];
  shop.suite("desk");
  await shop.accept();
  const suite = ["--suite", join(shop.folder, "suites")];
  let flag = "";
  await visit(`${await other.serve(...suite)}#/run`, async (page) => {
    await openCase(page, "refund");
    await sees(page, ".trial", "is not here");
    flag = await page.locator(".notice", { hasText: "to open its traces" }).locator("code").innerText();
  });
  await visit(`${await other.serve(...suite, ...flag.split(" "))}#/run`, async (page) => {
    await openCase(page, "refund");
    assert.deepEqual(await texts(page, ".notice"), []);
    await page.getByRole("link", { name: "Open trace" }).click();
    await sees(page, ".round", "Done.");
  });
});

void test("a regression has the terminal's headline, changes and tools", async (context) => {
  const shop = await Shop.open(context);
  const tools = [{ name: "look", description: "Look.", parameters: { type: "object" }, responses: [{ result: "found" }] }];
  shop.suite("desk", { tools, confirm: 0, agent: { system: "Look it up." } });
  await shop.accept();
  shop.suite("desk", { tools, confirm: 0, agent: { system: "Be hasty." } });
  const printed = (await shop.run("run --record", 1)).replace(/ +/g, " ");
  assert.match(printed, /50% \(-50 pts\) 1\.00 \(-50%\) 840 \(-50%\)/);
  await visit(`${await shop.serve()}#/run`, async (page) => {
    await openCase(page, "refund");
    assert.deepEqual(await texts(page, ".reading .value"), ["50%", "1.00", "$0.0017", "420"]);
    assert.deepEqual(await texts(page, ".against"), ["-50 pts from 100%", "-50% from 2.00", "-50% from $0.0034", "-50% from 840"]);
    await sees(page, ".trial dd", "none (baseline: look)");
    for (const line of [`FAIL ${await page.locator("h1").innerText()}`, "tools none (baseline: look)"]) assert.ok(printed.includes(`${line}\n`), printed);
  });
});

void test("a figure says which cases it was compared on, and a failed program's stderr is shown", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk");
  await shop.accept();
  shop.suite("desk", { cases: [...CASES, { name: "hello", input: "Hello." }] });
  shop.suite("program", { agent: { command: [process.execPath, "-e", "console.error('no' + ' till'); process.exit(1)"] }, cases: [{ name: "pay", input: "Pay." }] });
  await shop.run("run --record -o report.html", 3);
  await visit(shop.report, async (page) => {
    await sees(page, ".reading", "same as the baseline on 2 of 3 cases");
    await openCase(page, "pay");
    await sees(page, ".trial .code", "no till");
  });
});

void test("a renamed suite and a damaged trace file read as in the terminal", async (context) => {
  const shop = await Shop.open(context);
  shop.suite("desk");
  shop.suite("till", { cases: [{ name: "pay", input: "Pay." }] });
  await shop.run("run --record");
  renameSync(join(shop.folder, "suites/desk.yaml"), join(shop.folder, "suites/counter.yaml"));
  shop.write("traces/till.db", "<<<<<<< ours\n");
  const printed = await shop.run("run", 3);
  await visit(`${await shop.serve()}#/run`, async (page) => {
    await sees(page, ".notice", "rename it to traces/counter.db");
    await sees(page, ".notice", "traces/till.db");
    assert.ok(printed.includes(`INCOMPLETE ${await page.locator("h1").innerText()}\n`), printed);
  });
});

void test("tags and graded scores have the terminal's tables, and a tag filters the cases", async (context) => {
  const shop = await Shop.open(context);
  shop.write("suites/grade.cjs", 'console.log(JSON.stringify({ score: require("fs").readFileSync(0, "utf8").includes("teapot") ? 0.25 : 0.75 }))');
  const many = Array.from({ length: 45 }, (_, at) => `topic-${String(at)}`);
  const settings = {
    models: ["shop/large", "shop/twin"],
    model: undefined,
    expect: [{ name: "tone", command: [process.execPath, "grade.cjs"] }],
  };
  shop.suite("desk", { ...settings, cases: CASES.map((each, at) => ({ ...each, tags: at === 0 ? ["post"] : ["money", "post"] })) });
  await shop.accept();
  const printed = (await shop.run("run -o report.html")).replace(/ +/g, " ");
  const served = await shop.serve("--run-programs");
  for (const home of [served, shop.report]) {
    await visit(`${home}#/run`, async (page) => {
      await sees(page, ".breakdown", "tone");
      const rows = await page.locator(".breakdown tbody tr").evaluateAll((all) => all.map((row) => [...row.children].map((cell) => cell.textContent).join(" ").trim()));
      assert.equal(rows.length, 6);
      for (const row of rows) assert.ok(printed.includes(row), `${row}\n${printed}`);
      await page.locator("select").selectOption("money");
      await page.reload();
      await openCase(page, "refund");
      assert.deepEqual(await texts(page, ".case .name, .case .tag"), ["refund", "money", "post"]);
      await sees(page, ".trial .score", "tone 0.25");
      await page.keyboard.press("2");
      await sees(page, ".compared .breakdown", "best");
    });
  }
  shop.suite("desk", { ...settings, cases: [{ ...CASES[0], tags: many }] });
  await visit(`${served}#/run`, async (page) => {
    await page.locator(".breakdown > summary", { hasText: "Tags" }).click();
    await sees(page, ".breakdown tr", "topic-9");
    assert.equal(await page.locator(".breakdown tr", { hasText: "topic-" }).count(), 90);
  });
});
