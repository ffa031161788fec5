//! What fails the gate: in full for the first cases, by name for the rest.

use super::Block;
use crate::report::graded;
use crate::report::phrases::{self, name, plural};
use crate::report::text::{ACCENT, BAD, DIM, WARN, one_line};
use crate::report::weakening;
use crate::score::{
    CaseResult, CaseScore, LostSuite, Regression, RunScore, SuiteScore, Trial, VariantResult, VariantScore,
    Verdict,
};

const CASES_IN_FULL: usize = 10;
const CASES_BY_NAME: usize = 40;
const SMALLEST_GROUP: usize = 3;
const CASES_ALIKE: usize = 20;
const FINDINGS: usize = 4;
const STDERR_LINES: usize = 8;
const WIDTH: usize = 240;

pub fn add(run: &RunScore, suite: &SuiteScore, blocks: &mut Vec<Block>) {
    for (variant, score) in suite.variants() {
        let subject = phrases::subject(suite, variant);
        let since = score.baseline.as_ref();
        // When the suite fell as a whole, the cases that carried the fall are the ones to read.
        let mut failing: Vec<_> =
            variant.cases.iter().zip(&score.cases).filter(|(_, own)| score.is_failing(own)).collect();
        // A test runner shows its own failures.
        failing.retain(|_| run.runner.is_none());
        failing.sort_by_key(|(_, score)| score.regression().is_none());
        let mut groups = alike(failing).into_iter();
        for group in groups.by_ref().take(CASES_IN_FULL) {
            blocks.push(with_others(in_full(suite, variant, group[0].0, group[0].1), &group[1..]));
        }
        let rest: Vec<_> = groups.flatten().collect();
        if !rest.is_empty() {
            let heading = format!("{subject}: {}", plural(rest.len(), "more case"));
            blocks.push(Block::new("FAIL", BAD, heading).list(rest, CASES_BY_NAME, |(case, score)| {
                format!("{}: {}", name(&case.name), phrases::standing(case, score).unwrap_or_default())
            }));
        }
        for (_, sentence) in since.into_iter().flat_map(graded::suite_failures) {
            blocks.push(Block::new("FAIL", BAD, format!("{subject}: {sentence}")));
        }
        if let Some(sentence) = phrases::unfinished_rerecord(variant) {
            let mut block = Block::new("OLD", WARN, format!("{subject}: {sentence}"));
            block.lines.push(format!("To finish it: {} --record", phrases::command("run", run, suite)));
            blocks.push(block);
        }
        for sentence in graded::unscored(score) {
            let mut block = Block::new("UNKNOWN", WARN, format!("{subject}: {sentence}"));
            block.lines.push(
                r#"Have it print one each time, as `{"score": 0.8}`, or take the check's `name` away."#
                    .into(),
            );
            blocks.push(block);
        }
        if let Some(sentence) = since.and_then(phrases::lacking) {
            let mut block = Block::new("UNKNOWN", WARN, format!("{subject}: {sentence}"));
            block.lines.push(format!("To gate without it: {}", phrases::command("accept", run, suite)));
            blocks.push(block);
        }
    }
}

type Failing<'a> = (&'a CaseResult, &'a CaseScore);

