//! The causes that `blame` found, and why it found none for other cases.

use super::{Block, Summary, footnotes, unmeasured};
use crate::chat::Usd;
use crate::experiment::{Blame, FirstDifference, Unexplained, Why};
use crate::report::causes::{self, Blamed};
use crate::report::phrases::{self, grouped, name, plural, some_of};
use crate::report::settling::of;
use crate::report::text::{self, BAD, BOLD, WARN, diff_lines, one_line};
use crate::score::{Passes, Status, SuiteScore, Verdict};

pub fn add_causes(suite: &SuiteScore, blocks: &mut Vec<Block>) {
    for (variant, score) in suite.variants() {
        let block = |blamed| cause(suite, &phrases::subject(suite, variant), &blamed);
        blocks.extend(causes::blamed(variant, score).into_iter().map(block));
    }
}

fn cause(suite: &SuiteScore, subject: &str, blamed: &Blamed<'_>) -> Block {
    let mut block = Block::new("CAUSE", BAD, format!("{subject}: {}", blamed.claim()));
    for guilty in blamed.edits {
        block.lines.push(format!("{BOLD}{}{BOLD:#}", causes::heading(guilty)));
        let lines = causes::lines(guilty);
        block.lines.extend(if lines.is_empty() {
            vec![causes::change(&guilty.edit)]
        } else {
            diff_lines(&lines)
        });
    }
    block.lines.push(format!("Cases: {}", blamed.cases()));
    block.lines.push(format!("Evidence: {}", blamed.evidence()));
    block.lines.extend(blamed.caveats());
    block.lines.extend(blamed.divergence().map(|(case, divergence)| {
        let command = phrases::trace_command("diff", &divergence.traces.each_ref().map(|id| &**id), suite);
        format!("{}: {command}", causes::parting(case, divergence))
    }));
    block
}

impl Summary {
    pub fn of_blame(blame: &Blame) -> Self {
        let (run, mut blocks) = (&blame.score, Vec::new());
        run.suites.iter().for_each(|suite| add_causes(suite, &mut blocks));
        let causes = blocks.len();
        let alike = |one: &Unexplained| {
            let subject = one.difference.as_ref().map(|difference| difference.subject.clone());
            let reason = if let Why::Untested(reason) = &one.why { Some(reason.clone()) } else { None };
            (one.at.suite, one.at.variant, std::mem::discriminant(&one.why), reason, subject)
        };
        let groups = grouped(blame.unexplained.iter().map(|one| (alike(one), one)));
        blocks.extend(groups.iter().map(|(_, group)| unexplained(blame, group)));
        unmeasured::add(run, &mut blocks);

        let variants = run.suites.iter().flat_map(SuiteScore::variants);
        let cases = variants.flat_map(|(variant, score)| {
            let failing = variant.cases.iter().zip(&score.cases).filter(|(_, own)| score.is_failing(own));
            failing.map(|(case, _)| case)
        });
        let (explained, rest) =
            (cases.filter(|case| !case.causes.is_empty()).count(), blame.failing().count());
        let headline = match (explained + rest, blame.is_complete()) {
            (0, true) => "no case has regressed, so there is nothing to blame".into(),
            (0, false) => "no case is known to have regressed yet".into(),
            (all, _) if causes == 0 => format!("no edit is named for {}", plural(all, "failing case")),
            (all, _) => {
                let from = match blame.probes {
                    0 => "the run's own samples".into(),
                    probes => plural(probes, "probe"),
                };
                format!(
                    "{} for {explained} of {}, from {from}",
                    plural(causes, "cause"),
                    plural(all, "failing case")
                )
            }
        };
        let (verdict, label) =
            if blame.is_complete() { (Verdict::Pass, "DONE") } else { (Verdict::Incomplete, "INCOMPLETE") };
        Self {
            answer: Vec::new(),
            verdict,
            label,
            headline,
            blocks,
            grids: Vec::new(),
            remarks: footnotes::on_spending(run),
        }
    }
}

/// For cases that are unexplained for the same reason.
fn unexplained(blame: &Blame, group: &[&Unexplained]) -> Block {
    let Unexplained { at, why, difference } = group[0];
    let suite = &blame.score.suites[at.suite];
    let passes = of(group.iter().fold(Passes::default(), |sum, one| match one.why {
        Why::Elsewhere { undone, .. } | Why::Flaky(undone) | Why::Unclear(undone) => sum + undone,
        _ => sum,
    }));
    let (label, said) = match why {
        Why::New => ("NEW", "the baseline has no recording to compare with".into()),
        Why::Untested(reason) => (
            "ELSEWHERE",
            format!("no edit can be tested, so the cause may lie elsewhere: {}", one_line(reason, 300)),
        ),
        Why::Elsewhere { .. } => (
            "ELSEWHERE",
            format!("undoing every edit does not help ({passes} pass), so the cause lies elsewhere"),
        ),
        Why::Flaky(_) => {
            ("FLAKY", format!("{passes} later samples pass, with or without the edits, so none is named"))
        }
        Why::Unclear(_) => {
            ("UNCLEAR", format!("the evidence is too weak to name an edit ({passes} pass with some undone)"))
        }
        Why::Waiting { .. } => ("MISSING", "the search needs more probes".into()),
    };
    let subject = phrases::subject(suite, &suite.result.variants[at.variant]);
    let mut block = Block::new(label, WARN, format!("{subject}: {}: {said}", plural(group.len(), "case")));
    block.lines.push(format!("Cases: {}", some_of(group.iter().map(|one| &blame.case(one).name))));
    block.lines.extend(group.iter().find_map(|one| match &one.why {
        Why::Elsewhere { obstacle, .. } => {
            Some(format!("An edit could not be undone: {}", one_line(obstacle.as_ref()?, 300)))
        }
        Why::Waiting { unmeasured: Some(trial), .. } if trial.status == Status::Error => {
            Some(format!("A probe has no result: {}", phrases::problem(trial)?))
        }
        _ => None,
    }));
    if let Some(FirstDifference { round, subject, lines }) = difference {
        let (case, subject) = (name(&blame.case(group[0]).name), one_line(subject, 200));
        block
            .lines
            .push(format!("Apart from the edits, {case} first differs in round {round}, in {subject}:"));
        block.lines.extend(diff_lines(lines));
    }
    if matches!(why, Why::Waiting { .. }) {
        let command = phrases::gated_command("blame", &blame.score, suite);
        block.lines.push(format!("To record them ({}): {command} --record", estimate(blame, group)));
    }
    block
}

/// Each probe is taken to cost what its case's first trial did.
fn estimate(blame: &Blame, group: &[&Unexplained]) -> String {
    let (mut probes, mut calls, mut dollars) = (0, 0, Some(0.0));
    for one in group {
        let (Why::Waiting { samples, .. }, figures) = (&one.why, &blame.case(one).trials[0].figures) else {
            continue;
        };
        let each = figures.spent() + figures.overhead;
        (probes, calls) = (probes + samples, calls + each.calls * *samples as u64);
        dollars = dollars.zip(each.cost).map(|(sum, cost)| sum + cost.dollars() * *samples as f64);
    }
    let cost = text::listed_cost(dollars.map(Usd::from));
    format!("about {}, {}, {cost}", plural(probes, "probe"), text::plural(calls, "call"))
}
