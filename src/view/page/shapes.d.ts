// The JSON that src/view/*.rs writes, as far as the page reads it, and the page's own interfaces.

export interface Usage { input: number; cache_read: number; output: number; reasoning: number }
export interface Totals { rounds: number; tool_calls: number; usage: Usage | null; cost_usd: number | null; latency_ms: number | null }

export interface Heading {
  subject: string; ending: string; tone: "bad" | "warn" | "plain";
  rounds: string; tool_calls: string; tokens: string; cost: string; time: string;
}
export interface Labels {
  heading: Heading;
  id: string; source: string; format: string | null; started: string | null; ending: string | null;
  suite: string | null; variant: string | null; case: string | null; trial: number | null;
  conversation: string | null; parent: { id: string; round: number } | null;
}
export interface Row extends Labels, Totals {
  model: string; opening: string; conditions: string[]; labels: string; can_diff: boolean;
  /** The words of a search that are in its text, and in no label. */
  said?: string[];
}
export interface Filter { name: string; value: string; condition: string | null }
export interface Listing { rows: Row[]; more: boolean; total: number; left_out: string[] }

export interface Piece { kind: string; text: string; name?: string; answers?: string }
export interface Said { role: string; parts: Piece[] }
export interface Setup {
  system: string | null; params: string | null; path: string | null; headers: string; body: string | null;
  tools: { name: string; description: string; parameters: string }[];
}
export interface Prompts { setups: Setup[]; systems: Said[] }

export interface Call { id: string; name: string; arguments: unknown; result: string | null; is_error: boolean | null; latency_ms: number | null; origin: string | null; files?: string[] }
export interface Reply {
  round: number | null; purpose: string; model: string; text: string | null; reasoning?: string; refusal?: string;
  usage: Usage | null; cost_usd: number | null; latency_ms: number | null; error: string | null;
  tool_calls: Call[]; other_choices?: string[]; model_version: string | null; incomplete: boolean;
}
export interface CallDetail {
  written: string; gist: string; has_failed: boolean;
  remarks: [tone: string, text: string][]; repeats: [round: number, text: string] | null;
}
export interface Novelty { fate: "new" | "changed" | "moved" | "gone"; at: number; lines?: Line[] }
export interface ForkRefusal { reason: string; needs_model: boolean }
export interface Lane { name: string; figures: string; tokens: string; cost: string }
export interface TraceEvent { kind: string; label: string; text: string; remark?: string }
export interface Bar { kind: string; title: string; start: number; ms: number }
export interface Exchange {
  is_round: boolean; setup: number; base: number | null; kept: number; added: number[];
  parts: Piece[]; calls: CallDetail[]; figures: string; cost: string | null; attempts: string[]; bars: Bar[];
  lane: number | null; follows: number | null; news: Novelty[]; returned: number[]; edits?: { system: Line[]; tools: Line[] };
  cautions: [label: string, text: string][]; response: [status: number, body: string] | null; events: TraceEvent[];
}
export interface Content extends Labels {
  output: string | null; error: string | null; stderr?: string; totals: Totals; lacks: string[]; filters: Filter[]; lanes: Lane[];
  rounds: Reply[]; other_calls: Reply[]; tool_calls_before_rounds?: Call[];
  counted_apart: string | null; can_diff: boolean; first_events: TraceEvent[]; answer: string | null;
  turns: { input: string | null; answer: string | null }[];
  messages: (Said | number)[]; exchanges: Exchange[]; fork_refusals: (ForkRefusal | null)[]; first_calls: CallDetail[]; axis: [ms: number, text: string];
}

/** One call to a provider, with its references followed. */
export interface Step {
  index: number; reply: Reply; exchange: Exchange; setup: Setup; base: Step | null;
  /** What follows the start that it shares with `base`. */
  added: Said[];
  /** The call that it goes on from. */
  follows: Step | null;
}
export interface Trace extends Content { steps: Step[] }

export interface Line { number: number; added: boolean; spans: [boolean, string][] }
export interface Change { stage: string; subject: string; lines: Line[] }
export interface Pair {
  a: { number: number; agent?: string } | null; b: { number: number; agent?: string } | null;
  changes: Change[];
}
export interface Alignment {
  rounds: Pair[]; differs: boolean[]; first_divergence: number | null; first_other_action: number | null;
  ending_changes?: Change[]; verdict: string; lacks: string[][];
}

