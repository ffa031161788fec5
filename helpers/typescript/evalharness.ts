// Lets evalharness record and replay a program's own tools, and keep the program alive between trials.
// One file with no dependencies, for Node 20 and later. Outside the harness `tool` changes nothing.

import { AsyncLocalStorage } from "node:async_hooks";
import { createInterface } from "node:readline";
import { inspect, types } from "node:util";
import { MessageChannel, type MessagePort, Worker, receiveMessageOnPort } from "node:worker_threads";

/** The harness refused a call: it is not in the recording, or the trial is over. */
export class HarnessError extends Error {
  override name = "HarnessError";
}

/** One message from the user. `turn` counts from 1, and `history` holds OpenAI chat messages. */
export interface Turn<Message = unknown> {
  trial: string;
  turn: number;
  input: string;
  /** The same as `input`, or with an image or a PDF, a list of OpenAI's content parts. */
  content: string | Record<string, unknown>[];
  history: Message[];
}

type Ending = { result?: unknown; error?: undefined } | { error: string };
type Order = { action: "run"; call: string } | ({ action: "return" | "raise" } & Ending);

const traceName = new AsyncLocalStorage<string>();

/**
 * Makes a function run while recording and be answered from the recording in a replay.
 *
 * `name` is the tool's name as the model knows it. A first argument that is a plain object holds the call's
 * arguments, and any others are passed on but not recorded. Declare `run` async if it returns a promise.
 */
export function tool<Args extends unknown[], Result>(
  name: string,
  run: (...args: Args) => Result,
): (...args: Args) => Result {
  if (!process.env.EVALHARNESS_URL) return run;
  post("wrapped", { names: [name] });
  // Spacing differs with line ends and with how types were stripped.
  const code = run.toString().replace(/\s+/g, " ");

  function call(this: unknown, ...args: Args): unknown {
    const [first] = args;
    const isNamed = typeof first === "object" && first !== null && !Array.isArray(first);
    const given = isNamed ? first : args.length > 0 ? { args } : {};
    const order = post("begin", { name, arguments: given, code }) as Order;
    if (order.action !== "run") return outcome(order);

    // Goes by what was recorded even while recording, so that a replay takes the same path.
    const end = (ending: Ending, cause?: unknown): unknown => {
      post("end", { call: order.call, ...ending });
      return outcome(ending, cause);
    };
    const fail = (error: unknown): unknown => end({ error: String(error) }, error);
    let result: unknown;
    try {
      result = run.apply(this, args);
      if (isThenable(result)) return Promise.resolve(result).then(asJson).then((result) => end({ result }), fail);
      result = asJson(result);
    } catch (error) {
      return fail(error);
    }
    return end({ result });
  }

  async function callAsync(this: unknown, ...args: Args): Promise<unknown> {
    return await call.apply(this, args);
  }

  return (types.isAsyncFunction(run) ? callAsync : call) as (...args: Args) => Result;
}

/** Sends `name` as the `x-evalharness-trace` header of the tool calls that `work` makes. */
export function trace<Result>(name: string, work: () => Result): Result {
  return traceName.run(name, work);
}

/** Speaks `agent.io: jsonl` until stdin closes. What `answer` prints goes to stderr. */
export async function serve<Message = unknown>(answer: (turn: Turn<Message>) => unknown): Promise<void> {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  for await (const line of createInterface({ input: process.stdin })) {
    const asked = JSON.parse(line) as Omit<Turn<Message>, "content">;
    const turn = { content: asked.input, ...asked };
    let reply: string;
    try {
      reply = JSON.stringify({ trial: turn.trial, output: (await trace(turn.trial, () => answer(turn))) ?? null });
    } catch (error) {
      reply = JSON.stringify({ trial: turn.trial, error: inspect(error) });
    }
    write(`${reply}\n`);
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === "function";
}

function asJson(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null));
}

function outcome(ending: Ending, cause?: unknown): unknown {
  if (ending.error === undefined) return ending.result;
  const [, name = "Error", message = ending.error] = /^(\w*Error): (.*)$/s.exec(ending.error) ?? [];
  const Kind = [TypeError, RangeError, SyntaxError].find((kind) => kind.name === name) ?? Error;
  throw Object.defineProperty(new Kind(message, { cause }), "name", { value: name });
}

// Node has no blocking HTTP call, and a sync function must stay sync: a thread sends while this one waits.
const COURIER = `
const { port, done } = require("node:worker_threads").workerData;
port.on("message", async ({ url, headers, body }) => {
  try {
    const response = await fetch(url, { method: "POST", headers, body });
    port.postMessage({ ok: response.ok, reply: await response.json() });
  } catch (error) {
    port.postMessage({ ok: false, reply: { error: { message: "cannot reach evalharness: " + (error.cause ?? error) } } });
  }
  Atomics.store(done, 0, 1);
  Atomics.notify(done, 0);
});`;

let courier: { port: MessagePort; done: Int32Array } | undefined;

function post(route: string, body: object): unknown {
  if (!courier) {
    const { port1, port2 } = new MessageChannel();
    courier = { port: port1, done: new Int32Array(new SharedArrayBuffer(4)) };
    const workerData = { port: port2, done: courier.done };
    new Worker(COURIER, { eval: true, workerData, transferList: [port2], execArgv: [], env: {} }).unref();
  }
  const name = traceName.getStore();
  Atomics.store(courier.done, 0, 0);
  courier.port.postMessage({
    url: `${process.env.EVALHARNESS_URL ?? ""}/tools/${route}`,
    headers: { "content-type": "application/json", ...(name && { "x-evalharness-trace": name }) },
    body: JSON.stringify(body),
  });
  while (Atomics.load(courier.done, 0) === 0) Atomics.wait(courier.done, 0, 0);
  const { ok, reply } = receiveMessageOnPort(courier.port)?.message as {
    ok: boolean;
    reply: { error: { message: string } };
  };
  if (!ok) throw new HarnessError(reply.error.message);
  return reply;
}
