// The Trace and Diff views show all that a trace holds, in each protocol. The replies are scripted.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { crc32, deflateSync } from "node:zlib";

import type { Page } from "playwright-core";

import { Studio, calls, result, says, user } from "./studio.js";
import { isInSight, sees, visit } from "./visit.js";

const ANTHROPIC = "http://127.0.0.1/v1/messages";
const GEMINI = "http://127.0.0.1/v1beta/models/gemini-2.5-flash:generateContent";

const claudeSays = (...content: object[]): object => ({ type: "message", role: "assistant", model: "claude-7", content, stop_reason: "end_turn" });
const text = (words: string): object => ({ type: "text", text: words });
const labels = (page: Page, within: string): Promise<string[]> => page.locator(`${within} .who`).allTextContents();

/** A grey PNG of 40 by 40 pixels, in base64. Only its last row depends on `shade`. */
function screenshot(shade: number): string {
  const rows = Buffer.from(Array.from({ length: 40 * 41 }, (_, at) => (at % 41 === 0 ? 0 : at > 39 * 41 ? shade : at * 7)));
  const number = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (name: string, data: Buffer): Buffer[] => [number(data.length), Buffer.from(name), data, number(crc32(data, crc32(name)))];
  const header = Buffer.concat([number(40), number(40), Buffer.from([8, 0, 0, 0, 0])]);
  const chunks = [chunk("IHDR", header), chunk("IDAT", deflateSync(rows, { level: 0 })), chunk("IEND", Buffer.alloc(0))];
  return Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...chunks.flat()]).toString("base64");
}

async function hasPictures(page: Page, within: string, wanted: number): Promise<void> {
  await page.waitForFunction(([selector, count]) =>
    [...document.querySelectorAll<HTMLImageElement>(`${selector} img`)].filter((image) => image.naturalWidth === 40).length === count, [within, wanted] as const);
  assert.doesNotMatch(await page.locator("main").innerText(), /iVBOR|[\w+/]{60}/);
}

void test("a screenshot in a Gemini function response is a picture, and two that start alike are two in Diff", async (context) => {
  const studio = await Studio.open(context);
  const [asked, call] = [{ role: "user", parts: [{ text: "Look." }] }, { role: "model", parts: [{ functionCall: { name: "look", args: {} } }] }];
  const reply = (content: object): object => ({ candidates: [{ content, finishReason: "STOP" }] });
  const ids: string[] = [];
  for (const shade of [0, 255]) {
    const parts = [{ inlineData: { mimeType: "image/png", data: screenshot(shade) } }];
    const returned = { role: "user", parts: [{ functionResponse: { name: "look", response: { output: "See the picture." }, parts } }] };
    ids.push(await studio.imports(GEMINI, [{ contents: [asked] }, reply(call)], [{ contents: [asked, call, returned] }, reply({ role: "model", parts: [{ text: "Grey." }] })]));
  }
  await visit(`${studio.address}#/trace/last`, (page) => hasPictures(page, ".tool-call", 1));
  await visit(`${studio.address}#/diff/${ids.join("/")}`, (page) => hasPictures(page, ".lines", 2));
});

void test("a screenshot of 3 MB in an Anthropic tool result is a picture", async (context) => {
  const studio = await Studio.open(context);
  const data = Buffer.concat([Buffer.from(screenshot(0), "base64"), Buffer.alloc(3e6, "a reader skips what follows the picture?")]).toString("base64");
  const call = { type: "tool_use", id: "c", name: "look", input: {} };
  const returned = { type: "tool_result", tool_use_id: "c", content: [text("Here."), { type: "image", source: { type: "base64", media_type: "image/png", data } }] };
  const history = [user("Look."), { role: "assistant", content: [call] }, { role: "user", content: [returned] }];
  await studio.imports(ANTHROPIC, [{ model: "claude", messages: history.slice(0, 1) }, claudeSays(call)], [{ model: "claude", messages: history }, claudeSays(text("Grey."))]);
  await visit(`${studio.address}#/trace/last`, (page) => hasPictures(page, ".tool-call", 1));
});

