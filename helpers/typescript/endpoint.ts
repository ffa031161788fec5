// The `evalharness test-endpoint` process, and the variables that point this process's model clients at it.

import { spawn } from "node:child_process";
import { Socket } from "node:net";
import { createInterface } from "node:readline";

import { HarnessError } from "./evalharness.js";

interface Connection {
  variables: Record<string, string>;
  keys: Record<string, string>;
  providers: string[];
}

export class Endpoint {
  /** Why a client was kept from its provider, since this was last cleared. */
  bypassed: string | undefined;
  readonly #process;
  readonly #replies;
  #startError = "";

  constructor(flags: string[]) {
    // In a session of its own it outlives Ctrl-C, and keeps the calls that are under way.
    this.#process = spawn(process.env.EVALHARNESS_BIN ?? "evalharness", ["test-endpoint", ...flags], {
      stdio: ["pipe", "pipe", "inherit"],
      detached: true,
      windowsHide: true,
    });
    this.#process.on("error", (error) => {
      this.#startError = `cannot start \`evalharness\`; put it on PATH, or name it in EVALHARNESS_BIN (${error.message})`;
    });
    // A reply that does not come tells of a broken pipe.
    this.#process.stdin.on("error", () => undefined);
    this.#replies = createInterface({ input: this.#process.stdout })[Symbol.asyncIterator]();
  }

  async ask<Reply = unknown>(op: string, fields: object = {}): Promise<Reply> {
    this.#process.stdin.write(`${JSON.stringify({ op, ...fields })}\n`);
    const line = await this.#replies.next();
    if (line.done) throw new HarnessError(this.#startError || "the evalharness process has ended");
    const reply = JSON.parse(line.value) as Reply & { error?: string };
    if (reply.error !== undefined) throw new HarnessError(reply.error);
    return reply;
  }

  /** Sets the variables, and keeps a client that has a provider's own address from paying for an unrecorded call. */
  async connect(): Promise<void> {
    const { variables, keys, providers } = await this.ask<Connection>("connect", { env: process.env });
    Object.assign(process.env, variables, keys);
    const refusal = (given: unknown): Error | undefined => {
      const { host, port } = Object(given) as { host?: string; port?: string | number };
      const place = `${host ?? ""}:${String(port)}`;
      if (!providers.includes(place)) return undefined;
      this.bypassed =
        `a client tried to reach ${place} without evalharness. It must take its base URL from the environment, ` +
        'such as OPENAI_BASE_URL, and be made after `import "evalharness/vitest"`';
      return new HarnessError(this.bypassed);
    };
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is called on its socket below
    Socket.prototype.connect = new Proxy(Socket.prototype.connect, {
      apply(connect, socket: Socket, args: unknown[]) {
        const error = refusal(args.flat()[0]);
        if (!error) return Reflect.apply(connect, socket, args) as unknown;
        process.nextTick(() => socket.destroy(error));
        return socket;
      },
    });
  }

  close(): void {
    this.#process.stdin.end();
  }
}
