// A temporary project whose traces a test records call by call, saying itself what the scripted model answers.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";

import { startViewer } from "./browser.js";
import { BINARY } from "./desk.js";

export const user = (content: string): object => ({ role: "user", content });
export const says = (content: string): object => ({ role: "assistant", content });
export const result = (id: string, content: unknown): object => ({ role: "tool", tool_call_id: id, content });
export const calls = (...made: [id: string, name: string, given: object][]): object => ({
  role: "assistant",
  tool_calls: made.map(([id, name, given]) => ({ id, type: "function", function: { name, arguments: JSON.stringify(given) } })),
});

/** Sends one request. `reply` is the model's message, or the status that it fails with. */
export type Ask = (messages: object[], reply: object | number, as?: { agent?: string; model?: string }) => Promise<void>;

/** It makes a call for each line that it reads, and prints a line when that is answered. */
const PROGRAM = `require("readline").createInterface(process.stdin).on("line", (line) =>
  fetch(process.env.OPENAI_BASE_URL + "/chat/completions", JSON.parse(line)).then((got) => got.text()).then(() => console.log()))`;

export class Studio {
  readonly folder = mkdtempSync(join(tmpdir(), "evalharness-studio-"));
  address = "";
  /** What the model answers next. */
  reply: object | number = 500;
  private readonly server = createServer((request, response) => {
    void text(request).then((asked) => {
      const usage = { prompt_tokens: asked.length, completion_tokens: 20 };
      const status = typeof this.reply === "number" ? this.reply : 200;
      const body = status === 200 ? { choices: [{ message: this.reply, finish_reason: "stop" }], usage } : { error: { message: "the gateway is down" } };
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    });
  });

  static async open(context: TestContext): Promise<Studio> {
    const studio = new Studio();
    mkdirSync(join(studio.folder, "traces"));
    await once(studio.server.listen(0, "127.0.0.1"), "listening");
    const viewer = await startViewer(BINARY, studio.folder);
    studio.address = viewer.address;
    context.after(() => {
      viewer.stop();
      studio.server.close();
      rmSync(studio.folder, { recursive: true });
    });
    return studio;
  }

  /** The variables that lead to the scripted model. */
  get provider(): Record<string, string> {
    return { OPENAI_BASE_URL: `http://127.0.0.1:${String((this.server.address() as AddressInfo).port)}/v1`, OPENAI_API_KEY: "scripted" };
  }

  /** Records one trace, which ends when `script` does. */
  async record(script: (ask: Ask) => Promise<void>): Promise<void> {
    const recorder = spawn(BINARY, ["record", "--", process.execPath, "-e", PROGRAM], { cwd: this.folder, env: this.provider, stdio: ["pipe", "pipe", "ignore"] });
    const exited = once(recorder, "exit");
    try {
      await script(async (messages, reply, { agent, model = "gpt-4o" } = {}) => {
        this.reply = reply;
        const headers = { "content-type": "application/json", ...(agent && { "x-evalharness-agent": agent }) };
        recorder.stdin.write(`${JSON.stringify({ method: "POST", headers, body: JSON.stringify({ model, messages }) })}\n`);
        await once(recorder.stdout, "data");
      });
    } finally {
      recorder.stdin.end();
      await exited;
    }
  }

  write(name: string, content: unknown): void {
    writeFileSync(join(this.folder, name), JSON.stringify(content));
  }

  /** Imports calls to one address as a trace, and gives its id. A reply with an `error` has the status 429. */
  async imports(url: string, ...exchanges: [request: object, reply: object][]): Promise<string> {
    const mimeType = "application/json";
    const entries = exchanges.map(([request, reply], at) => ({
      startedDateTime: new Date(1_780_000_000_000 + 1000 * at).toISOString(),
      request: { method: "POST", url, headers: [{ name: "anthropic-beta", value: "long-context" }], postData: { mimeType, text: JSON.stringify(request) } },
      response: { status: "error" in reply ? 429 : 200, content: { mimeType, text: JSON.stringify(reply) } },
    }));
    this.write("calls.har", { log: { entries } });
    return /^[\da-f]{12}/m.exec(await this.run("import calls.har"))?.[0] ?? "none";
  }

  /** What `evalharness LINE` prints. */
  async run(line: string, expected = 0, env = {}): Promise<string> {
    const child = spawn(BINARY, line.split(" "), { cwd: this.folder, stdio: ["ignore", "pipe", "pipe"], env });
    const [printed, noted, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit") as Promise<[number]>]);
    assert.equal(code, expected, `evalharness ${line}\n${printed}${noted}`);
    return printed;
  }
}

/** Rounds that each call `look`, and add the call and its result to `history`. */
export async function look(ask: Ask, history: object[], rounds: number, step: (round: number) => [given: object, found: unknown]): Promise<void> {
  for (let left = rounds; left > 0; left--) {
    const round = history.filter((message) => "tool_calls" in message).length + 1;
    const [id, [given, found]] = [`call-${String(round)}`, step(round)];
    const reply = calls([id, "look", given]);
    await ask(history, reply);
    history.push(reply, result(id, found));
  }
}

/** A trace of one call to a tool that returns `found`. */
export const lookOnce = (found: unknown) => async (ask: Ask): Promise<void> => {
  const history = [user("Look.")];
  await look(ask, history, 1, () => [{}, found]);
  await ask(history, says("Done."));
};
