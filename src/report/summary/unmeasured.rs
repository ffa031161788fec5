//! Trials that are stale, missing or in error: one block for each cause, however many cases it touches.

use std::collections::BTreeMap;

use super::{Block, grouped};
use crate::chat::Usd;
use crate::matching::{Difference, Line, Subject, Suggestion, VolatileHint};
use crate::report::phrases::{self, name, plural, some_of};
use crate::report::settling;
use crate::report::text::{self, BAD, DIM, WARN, diff_lines, one_line};
use crate::score::{CaseResult, Problem, RunScore, Status, SuiteScore, Trial, VariantResult, Verdict};
use crate::trace::Tally;

const CAUSES: usize = 8;
const DOUBTS: usize = 12;

#[derive(Clone, Copy)]
struct Affected<'a> {
    suite: &'a SuiteScore,
    variant: &'a VariantResult,
    case: &'a CaseResult,
    /// The case's index among the selected ones.
    at: usize,
    trial: &'a Trial,
}

pub fn add(run: &RunScore, blocks: &mut Vec<Block>) {
    for suite in &run.suites {
        let mut own = stale(suite);
        own.extend(missing(suite));
        let needs_recording = |hit: Affected<'_>| !is_only_volatile(hit.trial);
        let must_record = hits(suite, Status::Stale).chain(hits(suite, Status::Missing)).any(needs_recording);
        if let Some(last) = own.last_mut().filter(|_| must_record) {
            let is_comparison = !run.gate && suite.scores.len() > 1;
            let command = match is_comparison {
                true => phrases::command("compare", run, suite),
                false => phrases::rerun_command(run, suite),
            };
            // Without the flag, the recorded result would answer again.
            let mut notes = hits(suite, Status::Stale).flat_map(|hit| &hit.trial.notes);
            let live = if notes.any(|note| note.kind == "live-tool") { " --live-tools" } else { "" };
            let command = match run.runner {
                Some(_) => phrases::command("record", run, suite),
                None => format!("{command} --record{live}"),
            };
            last.lines.push(format!("To record them{}: {command}", estimate(suite)));
        }
        let is_recorded = own.is_empty();
        blocks.append(&mut own);
        blocks.extend(doubts(suite).map(|mut block| {
            block.lines.extend(is_recorded.then(|| settling::remedy(run, suite)));
            block
        }));
    }
    let errors = run.suites.iter().flat_map(|suite| hits(suite, Status::Error));
    let causes = grouped(errors.map(|hit| (phrases::error(hit.trial), hit)));
    let mut errors = capped("ERROR", causes, |(message, hits)| error(message, &hits));
    if let Some(last) = errors.last_mut() {
        let recording = if run.runner.is_some() { "recording" } else { "--record" };
        last.lines
            .push(format!("Finished calls are kept, and {recording} retries the ones that did not finish."));
    }
    blocks.append(&mut errors);
}

/// What `--record` would buy more samples to settle.
fn doubts(suite: &SuiteScore) -> impl Iterator<Item = Block> {
    suite.variants().filter_map(|(variant, score)| {
        let cases = variant.cases.iter().zip(&score.cases).filter(|(_, score)| score.is_in_doubt());
        let cases = cases.map(|(case, score)| {
            format!("{}: {}", name(&case.name), phrases::standing(case, score).unwrap_or_default())
        });
        let lines: Vec<_> = settling::doubts(score).into_iter().chain(cases).collect();
        let what = if score.verdict == Verdict::Fail {
            "more may have regressed"
        } else {
            "the verdict needs more samples"
        };
        let heading = format!("{}: {what}", phrases::subject(suite, variant));
        (!lines.is_empty()).then(|| Block::new("DOUBT", WARN, heading).list(lines, DOUBTS, |line| line))
    })
}

fn hits(suite: &SuiteScore, status: Status) -> impl Iterator<Item = Affected<'_>> {
    suite.result.variants.iter().flat_map(move |variant| {
        variant.cases.iter().enumerate().flat_map(move |(at, case)| {
            let trials = case.samples().filter(move |trial| trial.status == status);
            trials.map(move |trial| Affected { suite, variant, case, at, trial })
        })
    })
}

