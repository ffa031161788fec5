//! The tables of graded scores and of tags.

use std::collections::BTreeSet;

use super::Grid;
use super::tables::{NOT_MEASURED, passed};
use crate::report::graded::{number, relative};
use crate::report::phrases::{self, change, name, percent, plural};
use crate::report::text;
use crate::score::{Metrics, RunScore, ScoreMean, ScoreRank, VariantScore};

const MOST_ROWS: usize = 40;
const SCORES_OF_A_TAG: usize = 4;

/// Each item of each variant, after the cells that say whose it is. Within a suite, the variants of one
/// `key` stand together.
fn items<T>(
    run: &RunScore,
    of: fn(&VariantScore) -> &[T],
    key: fn(&T) -> &str,
) -> Vec<(Vec<String>, &VariantScore, &T)> {
    let (has_suites, has_variants) = (run.suites.len() > 1, has_variants(run));
    let mut all = Vec::new();
    for suite in &run.suites {
        let mut own: Vec<_> = suite
            .variants()
            .flat_map(|(variant, score)| of(score).iter().map(move |item| (variant, score, item)))
            .collect();
        own.sort_by_key(|(.., item)| key(item));
        all.extend(own.into_iter().map(|(variant, score, item)| {
            let cells = [(has_suites, &*suite.result.name), (true, key(item)), (has_variants, &variant.name)];
            (
                cells.map(|(is_shown, text)| if is_shown { name(text) } else { String::new() }).into(),
                score,
                item,
            )
        }));
    }
    all
}

fn has_variants(run: &RunScore) -> bool {
    run.suites.iter().any(|suite| {
        suite.scores.len() > 1
            && suite.scores.iter().any(|score| !score.tags.is_empty() || !score.graded.is_empty())
    })
}

/// `header` follows the columns that say whose a row is. Its first `figures` are set flush right.
fn grid(run: &RunScore, what: &str, header: &[&str], figures: usize, rows: Vec<Vec<String>>) -> Option<Grid> {
    let whose = [
        if run.suites.len() > 1 { "suite" } else { "" },
        what,
        if has_variants(run) { "variant" } else { "" },
    ];
    (!rows.is_empty()).then(|| Grid::new(&[&whose, header].concat(), 3..3 + figures, rows))
}

/// Both tables, cut to what a terminal or a comment can hold.
pub(super) fn briefly(run: &RunScore) -> impl Iterator<Item = Grid> {
    [("scores", scores(run)), ("tags", tags(run))].into_iter().filter_map(|(what, grid)| {
        let mut grid = grid?;
        grid.title = (grid.rows.len() > MOST_ROWS).then(|| {
            format!(
                "The first {MOST_ROWS} of {} for {what}; --json has them all",
                plural(grid.rows.len(), "row")
            )
        });
        grid.rows.truncate(MOST_ROWS);
        Some(grid)
    })
}

fn mean(score: &ScoreMean) -> String {
    score.mean.map_or_else(|| NOT_MEASURED.into(), number)
}

fn against_best(rank: &ScoreRank) -> String {
    match rank.p_against_best {
        None => "best".into(),
        Some(p) if rank.worse_than_best => format!("worse than the best ({})", phrases::p_value(p)),
        Some(_) => "within noise of the best".into(),
    }
}

pub fn scores(run: &RunScore) -> Option<Grid> {
    let row = |(mut cells, variant, score): (Vec<String>, &VariantScore, &ScoreMean)| {
        let mut changes = variant.baseline.iter().flat_map(|since| &since.scores);
        let change = changes.find(|change| change.score == score.name).filter(|_| score.mean.is_some());
        let [scored, without] =
            [score.scored, score.passed_without + score.failed_without].map(|count| count as u64);
        cells.extend([
            match without {
                0 => text::count(scored),
                _ => format!("{} of {}", text::count(scored), text::count(scored + without)),
            },
            mean(score),
            change.map(|change| format!("({})", relative(change.mean.of_trials()))).unwrap_or_default(),
            variant.graded_ranks.get(&score.name).map(against_best).unwrap_or_default(),
        ]);
        cells
    };
    let rows = items(run, |variant| &variant.graded, |score| &score.name).into_iter().map(row).collect();
    grid(run, "score", &["trials", "mean", "", ""], 2, rows)
}

pub fn tags(run: &RunScore) -> Option<Grid> {
    let items = items(run, |variant| &variant.tags, |tag| &tag.tag);
    let names: BTreeSet<&str> =
        items.iter().flat_map(|(.., tag)| &tag.graded).map(|score| &*score.name).collect();
    // The table of scores has them all, for the whole suite.
    let names: Vec<&str> =
        if names.len() > SCORES_OF_A_TAG { Vec::new() } else { names.into_iter().collect() };
    let rows = items.into_iter().map(|(mut cells, _, tag)| {
        let cell =
            |show: fn(&Metrics) -> String| tag.metrics.as_ref().map_or_else(|| NOT_MEASURED.into(), show);
        cells.extend([
            passed(tag.counts),
            cell(|metrics| percent(metrics.pass_rate)),
            tag.pass_rates
                .map(|[before, after]| format!("({})", change(after - before, " pts")))
                .unwrap_or_default(),
            cell(|metrics| format!("{:.2}", metrics.mean_rounds)),
            cell(|metrics| text::cost(metrics.total.cost)),
        ]);
        let score =
            |name: &&str| tag.graded.iter().find(|score| *score.name == **name).map(mean).unwrap_or_default();
        cells.into_iter().chain(names.iter().map(score)).collect()
    });
    let shown: Vec<String> = names.iter().map(|score| name(score)).collect();
    let header: Vec<&str> = ["passed", "pass rate", "", "mean rounds", "cost"]
        .into_iter()
        .chain(shown.iter().map(String::as_str))
        .collect();
    grid(run, "tag", &header, header.len(), rows.collect())
}
