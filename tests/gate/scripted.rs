//! Builds results without running an agent.

use std::sync::Arc;

use evalharness::chat::{Digest, Digester, Model, Protocol, Rates, Usage};
use evalharness::check::{CheckResult, CheckStatus, Finding, Place};
use evalharness::matching::{Difference, Line, Subject};
use evalharness::report::{self, Format};
use evalharness::score::{
    self, AcceptedAgent, Baseline, CaseResult, CheckId, Problem, RunScore, Spending, Status, SuiteResult,
    Trial, VariantResult, Want, Wanted,
};
use evalharness::trace::{Ending, Figures, ModelUse, Tally};

pub const RATES: Rates =
    Rates { input: 0.1, output: 0.4, cache_read: None, cache_write: None, search: None, file_search: None };

pub fn figures(model: &str, rounds: u64, tokens: Option<u64>, rates: Option<Rates>) -> Figures {
    let usage =
        tokens.map(|tokens| Usage { input: tokens - tokens / 10, output: tokens / 10, ..Usage::default() });
    let tally =
        Tally { calls: rounds, usage, cost: rates.zip(usage).map(|(rates, usage)| rates.cost(usage)) };
    let model = Model::new("local", model, Protocol::OpenaiChat);
    let models = vec![ModelUse { model, tally, rates, version: Some("v1".into()), ..ModelUse::default() }];
    Figures { rounds: tally, tool_calls: 1, latency_ms: Some(400 * rounds), models, ..Figures::default() }
}

const CHECKS: [&str; 2] = ["contains", "no_secrets"];

/// The results of a trial that fails these checks.
pub fn results(failed: &[&str]) -> Vec<CheckResult> {
    let status = |name| if failed.contains(&name) { CheckStatus::Fail } else { CheckStatus::Pass };
    CHECKS
        .map(|name| CheckResult { name: name.into(), status: status(name), score: None, unscored: false })
        .into()
}

fn place(line: u32, text: &str) -> Place {
    Place { file: "suites/parcel.yaml".into(), line, text: text.into() }
}

fn prompt_edit() -> Problem {
    let line = |added, word: &str| Line {
        number: 3,
        added,
        spans: vec![
            (false, "Look the order up ".into()),
            (true, word.into()),
            (false, " you change it.".into()),
        ],
    };
    let lines = vec![line(false, "before"), line(true, "after")];
    let difference = Arc::new(Difference { subject: Subject::SystemPrompt, lines, volatile_hint: None });
    Problem::Stale { round: 1, difference, remaining: figures("small", 3, Some(1000), Some(RATES)).rounds }
}

/// A trial for each of `outcomes`: `+` passes, `-` fails, `s` is stale, `m` missing and `e` in error.
/// Trials of equal `recording` and number are the same sample.
pub fn trials(recording: &str, outcomes: &str) -> Vec<Trial> {
    let trial = |(outcome, number): (char, u32)| {
        let (status, problem) = match outcome {
            '+' => (Status::Pass, None),
            '-' => (Status::Fail, None),
            's' => (Status::Stale, Some(prompt_edit())),
            'm' => (Status::Missing, Some(Problem::Missing(None))),
            _ => {
                (Status::Error, Some(Problem::Error("local refused the key in LOCAL_KEY (HTTP 401)".into())))
            }
        };
        let sample = Digester::default().text(recording).number(number.into()).finish();
        let finding = || Finding {
            check: "contains".into(),
            place: Some(place(31, "- contains: transit")),
            expected: "the answer contains \"transit\"".into(),
            actual: "抱歉，我查不到这个订单。".into(),
            is_error: false,
        };
        let measured = status.is_measured();
        Trial {
            awaits_rerecord: false,
            number,
            status,
            ending: measured.then_some(Ending::Answered),
            trace: measured.then(|| sample.short()),
            output: if measured { "It is in transit.".into() } else { String::new() },
            figures: if measured { figures("small", 3, Some(1000), Some(RATES)) } else { Figures::default() },
            tools: if status == Status::Pass { vec!["query_express".into()] } else { Vec::new() },
            sample,
            checks: match status {
                Status::Pass => results(&[]),
                Status::Fail => results(&["contains"]),
                _ => Vec::new(),
            },
            findings: (status == Status::Fail).then(finding).into_iter().collect(),
            problem,
            notes: Vec::new(),
            stderr: String::new(),
        }
    };
    outcomes.chars().zip(1..).map(trial).collect()
}

