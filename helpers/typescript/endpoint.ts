// The `evalharness test-endpoint` process, and the variables that point this process's model clients at it.

import { spawn } from "node:child_process";
import { Socket } from "node:net";
import { createInterface } from "node:readline";

import { HarnessError } from "./evalharness.js";

interface Connection {
  variables: Record<string, string>;
  keys: Record<string, string>;
  providers: string[];
  reachable: string[];
}

/** The `host:port` in the arguments of `connect`. A pipe has none. */
function placeOf([first, second]: unknown[]): string | undefined {
  const given = typeof first === "object" ? first : { port: Number(first), host: second };
  const { host, port, path } = Object(given) as { host?: unknown; port?: string | number; path?: string };
  return port && !path ? `${typeof host === "string" && host ? host : "localhost"}:${String(port)}` : undefined;
}

export class Endpoint {
  /** Why a client was kept from its provider, and the other places that were refused. */
  #bypassed: string | undefined;
  readonly #blocked = new Set<string>();
  /** The variables as the endpoint knows them, and every `name=value` that needs no telling. */
  readonly #own = { ...process.env };
  readonly #known = new Set<string>();
  #telling: Promise<unknown> | undefined;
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

  /** Sets the variables, and keeps a client that goes round the endpoint from paying for an unrecorded call. */
  async connect(): Promise<void> {
    const connection = await this.ask<Connection>("connect", { env: this.#own });
    Object.assign(process.env, connection.variables, connection.keys);
    this.#newVariables();
    const endpoint = new URL(connection.variables.EVALHARNESS_URL ?? "").host;
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is called on its socket below
    Socket.prototype.connect = new Proxy(Socket.prototype.connect, {
      apply: (connect, socket: Socket, args: unknown[]) => {
        const place = placeOf(args.flat());
        const error = place && place !== endpoint && this.#refusal(place, connection);
        if (error) process.nextTick(() => socket.destroy(error));
        else Reflect.apply(connect, socket, args);
        // Connecting puts the socket's own `write` back.
        if (place === endpoint) this.#tellBeforeWrites(socket);
        return socket;
      },
    });
  }

  /** What has been refused since the last call of this, as the fields of `end`. */
  takeRefusals(): { error: string | undefined; blocked: string[] } {
    const refusals = { error: this.#bypassed, blocked: [...this.#blocked] };
    this.#bypassed = undefined;
    this.#blocked.clear();
    return refusals;
  }

  #refusal(place: string, { providers, reachable }: Connection): Error | undefined {
    if (providers.includes(place)) {
      this.#bypassed =
        `a client tried to reach ${place} without evalharness. It must take its base URL from the environment, ` +
        'such as OPENAI_BASE_URL, and be made after `import "evalharness/vitest"`';
      return new HarnessError(this.#bypassed);
    }
    const fits = (pattern: string): boolean =>
      new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`, "i").test(place);
    if (reachable.some(fits)) return undefined;
    this.#blocked.add(place);
    return new HarnessError(`a replay reaches ${place} only if \`agent.hosts\` has it as \`live\``);
  }

  /** A secret that a test has just set must be known before the call that holds it. */
  #tellBeforeWrites(socket: Socket): void {
    socket.write = new Proxy(socket.write.bind(socket), {
      apply: (write, _, args: unknown[]) => {
        const added = this.#newVariables();
        if (added.length) {
          const telling = this.ask("connect", { env: Object.assign(this.#own, Object.fromEntries(added)) })
            .catch((error: unknown) => (this.#bypassed = String(error)))
            .finally(() => {
              if (this.#telling === telling) this.#telling = undefined;
            });
          this.#telling = telling;
        }
        if (this.#telling) {
          socket.cork();
          void this.#telling.then(socket.uncork.bind(socket));
        }
        return Reflect.apply(write, socket, args) as unknown;
      },
    });
  }

  #newVariables(): [string, string | undefined][] {
    const added = Object.entries(process.env).filter((pair) => !this.#known.has(pair.join("=")));
    for (const pair of added) this.#known.add(pair.join("="));
    return added;
  }

  close(): void {
    this.#process.stdin.end();
  }
}
