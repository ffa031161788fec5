//! A row for each trial and for each tag, safe to open in a spreadsheet.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;

use super::phrases;
use super::text::safe;
use crate::chat::Usage;
use crate::score::{RunScore, Status, Trial};
use crate::trace::Ending;

/// Excel holds 32,767 characters in a cell, and spills the rest into rows of its own.
const CELL_BYTES: usize = 32_000;

/// The fields of a [`Row`].
const HEADINGS: &str = "suite variant case standing trial status ending rounds tool_calls input_tokens \
    cache_read_tokens cache_write_tokens output_tokens reasoning_tokens cost_usd latency_ms trace output reason";

/// An empty cell is an unknown value.
#[derive(Clone, Default, Serialize)]
struct Row<'a> {
    suite: Cow<'a, str>,
    variant: Cow<'a, str>,
    case: Cow<'a, str>,
    standing: &'static str,
    trial: Option<u32>,
    status: Option<Status>,
    ending: Option<Ending>,
    rounds: Option<u64>,
    tool_calls: Option<u64>,
    input_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    output_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
    /// As text, which keeps a small amount out of exponent form.
    cost_usd: Option<String>,
    latency_ms: Option<u64>,
    trace: Option<&'a str>,
    output: Cow<'a, str>,
    reason: Cow<'a, str>,
}

pub fn write(run: &RunScore, out: &mut impl Write) -> io::Result<()> {
    // Without a byte order mark Excel reads the file in the system's code page.
    out.write_all("\u{feff}".as_bytes())?;
    let mut table =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).has_headers(false).from_writer(out);
    let variants = || run.suites.iter().flat_map(|suite| &suite.scores);
    let has_tags = variants().any(|score| !score.tags.is_empty());
    let scores: BTreeSet<&str> =
        variants().flat_map(|score| &score.graded).map(|score| &*score.name).collect();
    let headings = HEADINGS.split(' ').chain(["tags", "pass_rate"].into_iter().filter(|_| has_tags));
    let of_scores = scores.iter().map(|name| format!("score:{}", safe(name)));
    table.write_record(headings.map(String::from).chain(of_scores))?;
    // The cells after a row's own, which a run has only if it has tags or scores.
    let more = |tags: &str, pass_rate: Option<f64>, trial: Option<&Trial>| -> Vec<String> {
        let number = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
        let of_tags = [cell(tags).into_owned(), number(pass_rate)].into_iter().filter(|_| has_tags);
        of_tags.chain(scores.iter().map(|name| number(trial.and_then(|trial| trial.score(name))))).collect()
    };
    for suite in &run.suites {
        for (variant, score) in suite.variants() {
            let of_variant =
                Row { suite: cell(&suite.result.name), variant: cell(&variant.name), ..Row::default() };
            for (case, score) in variant.cases.iter().zip(&score.cases) {
                let of_case =
                    Row { case: cell(&case.name), standing: score.standing.name(), ..of_variant.clone() };
                let tags = case.tags.join(", ");
                for trial in &case.trials {
                    table.serialize((row(of_case.clone(), trial), more(&tags, None, Some(trial))))?;
                }
                if let Some(why) = &case.skip {
                    table.serialize((Row { reason: cell(why), ..of_case }, more(&tags, None, None)))?;
                }
            }
            // Their other figures stay empty, so that the sum of a column is that of the trials.
            for tag in &score.tags {
                let pass_rate = tag.metrics.as_ref().map(|metrics| metrics.pass_rate);
                table.serialize((
                    Row { standing: "tag", ..of_variant.clone() },
                    more(&tag.tag, pass_rate, None),
                ))?;
            }
        }
    }
    table.flush()
}

fn row<'a>(of_case: Row<'a>, trial: &'a Trial) -> Row<'a> {
    let figures = trial.status.is_measured().then_some(&trial.figures);
    let tokens = |count: fn(Usage) -> u64| figures?.spent().usage.map(count);
    let findings = || trial.findings.iter().map(phrases::finding).collect::<Vec<_>>().join("\n");
    Row {
        trial: Some(trial.number),
        status: Some(trial.status),
        ending: trial.ending,
        rounds: figures.map(|figures| figures.rounds.calls),
        tool_calls: figures.map(|figures| figures.tool_calls),
        input_tokens: tokens(|usage| usage.input),
        cache_read_tokens: tokens(|usage| usage.cache_read),
        cache_write_tokens: tokens(|usage| usage.cache_write),
        output_tokens: tokens(|usage| usage.output),
        reasoning_tokens: tokens(|usage| usage.reasoning),
        cost_usd: figures.and_then(|figures| figures.spent().cost).map(|cost| cost.dollars().to_string()),
        latency_ms: figures.and_then(|figures| figures.latency_ms),
        trace: trial.trace.as_deref(),
        output: cell(&trial.output),
        reason: cell(&phrases::problem(trial).unwrap_or_else(findings)).into_owned().into(),
        ..of_case
    }
}

/// Text that a spreadsheet will not take for a formula.
fn cell(text: &str) -> Cow<'_, str> {
    let mut shown = safe(text);
    if shown.len() > CELL_BYTES {
        shown = format!("{}…", &shown[..shown.floor_char_boundary(CELL_BYTES)]).into();
    }
    let is_formula = shown.starts_with('\t')
        || shown.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{shown}").into() } else { shown }
}
