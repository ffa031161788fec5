//! The keys of a check, as written under `expect`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::sources::{Payload, Text};
use super::tools::Argv;
use crate::trace::Ending;
use crate::yaml::{
    Amount, Authored, Brief, Fingerprint, Literal, OneOrMany, Seconds, Span, Spanned, present,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename = "$Each")]
#[schemars(with = "Brief<Bare, CheckEntry>", rename = "Check")]
pub struct Expectation {
    pub span: Span,
    pub fingerprint: Fingerprint,
    pub entry: Brief<Bare, Box<CheckEntry>>,
}

/// A check that needs no value.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bare {
    Json,
    NoLoops,
    Grounded,
    NoSecrets,
}

/// One test. A matcher looks at the answer unless `args_of`, `result_of`, `file` or `path` picks something else.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckEntry {
    /// What reports and the baseline call this check. The default is made of its keys, such as `called refund`.
    pub name: Option<Spanned<String>>,
    /// Look only at this agent's rounds and tool calls, and take its last words for the answer.
    pub agent: Option<Spanned<String>>,

    /// Match the arguments of this tool's calls.
    pub args_of: Option<Spanned<String>>,
    /// Match the results of this tool's calls.
    pub result_of: Option<Spanned<String>>,
    /// Match the text of this file in the workspace.
    pub file: Option<Spanned<String>>,
    /// Match what this JSONPath finds, such as `$.status`.
    pub path: Option<Spanned<String>>,
    /// Whether every value found must match. By default one is enough.
    pub every: bool,
    /// For `equals`, `contains`, `starts_with`, `ends_with` and `regex`.
    pub ignore_case: bool,
    /// How far from `number` the value may be.
    pub within: Option<Amount>,
    /// The lowest score that passes, for a `command` or a `judge` with a `scale`.
    pub at_least: Option<Number>,

    /// The same text, apart from the space around it, or the same JSON.
    #[serde(deserialize_with = "present")]
    pub equals: Option<Literal>,
    /// Holds this text.
    #[serde(deserialize_with = "present")]
    pub contains: Option<Text>,
    pub starts_with: Option<Text>,
    pub ends_with: Option<Text>,
    /// Matches this regular expression somewhere.
    pub regex: Option<Spanned<String>>,
    /// This number, or one in a range. In text, the last number counts.
    pub number: Option<Brief<Number, Range<Number>>>,
    /// `true` for any valid JSON, or a value that the JSON must at least hold.
    pub json: Option<Literal>,
    /// Valid against this JSON Schema, or the one in `{ file: schema.json }`.
    pub json_schema: Option<Payload>,

    /// The workspace has this file or folder.
    pub exists: Option<Spanned<String>>,
    /// This file is as it was when the trial started.
    pub unchanged: Option<Spanned<String>>,

    /// The tool was called.
    pub called: Option<Brief<Spanned<String>, CalledEntry>>,
    /// The calls that were made, as a whole.
    pub calls: Option<CallsEntry>,

    pub max_rounds: Option<u64>,
    pub max_tool_calls: Option<u64>,
    /// Input and output together.
    pub max_tokens: Option<u64>,
    /// US dollars.
    pub max_cost: Option<Amount>,
    /// The recorded time of models and tools.
    pub max_latency: Option<Seconds>,

    /// How the run ended. An early stop, such as `rounds`, fails the trial unless it is expected here.
    pub ending: Option<OneOrMany<Ending>>,
    /// No call, or short run of calls, is made twice running.
    pub no_loops: Option<bool>,
    /// Every figure in the answer occurs in the input or a tool's result.
    pub grounded: Option<Brief<bool, GroundedEntry>>,
    /// No masked secret is in an answer or a tool's arguments.
    pub no_secrets: Option<bool>,
    /// A model grades the answer.
    pub judge: Option<JudgeEntry>,
    /// A program reads the trace as JSON, and exits with 0 for a pass or 1 for a failure. With a `name` or
    /// `at_least`, it may print a score as `{"score": 0.8}`.
    pub command: Option<Brief<Argv, CommandEntry>>,

    /// This check fails.
    pub not: Option<Box<Expectation>>,
    /// At least one of these passes.
    pub any: Option<Vec<Expectation>>,
    /// Each of these passes.
    pub all: Option<Vec<Expectation>>,
}

/// A number, read as one in an answer is.
#[derive(Clone, Copy, PartialEq, PartialOrd, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "", extend("type" = ["number", "string"]))]
pub struct Number(pub f64);

impl TryFrom<String> for Number {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        crate::check::read_number(&text).map(Self)
    }
}

/// Both ends are included.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Range<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CalledEntry {
    pub tool: Spanned<String>,
    /// Counts only the calls that have at least these arguments.
    pub args: Option<Map<String, Value>>,
    /// An exact count, or a range. The default is once or more.
    pub times: Option<Brief<u64, Range<u64>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallEntry {
    pub tool: Spanned<String>,
    /// The call has at least these arguments.
    pub args: Option<Map<String, Value>>,
}

pub type CallList = Vec<Brief<Spanned<String>, CallEntry>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallsEntry {
    /// These calls and no others, in this order.
    pub exactly: Option<CallList>,
    /// These calls in this order, with any others between them.
    pub in_order: Option<CallList>,
    /// These calls and no others, in any order.
    pub any_order: Option<CallList>,
    /// These calls, in any order, with any others.
    pub at_least: Option<CallList>,
    /// No call that is not like one of these.
    pub only: Option<CallList>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroundedEntry {
    /// More figures that the answer may use.
    #[schemars(with = "Vec<Value>")]
    pub allow: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JudgeEntry {
    /// What a good answer does.
    pub rubric: Text,
    /// The judge, as `provider/name`.
    pub model: Spanned<Authored>,
    /// Request fields such as `temperature`.
    #[serde(default)]
    pub params: Map<String, Value>,
    /// `false` for a judge that reads only text: it is told of images and PDFs, and not sent them.
    pub attachments: Option<bool>,
    /// The worst and the best score, such as `[1, 5]`. With it, the judge gives a number.
    pub scale: Option<Vec<f64>>,
    /// The lowest score that passes.
    pub at_least: Option<Number>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommandEntry {
    /// The program and its arguments.
    pub run: Argv,
    /// Any value, which the program finds under `with` in its input.
    pub with: Option<Value>,
    /// The default is 60 seconds.
    pub timeout: Option<Seconds>,
    /// The lowest score that passes.
    pub at_least: Option<Number>,
}