void test("a reply with a hosted tool keeps its order, and a failure shows its headers and its response", async (context) => {
  const studio = await Studio.open(context);
  const search = [{ type: "server_tool_use", id: "s", name: "web_search", input: { query: "rain" } }, { type: "web_search_tool_result", tool_use_id: "s", content: [] }];
  const reply = [text("Let me look."), ...search, text("It "), text("rains.")];
  const refusal = { type: "error", error: { type: "rate_limit_error", message: "Slow down." }, request_id: "req_42" };
  await studio.imports(ANTHROPIC,
    [{ model: "claude", messages: [user("Weather?")] }, claudeSays(...reply)],
    [{ model: "claude", messages: [user("Weather?"), { role: "assistant", content: reply }, user("Sure?")] }, refusal]);
  await visit(`${studio.address}#/trace/last?search=req_42`, async (page) => {
    await sees(page, ".round.current .entry", "HTTP 429");
    assert.deepEqual(await labels(page, '[data-index="0"] .reply'), ["assistant", "block", "block", "assistant", "calls", "result"]);
    assert.deepEqual(await page.locator(".reply .assistant .what").allTextContents(), ["Let me look.", "It rains."]);
    await sees(page, ".new .setting", "anthropic-beta: long-context");
    await sees(page, ".figures", "claude-7");
  });
});

void test("a prompt or a tool that changes between rounds shows its changed lines, as in `show --round`", async (context) => {
  const studio = await Studio.open(context);
  const request = (limit: number, ...messages: object[]): object => ({
    model: "claude",
    system: `${"Be kind.\n".repeat(50)}Refund at most ${String(limit)}.`,
    tools: [{ name: "refund", description: `Pays up to ${String(limit)}.`, input_schema: { type: "object" } }],
    messages,
  });
  await studio.imports(ANTHROPIC, [request(50, user("Hi.")), claudeSays(text("Hello."))], [request(500, user("Hi."), says("Hello."), user("Pay.")), claudeSays(text("Paid."))]);
  await visit(`${studio.address}#/trace/last/round/2`, async (page) => {
    await sees(page, ".edits .added", "Refund at most 500.");
    await sees(page, ".edits .added", "Pays up to 500.");
    assert.equal(await page.locator(".ticks i.model").count(), 2, "a call with a start and no duration is on the time axis");
  });
  assert.match(await studio.run("show last --round 2"), /tools \(changed since round 1\)[^]*\+ refund: Pays up to 500[^]*system \(changed since round 1\)[^]*51 │ \+ Refund at most 500/);
});

