//! Graded scores in the words of every format.

use std::collections::BTreeMap;

use super::phrases::{self, change, plural, share, some_of};
use super::text::one_line;
use crate::score::{ScoreChange, ScoreMean, SinceBaseline, VariantScore};

/// Three decimals at most, or three digits of a small one.
pub fn number(score: f64) -> String {
    let decimals = if score == 0.0 { 0.0 } else { (2.0 - score.abs().log10().floor()).clamp(3.0, 12.0) };
    let shown = format!("{score:.*}", decimals as usize);
    if shown.contains('.') { shown.trim_end_matches('0').trim_end_matches('.').into() } else { shown }
}

/// As JSON has them.
pub fn by_name(scores: &[ScoreMean]) -> BTreeMap<&str, Option<f64>> {
    scores.iter().map(|score| (&*score.name, score.mean)).collect()
}

/// As a share of `before`.
pub fn relative([before, after]: [f64; 2]) -> String {
    if before == 0.0 && after != 0.0 {
        "from 0".into()
    } else {
        change((after - before) / before.abs().max(f64::MIN_POSITIVE), "%")
    }
}

fn from_to(means: [f64; 2]) -> String {
    let share = if means[0] == 0.0 { String::new() } else { format!(" ({})", relative(means)) };
    format!("from {} to {}{share}", number(means[0]), number(means[1]))
}

fn subject(name: &str) -> String {
    format!("the score `{}`", one_line(name, 60))
}

/// Each way in which a variant fails the gate as a whole: what it is about, and a sentence.
pub fn suite_failures(since: &SinceBaseline) -> impl Iterator<Item = (String, String)> {
    phrases::figure_failures(since).chain(since.fallen().map(fall))
}

fn fall(change: &ScoreChange) -> (String, String) {
    let sentence = format!(
        "{} fell {}{}, past the tolerance of {}; most in {}",
        subject(&change.score),
        from_to(change.mean.settled.unwrap_or(change.mean.of_trials())),
        if change.mean.settled.is_some() { " with extra samples counted" } else { "" },
        share(change.mean.tolerance),
        some_of(&change.fell_most),
    );
    (format!("score {}", phrases::name(&change.score)), sentence)
}

pub fn went(change: &ScoreChange) -> String {
    format!("{} went {}", subject(&change.score), from_to(change.mean.of_trials()))
}

pub fn cleared(change: &ScoreChange) -> String {
    if change.too_few_samples {
        return format!(
            "{}, in too few tests to tell that from noise; `at_least` fails a low score",
            went(change)
        );
    }
    let more = change.mean.settled.map(|means| format!("; with extra samples, {}", from_to(means)));
    format!("the fall in {} is within noise{}", subject(&change.score), more.unwrap_or_default())
}

/// A sentence for each score that keeps the variant from a verdict.
pub fn unscored(score: &VariantScore) -> impl Iterator<Item = String> {
    score.graded.iter().filter(|one| one.passed_without > 0).map(|one| {
        let (name, trials) = (subject(&one.name), plural(one.passed_without, "trial"));
        format!("{name} is unknown, since its program printed none for {trials} that it passed")
    })
}
