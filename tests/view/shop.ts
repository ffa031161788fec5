// A temporary project for one test of the Run and Compare views, with a scripted model and a viewer of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { json, text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { pathToFileURL } from "node:url";

import { startViewer } from "./browser.js";
import { BINARY } from "./desk.js";

export const CASES = [
  { name: "track", input: "Where is my parcel?" },
  { name: "refund", input: "I want a refund for the teapot." },
];

interface Asked {
  model: string;
  messages: { role: string; content: string }[];
}

/** The model refuses a refund if its prompt says "hasty", or if it is `tiny`. `small` refuses all but the first.
 * It calls `look` first if its prompt says "Look it up". */
export class Shop {
  readonly folder = mkdtempSync(join(tmpdir(), "evalharness-shop-"));
  readonly report = pathToFileURL(join(this.folder, "report.html")).href;
  calls = 0;
  /** How many of the next calls it refuses, whatever they ask. */
  refusals = 0;
  private smallRefunds = 0;
  private readonly context: TestContext;
  private readonly server = createServer((request, response) => {
    void json(request).then((asked) => {
      this.calls += 1;
      const message = this.reply(asked as Asked);
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify({ choices: [{ message, finish_reason: "stop" }], usage: { prompt_tokens: 400, completion_tokens: 20 } }));
    });
  });

  private constructor(context: TestContext) {
    this.context = context;
  }

  static async open(context: TestContext): Promise<Shop> {
    const shop = new Shop(context);
    await once(shop.server.listen(0, "127.0.0.1"), "listening");
    context.after(() => {
      shop.server.close();
      rmSync(shop.folder, { recursive: true });
    });
    return shop;
  }

  private reply(asked: Asked): object {
    const looks = asked.messages[0]?.content.includes("Look it up") && asked.messages.at(-1)?.role === "user";
    if (looks) return { role: "assistant", tool_calls: [{ id: "one", type: "function", function: { name: "look", arguments: "{}" } }] };
    return { role: "assistant", content: this.refuses(asked) ? "No." : "Done." };
  }

  private refuses({ model, messages }: Asked): boolean {
    if (this.refusals > 0) return this.refusals-- > 0;
    if (!messages.at(-1)?.content.includes("refund")) return false;
    return model === "tiny" || (model === "small" && this.smallRefunds++ > 0) || JSON.stringify(messages).includes("hasty");
  }

  get provider(): object {
    return { protocol: "openai-chat", base_url: `http://127.0.0.1:${String((this.server.address() as AddressInfo).port)}/v1` };
  }

  write(path: string, content: string): void {
    mkdirSync(dirname(join(this.folder, path)), { recursive: true });
    writeFileSync(join(this.folder, path), content);
  }

  suite(name: string, settings: object = {}): void {
    const prices = Object.entries({ large: 4, twin: 4, triplet: 4, small: 1, tiny: 0.5 }).map(([model, input]) => [`shop/${model}`, { input, output: input }] as const);
    const usual = {
      model: "shop/large",
      providers: { shop: this.provider },
      prices: Object.fromEntries(prices),
      agent: { system: "Be careful." },
      expect: [{ contains: "Done" }],
      cases: CASES,
    };
    this.write(`suites/${name}.yaml`, JSON.stringify({ ...usual, ...settings }, null, 2));
  }

  /** What `evalharness LINE` prints. */
  async run(line: string, expected = 0): Promise<string> {
    const child = spawn(BINARY, line.split(" "), { cwd: this.folder, stdio: ["ignore", "pipe", "pipe"], env: { PATH: process.env.PATH } });
    const [printed, noted, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit") as Promise<[number]>]);
    assert.equal(code, expected, `evalharness ${line}\n${printed}${noted}`);
    return printed + noted;
  }

  async accept(): Promise<void> {
    await this.run("run --record");
    await this.run("accept");
  }

  /** The address of a viewer that lasts as long as the test. */
  async serve(...flags: string[]): Promise<string> {
    const viewer = await startViewer(BINARY, this.folder, ...flags);
    this.context.after(() => {
      viewer.stop();
    });
    return viewer.address;
  }

  /** The addresses of a viewer, and of the report that `LINE` writes. */
  async servedAndWritten(line: string, expected = 0): Promise<string[]> {
    await this.run(`${line} -o report.html`, expected);
    return [await this.serve(), this.report];
  }
}