export interface Finding { check: string; place: { file: string; line: number; text: string } | null; expected: string; actual: string; is_error: boolean }
export interface Trial {
  status: string; trace: string | null; rounds: number; output: string; findings: Finding[];
  accepted?: string; problem?: string; tools?: string; stderr?: string; confirms?: boolean; scores?: Record<string, string>;
}
export interface Evidence { now: string | null; accepted: string | null; record: string | null; remarks: string[] }
export interface Case {
  name: string; tags?: string[]; standing: string; why: string | null;
  trials: Trial[]; reruns?: Trial[]; evidence?: Evidence; causes?: string[];
}
export interface GuiltyEdit { heading: string; change: string; lines: Line[]; guilty: number[] }
export interface Cause {
  subject: string; claim: string; edits: GuiltyEdit[]; cases: string[]; traces: string[]; evidence: string; caveats: string[];
  divergence: { sentence: string; traces: [string, string] } | null;
}
export interface Reading { name: string; value: string; change: string | null; against: string; trend: string }
export interface Point { x: number; rank: number; title: string; pass_rate: number; interval: [number, number]; frontier: boolean }
export interface Plot { axis: string; ticks: { x: number; label: string }[]; points: Point[] }
export interface Variant {
  name: string; verdict: string; label: string; counts: Record<string, number>; figures: Reading[]; failures: string[];
  cases: Case[];
}
export interface Grid { title: string | null; header: string[]; figures: number[]; rows: string[][] }
export interface Suite {
  name: string; db: string | null; variants: Variant[]; order: number[]; disagreements: number[]; plot: Plot;
  inputs: string[]; causes: Cause[]; ranking: Grid; answer: string[]; command: string;
}
export interface Notice { label: string; tone: "good" | "bad" | "warn" | "plain"; heading: string; lines: string[] }
export interface Run {
  verdict: string; label: string; headline: string; gate: boolean; caveat: string | null; notices: Notice[]; unmeasured: Notice[];
  remarks: string[]; ranking_remarks: string[]; scores: Grid | null; tags: Grid | null; suites: Suite[];
}
export type Scope = "run" | "comparison";
export interface Replayed { run: Run | null; comparisons: Run[]; left_out: string[]; lone: string[]; notes: string[] }

export interface Examples { check: string; kind: "fail" | "error" | "disputed"; claim: string; traces: [id: string, actual: string][]; command: string | null }
export interface Score { title: string; scope: string; table: Grid; groups: Grid | null; examples: Examples[]; notes: string[] }
export interface Faulty { traces: Record<string, { status: string; findings: Finding[] } | undefined>; left_out: number }

/** What a report file holds beside its chunks of traces: a run, or what `score` found. */
export interface Index {
  run?: Run; score?: Score; faulty?: Faulty; db?: string | null;
  prompts: Prompts; rows: Row[]; chunks: string[][]; room_bytes: number; left_out: number; not_found: number;
}
export interface Status { revision: string; doubts: string[]; place: string; is_file: boolean }

/** Where the page gets its data: the server, or the report file that it is part of. */
export interface Source {
  /** The view to open on. */
  home: string;
  /** The `--db` that a command on a trace needs. */
  dbOf(trace: Trace): string | null;
  /** Only in a report of `score`. */
  score?: Score;
  faulty?: Faulty;
  /** Sentences about the traces that it lacks. */
  caveats: string[];
  /** Calls back once a second with whether the traces or the suites changed. A file never does. */
  watch?(listener: (status: Status | null, changed: boolean) => Promise<void>): void;
  holds(id: string): boolean;
  /** Whether it can give the diff of two traces. */
  aligns(a: string, b: string): boolean;
  list(search: string, conditions: string[], page: number, signal: AbortSignal): Promise<Listing>;
  trace(name: string): Promise<Trace>;
  alignment(a: string, b: string): Promise<Alignment>;
  /** The same promise, until a file changes or any page calls `replayAgain`. */
  replayed(scope: Scope): Promise<Replayed>;
  replayAgain?(): void;
}

export interface View {
  title: string;
  node: HTMLElement;
  /** Called once it is in the document. */
  shown?(): void;
  /** Called before another view takes its place. */
  left?(): void;
  /** Called when the traces change. */
  refresh?(): Promise<void>;
  keys?: Record<string, () => void>;
}