/// Cases of equal `name` and `generation` have the same samples. No outcomes make it skipped.
pub fn case(name: &str, generation: u32, outcomes: &str) -> CaseResult {
    CaseResult {
        name: name.into(),
        position: 0,
        place: place(28, "- name: …"),
        critical: false,
        skip: outcomes.is_empty().then(|| "the carrier's sandbox is down".into()),
        checks: CHECKS.map(|name| CheckId { name: name.into(), digest: Digest::of(name) }).into(),
        trials: trials(&format!("{name} {generation}"), outcomes),
        ..CaseResult::default()
    }
}

/// Cases `c0`, `c1`, … with the outcomes between the spaces of `outcomes`.
pub fn cases(generation: u32, outcomes: &str) -> Vec<CaseResult> {
    let numbered = outcomes.split_whitespace().enumerate();
    numbered.map(|(at, outcomes)| case(&format!("c{at}"), generation, outcomes)).collect()
}

pub fn variant(name: &str, mut cases: Vec<CaseResult>) -> VariantResult {
    cases.iter_mut().enumerate().for_each(|(at, case)| case.position = at);
    let prompt_file = Some("prompts/parcel.md".into());
    VariantResult { name: name.into(), prompt_file, config: Default::default(), cases }
}

/// Under `confirm: 0`, so that its trials are all that counts.
pub fn suite(cases: Vec<CaseResult>) -> SuiteResult {
    SuiteResult {
        name: "parcel".into(),
        path: "suites/parcel.yaml".into(),
        confirm: Some(0),
        variants: vec![variant("local/small", cases)],
        ..SuiteResult::default()
    }
}

/// With the default settings.
pub fn settling(cases: Vec<CaseResult>) -> SuiteResult {
    SuiteResult { confirm: None, ..suite(cases) }
}

/// Takes samples as a recording run does. `draw` gives one of the case at a position: of the accepted
/// agent if its second argument is true.
pub fn settle(
    result: &mut SuiteResult,
    baseline: &Baseline,
    can_rerun: bool,
    mut draw: impl FnMut(usize, bool) -> Trial,
) {
    while let batch @ [_, ..] = &score::wanted(result, baseline)[..] {
        for &Wanted { variant, case, want } in batch {
            let case = &mut result.variants[variant].cases[case];
            match want {
                Want::Proof if can_rerun => case.accepted_agent = AcceptedAgent::Runs,
                Want::Proof => case.accepted_agent = AcceptedAgent::CannotRun("its code changed".into()),
                Want::Confirmation(number) => {
                    case.confirmations.push(Trial { number, ..draw(case.position, false) })
                }
                Want::Rerun(number) => case.reruns.push(Trial { number, ..draw(case.position, true) }),
            }
        }
    }
}

pub fn with_figures(mut suite: SuiteResult, figures: &Figures) -> SuiteResult {
    let trials =
        suite.variants.iter_mut().flat_map(|variant| &mut variant.cases).flat_map(|case| &mut case.trials);
    trials.filter(|trial| trial.status.is_measured()).for_each(|trial| trial.figures = figures.clone());
    suite
}

/// Goes through the text, as a real baseline does.
pub fn accept(previous: Option<&Baseline>, result: &SuiteResult) -> Baseline {
    Baseline::parse(&Baseline::accept(previous, result).unwrap().to_string(), "parcel.snap").unwrap()
}

pub fn score(baseline: Option<&Baseline>, result: SuiteResult) -> RunScore {
    RunScore::new(vec![(result, baseline.cloned())], Spending::default(), true)
}

pub fn gate(before: &SuiteResult, after: SuiteResult) -> RunScore {
    score(Some(&accept(None, before)), after)
}

pub fn styled(format: Format, run: &RunScore) -> String {
    let mut bytes = Vec::new();
    report::write(format, run, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn plain(format: Format, run: &RunScore) -> String {
    anstream::adapter::strip_str(&styled(format, run)).to_string()
}

pub fn json(run: &RunScore) -> serde_json::Value {
    serde_json::from_str(&styled(Format::Json, run)).unwrap()
}