/// A block for each of the widest causes, and one that counts the rest.
fn capped<'a, K>(
    label: &'static str,
    mut causes: Vec<(K, Vec<Affected<'a>>)>,
    block: impl Fn((K, Vec<Affected<'a>>)) -> Block,
) -> Vec<Block> {
    causes.sort_by_key(|(_, hits)| std::cmp::Reverse(hits.len()));
    let rest = causes.split_off(CAUSES.min(causes.len()));
    let mut blocks: Vec<_> = causes.into_iter().map(block).collect();
    if !rest.is_empty() {
        let trials = plural(rest.iter().map(|(_, hits)| hits.len()).sum(), "more trial");
        let heading = format!("{trials}, for {}; --json lists them all", plural(rest.len(), "other cause"));
        blocks.push(Block::new(label, WARN, heading));
    }
    blocks
}

/// A block that starts "parcel: 9 of 10 cases", and names them unless they are most of the suite.
fn about(label: &'static str, hits: &[Affected<'_>], rest: &str, mut lines: Vec<String>) -> Block {
    let Affected { suite, variant, .. } = hits[0];
    let one_variant = hits.iter().all(|hit| std::ptr::eq(hit.variant, variant));
    let subject = if one_variant { phrases::subject(suite, variant) } else { name(&suite.result.name) };
    let cases: BTreeMap<_, _> = hits.iter().map(|hit| (hit.at, &hit.case.name)).collect();
    let of = variant.cases.iter().filter(|case| !case.trials.is_empty()).count();
    if cases.len() * 2 <= of {
        lines.push(format!("{DIM}In {}{DIM:#}", some_of(cases.values())));
    }
    let heading = format!("{subject}: {} of {}{rest}", text::count(cases.len() as u64), plural(of, "case"));
    Block { lines, ..Block::new(label, WARN, heading) }
}

fn staleness(trial: &Trial) -> Option<(usize, &Difference, Tally)> {
    match trial.problem.as_ref()? {
        Problem::Stale { round, difference, remaining } => Some((*round, difference, *remaining)),
        _ => None,
    }
}

fn hint(trial: &Trial) -> Option<&VolatileHint> {
    staleness(trial)?.1.volatile_hint.as_ref()
}

fn is_only_volatile(trial: &Trial) -> bool {
    hint(trial).is_some_and(|hint| hint.is_enough)
}

/// Differences that `volatile` would cover are one cause, whatever the times or ids in them.
fn cause(trial: &Trial) -> Option<(&Subject, Option<&[Line]>)> {
    let (_, difference, _) = staleness(trial)?;
    Some((&difference.subject, (!is_only_volatile(trial)).then_some(&difference.lines)))
}

fn stale(suite: &SuiteScore) -> Vec<Block> {
    let mut blocks = stale_by_cause(suite);
    blocks.last_mut().into_iter().for_each(|last| last.lines.extend(volatile_advice(suite)));
    blocks
}

/// The entries that all of the suite's trials found, as lines to paste. None is cut or left out.
fn volatile_advice(suite: &SuiteScore) -> Vec<String> {
    let hints = || hits(suite, Status::Stale).map(|hit| hint(hit.trial));
    let suggestions = Suggestion::merge(hints().flatten().flat_map(|hint| hint.suggestions.iter().cloned()));
    let mut subjects: Vec<_> = grouped(suggestions.iter().map(|one| (one.subject(), ())))
        .into_iter()
        .map(|(subject, _)| subject)
        .collect();
    let Some(last) = subjects.pop() else { return Vec::new() };
    let what =
        if subjects.is_empty() { last.to_owned() } else { format!("{} and {last}", subjects.join(", ")) };
    let advice = match hints().all(|hint| hint.is_some_and(|hint| hint.is_enough)) {
        true => {
            format!("The calls differ only by {what}. To ignore such differences, add this to the suite:")
        }
        false => format!(
            "Some calls differ only by {what}. To ignore such differences, add this to the suite before you record:"
        ),
    };
    let entries = suggestions.iter().filter_map(|one| {
        let remark =
            if one.is_wide() { "  # matches other text of this shape too; narrow it if you can" } else { "" };
        Some(format!("  {},{remark}", text::safe(&one.entry()?.to_string())))
    });
    [advice, "volatile: [".into()].into_iter().chain(entries).chain(["]".into()]).collect()
}

fn stale_by_cause(suite: &SuiteScore) -> Vec<Block> {
    let causes = grouped(hits(suite, Status::Stale).filter_map(|hit| Some((cause(hit.trial)?, hit))));
    capped("STALE", causes, |((subject, _), hits)| {
        let diff = staleness(hits[0].trial).map_or(&[][..], |(_, difference, _)| &difference.lines);
        let round =
            hits.iter().filter_map(|hit| staleness(hit.trial)).map(|(round, ..)| round).min().unwrap_or(1);
        let file = hits[0].variant.prompt_file.as_ref().filter(|_| *subject == Subject::SystemPrompt);
        let file = file.map(|file| format!(" ({})", name(file))).unwrap_or_default();
        let mut lines = diff_lines(diff);
        if !is_only_volatile(hits[0].trial) {
            lines.extend(refused_hosts(&hits));
        }
        let what = one_line(&subject.to_string(), 200);
        about("STALE", &hits, &format!(", from round {round}: {what} changed{file}"), lines)
    })
}

fn refused_hosts(hits: &[Affected<'_>]) -> Vec<String> {
    let notes = hits.iter().flat_map(|hit| &hit.trial.notes).filter(|note| note.kind == "refused-host");
    let texts = grouped(notes.map(|note| (&note.text, ())));
    Block::new("", WARN, String::new()).list(texts, CAUSES, |(text, _)| one_line(text, 300)).lines
}

fn missing(suite: &SuiteScore) -> Vec<Block> {
    let with_reason = hits(suite, Status::Missing).map(|hit| match &hit.trial.problem {
        Some(Problem::Missing(why)) => (why.as_deref(), hit),
        _ => (None, hit),
    });
    capped("MISSING", grouped(with_reason), |(why, hits)| {
        let several = hits.iter().any(|hit| hit.case.trials.len() > 1);
        let trials = if several { format!(" ({})", plural(hits.len(), "trial")) } else { String::new() };
        about(
            "MISSING",
            &hits,
            &format!("{trials}: {}", one_line(why.unwrap_or("not recorded"), 300)),
            Vec::new(),
        )
    })
}

/// What the stale trials' old recordings took from where they stop answering, and for each missing
/// trial what a measured one of its variant takes. Empty when there is nothing to go by.
fn estimate(suite: &SuiteScore) -> String {
    let stale = hits(suite, Status::Stale).filter(|hit| !is_only_volatile(hit.trial));
    let remaining = stale.filter_map(|hit| staleness(hit.trial));
    let mut total = remaining.fold(Tally::default(), |sum, (.., remaining)| sum + remaining);
    for variant in &suite.result.variants {
        let missing = variant
            .cases
            .iter()
            .flat_map(CaseResult::samples)
            .filter(|trial| trial.status == Status::Missing);
        let measured = variant.trials().filter(|trial| trial.status.is_measured());
        let share = match (missing.count(), measured.clone().count()) {
            (0, _) => continue,
            (_, 0) => return String::new(),
            (missing, measured) => missing as f64 / measured as f64,
        };
        let known = measured
            .fold(Tally::default(), |sum, trial| sum + trial.figures.spent() + trial.figures.overhead);
        let calls = (known.calls as f64 * share).ceil() as u64;
        total = total
            + Tally { calls, usage: None, cost: known.cost.map(|cost| (cost.dollars() * share).into()) };
    }
    let cost = text::listed_cost(total.cost);
    if total.calls == 0 {
        String::new()
    } else {
        format!(" (about {}, {cost}{})", text::plural(total.calls, "call"), settling_estimate(suite))
    }
}

/// The ceiling, at what a whole trial of the suite last cost.
fn settling_estimate(suite: &SuiteScore) -> String {
    let samples = settling::room(suite);
    if samples == 0 {
        return String::new();
    }
    let trials = suite
        .result
        .variants
        .iter()
        .flat_map(VariantResult::trials)
        .filter(|trial| trial.status != Status::Missing);
    let whole = trials.clone().map(|trial| {
        trial.figures.spent()
            + trial.figures.overhead
            + staleness(trial).map_or_else(Tally::default, |(.., rest)| rest)
    });
    let cost = whole.fold(Tally::default(), |sum, trial| sum + trial).cost;
    let cost = cost.map(|cost| {
        format!(", {}", Usd::from(cost.dollars() * samples as f64 / trials.count().max(1) as f64))
    });
    format!(
        "; rechecking unclear results adds at most {}{}",
        plural(samples, "sample"),
        cost.unwrap_or_default()
    )
}

fn error(message: &str, hits: &[Affected<'_>]) -> Block {
    let mut suites: Vec<_> = hits.iter().map(|hit| &hit.suite.result.name).collect();
    suites.dedup();
    let first = hits[0].trial;
    let quoted = |line: &str| format!("{DIM}│{DIM:#} {}", one_line(line, 600));
    let mut lines = phrases::first_of(message.lines().map(quoted), 10, "line");
    if let Some(place) =
        first.findings.iter().find(|finding| finding.is_error).and_then(|found| found.place.as_ref())
    {
        lines.push(format!(
            "{DIM}{}:{} │{DIM:#} {}",
            name(&place.file),
            place.line,
            one_line(&place.text, 100)
        ));
    }
    lines.extend(
        super::failures::stderr(first).filter(|line| !message.contains(line)).map(|line| quoted(&line)),
    );
    let block = match suites[..] {
        [_] => about("ERROR", hits, "", lines),
        _ => {
            let heading = format!("{}: {}", some_of(suites), plural(hits.len(), "trial"));
            Block { lines, ..Block::new("ERROR", BAD, heading) }
        }
    };
    Block { style: BAD, ..block }
}