/// Puts cases together that fail the gate for the same reason, with the same checks, ending and tools.
fn alike(failing: Vec<Failing<'_>>) -> Vec<Vec<Failing<'_>>> {
    let ways = failing.into_iter().map(|(case, score)| {
        let way = case.first_failure().map(|trial| {
            (
                trial.failed_checks().collect::<Vec<_>>(),
                trial.ending.map(|ending| ending.to_string()),
                &trial.tools,
            )
        });
        ((score.regression().map(Regression::name), way), (case, score))
    });
    let mut groups = Vec::new();
    for ((_, way), group) in phrases::grouped(ways) {
        if way.is_some() && group.len() >= SMALLEST_GROUP {
            groups.push(group);
        } else {
            groups.extend(group.into_iter().map(|one| vec![one]));
        }
    }
    groups
}

fn with_others(mut block: Block, others: &[Failing<'_>]) -> Block {
    if !others.is_empty() {
        block.lines.push(format!("{} fail alike:", plural(others.len(), "more case")));
    }
    block.list(others, CASES_ALIKE, |(case, _)| {
        let finding = case.first_failure().and_then(|trial| trial.findings.first());
        format!("{}: {}", name(&case.name), one_line(finding.map_or("", |finding| &finding.actual), 80))
    })
}

pub fn lost_suite(suite: &LostSuite) -> Block {
    let (label, style) = match (&suite.moved_to, suite.critical.is_empty()) {
        (Some(_), _) => ("MOVED", ACCENT),
        (None, true) => ("REMOVED", WARN),
        (None, false) => ("FAIL", BAD),
    };
    Block::new(label, style, weakening::lost_suite(suite))
}

fn in_full(suite: &SuiteScore, variant: &VariantResult, case: &CaseResult, score: &CaseScore) -> Block {
    let renamed = score.renamed_from.as_ref().map(|old| format!(" (was {})", name(old))).unwrap_or_default();
    let why = phrases::standing(case, score).unwrap_or_default();
    let heading = format!("{} › {}{renamed}: {why}", phrases::subject(suite, variant), name(&case.name));
    let mut block = Block::new(if score.regression().is_some() { "FAIL" } else { "LOWER" }, BAD, heading);
    let Some(trial) = case.first_failure() else { return block };
    let field =
        |key: &str, value: &str| format!("  {DIM}{key:<8}{DIM:#}  {}", phrases::verbatim(value, WIDTH));

    // Beside known failures, the new ones come first.
    let mut findings: Vec<_> = trial.findings.iter().collect();
    findings.sort_by_key(|finding| !score.new_failures.contains(&finding.check));
    for finding in findings.into_iter().take(FINDINGS) {
        let place = finding.place.as_ref().unwrap_or(&case.place);
        let source = one_line(&place.text, 100);
        block.lines.push(format!("{DIM}{}:{} │{DIM:#} {source}", one_line(&place.file, WIDTH), place.line));
        block.lines.extend([field("expected", &finding.expected), field("actual", &finding.actual)]);
    }
    if trial.findings.len() > FINDINGS {
        block
            .lines
            .push(format!("{DIM}and {}{DIM:#}", plural(trial.findings.len() - FINDINGS, "more check")));
    }
    block.lines.extend(phrases::other_tools(score, trial).map(|tools| field("tools", &tools)));
    block.lines.extend(stderr(trial).map(|line| field("stderr", &line)));

    if let Some(id) = &trial.trace {
        block.lines.push(match suite.accepted_trace(variant, case, trial) {
            Some(accepted) => {
                format!("To see what changed: {}", phrases::trace_command("diff", &[accepted, id], suite))
            }
            None => format!("To read it: {}", phrases::trace_command("show", &[id], suite)),
        });
    }
    block
}

/// The last lines that a trial's program wrote to stderr.
pub fn stderr(trial: &Trial) -> impl Iterator<Item = String> {
    let lines = trial.stderr.lines().filter(|line| !line.trim().is_empty());
    let earlier = lines.clone().count().saturating_sub(STDERR_LINES);
    let mark = (earlier > 0).then(|| format!("({} in --json)", plural(earlier, "earlier line")));
    mark.into_iter().chain(lines.skip(earlier).map(str::to_owned))
}

/// What to do about failures that are intended, or may be chance.
pub fn ways_out(run: &RunScore, suite: &SuiteScore) -> Option<Block> {
    if suite.scores.iter().all(|score| score.verdict != Verdict::Fail) {
        return None;
    }
    // No baseline makes a test runner pass a failing test.
    if run.runner.is_some() && suite.scores.iter().any(|score| score.counts.fail > 0) {
        return None;
    }
    let cases = || suite.variants().flat_map(|(variant, score)| variant.cases.iter().zip(&score.cases));
    let mut lines = Vec::new();
    let is_flipped = |(case, score): (&CaseResult, &CaseScore)| {
        score.regression() == Some(Regression::Flipped) && case.trials.len() == 1
    };
    if suite.result.confirm == Some(0) && cases().any(is_flipped) {
        lines
            .push("one sample may fail by chance; without `confirm: 0`, such a case is sampled again".into());
    }
    let is_critical = |(_, score): (&CaseResult, &CaseScore)| {
        matches!(score.regression(), Some(Regression::Critical | Regression::SkippedCritical))
    };
    let has_removed =
        suite.scores.iter().flat_map(|score| &score.baseline).any(|since| !since.removed_critical.is_empty());
    if cases().any(|(case, score)| case.critical && !case.trials.is_empty() && score.regression().is_some()) {
        lines.push("a critical case must pass whatever the baseline says".into());
    } else if has_removed || cases().any(is_critical) {
        lines.push(
            "to retire a critical case, first merge a change that only drops its `critical`, and accept that"
                .into(),
        );
    } else if suite.scores.iter().all(|score| score.counts.unmeasured() == 0) {
        let lead = if suite.baseline.is_some() {
            "if this is intended"
        } else {
            "to make these results its baseline"
        };
        lines.push(format!("{lead}: {}", phrases::command("accept", run, suite)));
    }
    let may_be_edit = |(variant, score): (&VariantResult, &VariantScore)| {
        variant.cases.iter().zip(&score.cases).any(|(case, own)| {
            let is_new_sample = own.before.is_some() && own.regression() != Some(Regression::SameSample);
            score.is_failing(own) && is_new_sample && case.first_failure().is_some() && case.causes.is_empty()
        })
    };
    if run.runner.is_none() && suite.variants().any(may_be_edit) {
        lines.push(format!(
            "to find the edit that caused it: {}",
            phrases::gated_command("blame", run, suite)
        ));
    }
    let mut lines = lines.into_iter();
    let mut block = Block::new("HINT", DIM, format!("{}: {}", name(&suite.result.name), lines.next()?));
    block.lines.extend(lines.map(|line: String| line[..1].to_uppercase() + &line[1..]));
    Some(block)
}
