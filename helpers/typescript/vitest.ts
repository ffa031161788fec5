// Records and replays every test of the file that imports this. Import it before any module that makes a client.

import { type RunnerTask, afterAll, beforeAll, beforeEach, expect } from "vitest";

import { Endpoint } from "./endpoint.js";
import { HarnessError } from "./evalharness.js";

/** A check as a suite writes it, such as `"no_loops"` or `{ called: "refund" }`. */
export type Check = string | Record<string, unknown>;

/** `result` is `null` until it has gone back to the model, unless the tool is wrapped. */
export interface ToolCall {
  name: string;
  arguments: unknown;
  result: string | null;
  is_error: boolean | null;
}

/** As in `evalharness show --json`. */
export type Round = Record<string, unknown> & { text: string | null; tool_calls: ToolCall[] };

interface SoFar {
  trace: { rounds: Round[]; output: string; tool_calls_before_rounds?: ToolCall[] };
  tokens: number | null;
  cost_usd: number | null;
}

declare module "vitest" {
  interface TestContext {
    trace: typeof trace;
  }
}

const MODES = ["replay", "record", "rerecord", "accept", "prune"];
/** The name of the recording that holds what `beforeAll` and `afterAll` ask. */
const HOOKS = "(hooks)";
/** Another process may be recording the same test, and takes as long as its model does. */
const NO_TIMEOUT = 0;

const mode = process.env.EVALHARNESS?.length ? process.env.EVALHARNESS : "replay";
if (!MODES.includes(mode)) throw new HarnessError(`EVALHARNESS is \`${mode}\`; it takes ${MODES.join(", ")}`);
const config = (globalThis as { __vitest_worker__?: { config: { isolate?: boolean; testNamePattern?: RegExp } } })
  .__vitest_worker__?.config;
// This module would then run for the first file alone, and the others would go unrecorded.
if (config?.isolate === false) {
  throw new HarnessError("evalharness needs vitest's `isolate`, which is on by default, and no `vm` pool");
}

const file = expect.getState().testPath;
const endpoint = new Endpoint(["--mode", mode, "--command", "EVALHARNESS={mode} npx vitest run {file}"]);
await endpoint.connect();

const names = new Map<RunnerTask, string>();
const results: string[] = [];
let lastTest = Promise.resolve();

const soFar = (): Promise<SoFar> => endpoint.ask<SoFar>("trace");

/** The running test's calls so far, with secrets masked. A figure that is not known is `null`. */
export const trace = {
  rounds: async (): Promise<Round[]> => (await soFar()).trace.rounds,
  /** The model's last answer. */
  output: async (): Promise<string> => (await soFar()).trace.output,
  tokens: async (): Promise<number | null> => (await soFar()).tokens,
  /** In US dollars. */
  cost: async (): Promise<number | null> => (await soFar()).cost_usd,

  async toolCalls(): Promise<ToolCall[]> {
    const { rounds, tool_calls_before_rounds: first = [] } = (await soFar()).trace;
    return [...first, ...rounds.flatMap((round) => round.tool_calls)];
  },

  /** Rejects unless the trace passes every check. */
  async expect(...checks: [Check, ...Check[]]): Promise<void> {
    const { failure } = await endpoint.ask<{ failure: string | null }>("expect", { checks: checks.flat() });
    if (failure) throw Object.assign(new Error(failure), { name: "AssertionError" });
  },
};

/** Names each test by its path in the file. Tests may share one, so the second is `name (2)`. */
function nameTests(task: RunnerTask, path: string[], seen: Map<string, number>): void {
  if ("tasks" in task) {
    for (const inner of task.tasks) nameTests(inner, [...path, inner.name], seen);
    return;
  }
  const name = path.join(" > ");
  const count = (seen.get(name) ?? 0) + 1;
  seen.set(name, count);
  names.set(task, count > 1 ? `${name} (${String(count)})` : name);
}

/** Ends the newest recording, and gives the reason if it is not measured. */
async function end(outcome: string): Promise<string | null> {
  const fields = { outcome, ...endpoint.takeRefusals() };
  const { failure, result } = await endpoint.ask<{ failure: string | null; result: string }>("end", fields);
  results.push(result);
  return failure;
}

function outcomeOf(test: RunnerTask): string {
  const state = test.result?.state ?? "skip";
  if (state === "skip") return "skipped";
  return (state === "fail") === ("fails" in test && test.fails === true) ? "passed" : "failed";
}

beforeAll(async function () {
  // eslint-disable-next-line prefer-rest-params -- versions differ in where the file stands, and read a hook's parameters
  const task = [...(arguments as Iterable<RunnerTask | undefined>)].find((given) => given && "tasks" in given);
  if (task) nameTests(task, [], new Map());
  await endpoint.ask("list", { file, tests: [...names.values()], whole: true });
  await endpoint.ask("begin", { file, test: HOOKS, shared: true, partial: Boolean(config?.testNamePattern) });
}, NO_TIMEOUT);

beforeEach(async (context) => {
  // A call does not say which test made it, so concurrent tests take turns.
  const before = lastTest;
  let pass = (): void => undefined;
  lastTest = new Promise((resolve) => (pass = resolve));
  await before;
  let hasBegun = false;
  context.onTestFinished(async ({ task }) => {
    const failure = await (hasBegun ? end(outcomeOf(task)) : Promise.resolve(null)).finally(pass);
    if (!failure) return;
    // What the test itself threw only follows from this.
    task.result?.errors?.splice(0);
    // Neither skipping itself nor being expected to fail makes it measured.
    Object.assign(task, { fails: false });
    Object.assign(task.result ?? {}, { pending: false, state: "fail" });
    throw new HarnessError(failure);
  }, NO_TIMEOUT);
  const { failure } = await endpoint.ask<{ failure: string | null }>("expect", { checks: [] });
  if (failure) throw new HarnessError(`In \`beforeAll\`:\n${failure}`);
  await endpoint.ask("begin", { file, test: names.get(context.task) });
  hasBegun = true;
  context.trace = trace;
}, NO_TIMEOUT);

afterAll(async () => {
  try {
    const states = [...names.keys()].map((test) => test.result?.state);
    await end(states.every((state) => state === "pass") ? "passed" : "skipped");
    const { passed, report } = await endpoint.ask<{ passed: boolean; report: string }>("finish", { results });
    if (!passed && !states.includes("fail")) throw new HarnessError(`the gate did not pass\n\n${report}`);
    process.stdout.write(`\n${report}\n`);
  } finally {
    endpoint.close();
  }
}, NO_TIMEOUT);
