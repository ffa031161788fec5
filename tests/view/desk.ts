// A temporary project, recorded from a scripted model: one case regresses, and its answer is markup.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";

export const BINARY = resolve(process.env.EVALHARNESS ?? "target/debug/evalharness");
export const LARGE_ID = "12345678901234567891";

interface Asked {
  model: string;
  messages: { role: string; content: unknown }[];
}

export class Desk {
  readonly folder = mkdtempSync(join(tmpdir(), "evalharness-view-"));
  /** Requests for anything but a completion, which only markup that ran could make. */
  readonly strays: string[] = [];
  private readonly server = createServer((request, response) => {
    if (request.method !== "POST") {
      this.strays.push(request.url ?? "");
      response.end();
      return;
    }
    void json(request).then((asked) => {
      const usage = { prompt_tokens: 200 * (asked as Asked).messages.length, completion_tokens: 20 };
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify({ choices: [{ message: this.reply(asked as Asked), finish_reason: "stop" }], usage }));
    });
  });

  get origin(): string {
    return `http://127.0.0.1:${String((this.server.address() as AddressInfo).port)}`;
  }

  get markup(): string {
    const image = `${this.origin}/image`;
    return `</script><script>document.title = "ran"</script><img src="${image}" onerror="document.title = 'ran'"> ![x](${image})`;
  }

  private reply({ model, messages }: Asked): object {
    const [system, input] = messages.map(({ content }) => JSON.stringify(content));
    const results = messages.filter(({ role }) => role === "tool").length;
    if (input?.includes("refund") && (system?.includes("hasty") || model === "small")) return { role: "assistant", content: this.markup };
    if (results >= (input?.includes("long") ? 69 : 1)) return { role: "assistant", content: "包裹在杭州。Done." };
    const call = { name: "look", arguments: `{"order": ${LARGE_ID}, "page": ${String(results)}}` };
    return { role: "assistant", tool_calls: [{ id: `call-${String(results)}`, type: "function", function: call }] };
  }

  writeSuite(system: string): void {
    const stops = Array.from({ length: 8 }, (_, day) => ({ day, place: "杭州转运中心" }));
    const suite = {
      model: "desk/large",
      providers: { desk: { protocol: "openai-chat", base_url: `${this.origin}/v1` } },
      prices: { "desk/large": { input: 1, output: 4 }, "desk/small": { input: 0.2, output: 1 } },
      agent: { system, budget: { rounds: 80, tool_calls: 80, tokens: 1e8 } },
      tools: [{ name: "look", description: "Look an order up.", parameters: { type: "object" }, responses: [{ result: { stops } }] }],
      expect: [{ contains: "Done" }],
      cases: [
        { name: "查件", input: "我的包裹到哪了？" },
        { name: "long", input: "Take the long way." },
        { name: "refund", input: "I want a refund." },
      ],
    };
    mkdirSync(join(this.folder, "suites"), { recursive: true });
    writeFileSync(join(this.folder, "suites/desk.yaml"), JSON.stringify(suite, null, 2));
  }

  async run(line: string, expected: number): Promise<void> {
    const child = spawn(BINARY, line.split(" "), { cwd: this.folder, stdio: "ignore", env: {} });
    const [code] = (await once(child, "exit")) as [number];
    if (code !== expected) throw new Error(`evalharness ${line} exited with ${String(code)}`);
  }

  async record(): Promise<void> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.writeSuite("You are a careful clerk.");
    await this.run("run --record", 0);
    await this.run("accept", 0);
    this.writeSuite("You are a hasty clerk.");
    await this.run("run -o stale.html", 3);
    await this.run("run --record -o report.html", 1);
    await this.run("compare --model desk/large --model desk/small --record -o compare.html", 0);
  }

  close(): void {
    this.server.close();
    rmSync(this.folder, { recursive: true });
  }
}