void test("another agent's prompt and size are no change, and replies in a row are not gone", async (context) => {
  const studio = await Studio.open(context);
  const [writer, critic] = ["Write.", "Carp."].map((content) => ({ role: "system", content })) as [object, object];
  const [task, one, two] = [user("A poem."), says("Roses."), says("Violets.")];
  await studio.record(async (ask) => {
    await ask([writer, task], one, { agent: "writer" });
    await ask([critic, user("Roses. ".repeat(99))], says("Trite."), { agent: "critic" });
    await ask([writer, task, one], two, { agent: "writer" });
    await ask([writer, task, one, two], says("Sugar."), { agent: "writer" });
    await ask([writer, task, one, two, says("I was told to add this."), says("Sugar.")], says("You."), { agent: "writer" });
  });
  assert.doesNotMatch(await studio.run("show last --round 3"), /changed|in \(-/);
  assert.doesNotMatch(await studio.run("show last --round 4"), /no longer sent/);
  await visit(`${studio.address}#/trace/last`, async (page) => {
    await sees(page, '[data-index="4"] .new', "I was told to add this.");
    assert.equal(await page.locator(".gone, .changed").count(), 0);
  });
});

void test("each word that the list's search finds is found in the trace", async (context) => {
  const studio = await Studio.open(context);
  await studio.record(async (ask) => {
    const call = calls(["c", "look", { city: "Oslo" }]);
    await ask([user("最多退货五十元")], call);
    await ask([user("最多退款五十元"), { ...call, reasoning_content: "An afterthought." }, result("c", `${"hay ".repeat(300)}needle`)], says("Done."));
  });
  for (const [search, hit] of [['"city":"oslo"', '"city":"Oslo"'], ["退款", "退款"], ["afterthought", "afterthought"], ["hay needle", "needle"]] as const) {
    await visit(`${studio.address}#/traces?${new URLSearchParams({ search }).toString()}`, async (page) => {
      await page.locator("a.listed").click();
      await sees(page, ".round.current .hit", hit);
      assert.ok(await isInSight(page.locator(".round.current .hit").first()), search);
    });
  }
});

void test("characters that a browser would hide or obey are spelled out", async (context) => {
  const studio = await Studio.open(context);
  const [hidden, spelled] = ["\u001b[31mpay \u202e005\u200b\u{e0041}", "\\u001b[31mpay \\u202e005\\u200b\\u{e0041}"];
  await studio.record(async (ask) => {
    const [history, call] = [[{ role: "system", content: hidden }, user(hidden)], calls(["c", "look", { note: hidden.repeat(9) }])];
    await ask(history, call);
    await ask([...history, call, result("c", hidden)], says(hidden));
  });
  await visit(studio.address, async (page) => {
    await sees(page, ".opening", spelled);
    await page.locator("a.listed").click();
    for (const place of [".result", ".system .preview", ".json .preview", ".deed"]) await sees(page, place, spelled);
    assert.doesNotMatch((await page.locator("main").textContent()) ?? "", /\p{Cf}/u);
  });
});

void test("a program's own inputs, answers, files and calls to another host are on the page", async (context) => {
  const studio = await Studio.open(context);
  const stock = createServer((_, response) => response.end("3 kettles are left"));
  await once(stock.listen(0, "127.0.0.1"), "listening");
  context.after(() => stock.close());
  const host = `127.0.0.1:${String((stock.address() as AddressInfo).port)}`;
  const worker = `require("readline").createInterface(process.stdin).on("line", async (line) => {
    const { turn, input } = JSON.parse(line);
    const proxy = new URL(process.env.HTTP_PROXY);
    const headers = { host: "${host}", "proxy-authorization": "Basic " + btoa(proxy.username + ":" + proxy.password) };
    const options = { method: "POST", path: "http://${host}/stock", headers };
    await new Promise((done) => require("http").request(proxy.origin, options, (got) => got.resume().on("end", done)).end("kettle"));
    const body = JSON.stringify({ model: "gpt-4o", messages: [{ role: "user", content: input.toUpperCase() }] });
    await (await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body })).text();
    require("fs").writeFileSync("ticket.txt", input);
    console.log(JSON.stringify({ output: "Filed as " + turn }));
  })`;
  const agent = { command: [process.execPath, "-e", worker], io: "jsonl", hosts: { [host]: "record" } };
  mkdirSync(join(studio.folder, "start"));
  studio.write("desk.yaml", { agent, workspace: "start", cases: [{ turns: ["One kettle.", "Two kettles."], expect: [{ contains: "Filed" }] }] });
  studio.reply = says("Noted.");
  await studio.run("run desk.yaml --record", 0, studio.provider);
  await visit(`${studio.address}#/trace/last`, async (page) => {
    await sees(page, ".conversation", "Filed as 2");
    const shown = (await page.locator(".conversation").textContent()) ?? "";
    assert.match(shown, /inputOne kettle\..*\/stock.*kettle.*3 kettles are left.*ONE KETTLE.*ticket\.txt.*answerFiled as 1inputTwo kettles\..*\/stock/s);
  });
});
