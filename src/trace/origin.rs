//! Where a trace came from.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::chat::{Digest, Json, is_default};

/// Names a trace, and says where it came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// Twelve hex digits.
    pub id: String,
    pub source: Source,
    /// Milliseconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// The key of a recording that belongs to no case, such as a sample of a fork.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<Key>,
    /// The application's own id for the chat that this trace is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// What its source says about the whole trace, such as a user, a release or a reward.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Json>,
    /// Damage took its steps. It is kept as a marker, so that no older recording answers in its place.
    #[serde(skip_serializing_if = "is_default")]
    pub is_lost: bool,
}

impl Header {
    /// What this recording is found by. A trace without a key answers for nothing.
    pub fn key(&self) -> Option<Key> {
        self.sample.as_ref().map(Sample::key).or(self.probe)
    }

    /// Names the trace while it is being made, when it may have no id yet.
    pub fn label(&self) -> String {
        match (&self.sample, self.probe.zip(self.parent.as_ref())) {
            (Some(Sample { suite, case, variant, trial, .. }), _) => {
                let variant = if variant.is_empty() { String::new() } else { format!(" [{variant}]") };
                let kind = match self.source {
                    Source::Accepted => "accepted sample",
                    Source::Blame => "probe",
                    _ => "trial",
                };
                format!("{suite}/{case}{variant} {kind} {trial}")
            }
            (_, Some((key, parent))) => format!("fork of {} sample {}", parent.id, key.trial),
            _ => self.conversation.clone().unwrap_or_else(|| self.source.name().to_owned()),
        }
    }
}

/// What recordings are found by: a trial of a case, a library caller's name, or a sample of a fork.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    /// Stands for what is being sampled.
    pub series: Digest,
    /// From 1.
    pub trial: u32,
    /// Only a series' newest generation answers.
    pub generation: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    #[default]
    Suite,
    /// The judge calls of one trial.
    Judge,
    /// A new sample of a case's accepted agent.
    Accepted,
    /// A test in a test runner, or a fixture that several share.
    Test,
    /// No run of an agent: it only keeps the verdicts that checks reached on masked values.
    Verdicts,
    /// The calls that a suite's worker made as it started.
    Start,
    /// A sample with some edits undone, or the cause that such samples showed.
    Blame,
    Library,
    Proxy,
    Fork,
    /// Read from another tool's file, in the named format.
    Import(String),
}

impl Source {
    /// One word, or for an import the format's name.
    pub fn name(&self) -> &str {
        match self {
            Self::Suite => "suite",
            Self::Judge => "judge",
            Self::Accepted => "accepted",
            Self::Test => "test",
            Self::Verdicts => "verdicts",
            Self::Start => "start",
            Self::Blame => "blame",
            Self::Library => "library",
            Self::Proxy => "proxy",
            Self::Fork => "fork",
            Self::Import(format) => format,
        }
    }

    pub fn named(name: String) -> Self {
        let own = [
            Self::Suite,
            Self::Judge,
            Self::Accepted,
            Self::Blame,
            Self::Test,
            Self::Start,
            Self::Verdicts,
            Self::Library,
            Self::Proxy,
            Self::Fork,
        ];
        own.into_iter().find(|source| source.name() == name).unwrap_or(Self::Import(name))
    }
}

/// Which trial a recording belongs to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// Stands for the variant, the case's content and its place among duplicates.
    pub series: Digest,
    /// From 1.
    pub trial: u32,
    /// Only a series' newest generation answers.
    pub generation: i64,
    /// Stands for the case's own tools and environment, which tell duplicates apart.
    pub setup: Digest,
    /// Stands for the command and variables of the agent, if that is a program.
    #[serde(skip_serializing_if = "crate::chat::is_default")]
    pub program: Digest,
    /// The series that its faults are drawn from, if its first rounds were recorded under another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<Digest>,
    /// The names are labels as they were when it was recorded.
    pub suite: String,
    pub variant: String,
    pub case: String,
}

impl Sample {
    pub fn key(&self) -> Key {
        Key { series: self.series, trial: self.trial, generation: self.generation }
    }
}

/// The round that a fork asked again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub id: String,
    pub round: usize,
}

/// What an imported trace lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// The requests were rebuilt from messages, so their parameters and exact form are unknown.
    WireForm,
    SystemPrompt,
    ToolSchemas,
    Usage,
    /// The program offered no tool and wrapped none, so whatever it ran went unseen.
    ToolCalls,
    /// The program's workspace could not be read.
    Files,
    /// Content capture was off.
    Content,
    /// Some round's input is missing, or holds something that was not understood.
    Inputs,
    /// The same for a reply, which may so hide an answer or a tool call.
    Replies,
    /// A tool ran, and no reply shows the call.
    Unasked,
    /// The source's own total disagrees with the rounds.
    Totals,
    /// It begins in the middle of a turn, after tool calls that it does not hold.
    Start,
}

pub fn new_trace_id() -> String {
    Digest(fastrand::u128(..)).short()
}

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
