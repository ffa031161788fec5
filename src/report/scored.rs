//! What `score` found: a row for each check, examples, and how to keep them.

use std::io::{self, Write};

use serde::Serialize;

use super::graded;
use super::summary::Grid;
use super::text::{self, BAD, BOLD, DIM, WARN, count, one_line, plural, quoted, safe};
use crate::experiment::{NO_VALUE, Row, Scored, Table};

const SHOWN_GROUPS: usize = 20;
const LINE_WIDTH: usize = 100;

/// What the command was given.
pub struct ScoreFlags<'a> {
    pub by: Option<&'a str>,
    pub against: Option<&'a str>,
    /// The trace file, if other commands find it only when given `--db`.
    pub db: Option<&'a str>,
}

/// All that the terminal and the page say. Users' text in it is not yet safe for a terminal, except in the grids.
#[derive(Serialize)]
pub struct ScoreSummary {
    title: String,
    /// What follows the title.
    scope: String,
    table: Grid,
    /// Split by `--by`, the largest group first.
    groups: Option<Grid>,
    rows_per_group: usize,
    pub examples: Vec<Examples>,
    notes: Vec<String>,
}

/// The first few traces of which a check says the same.
#[derive(Serialize)]
pub struct Examples {
    check: String,
    kind: Kind,
    claim: String,
    /// Each id with what the check found.
    pub traces: Vec<(String, String)>,
    command: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Fail,
    Error,
    /// The check and people's labels disagree.
    Disputed,
}

/// A share is never rounded to none or all.
fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        _ if whole == 0 => "-".into(),
        percent if part == 0 || part == whole => format!("{percent:.0}%"),
        percent => format!("{:.1}%", percent.clamp(0.1, 99.9)),
    }
}

fn rows(table: &Table) -> impl Iterator<Item = &Row> {
    table.checks.iter().chain((table.checks.len() > 1).then_some(&table.all))
}

fn cells(row: &Row, has_scores: bool, has_labels: bool) -> Vec<String> {
    let cost = if row.failed == 0 { "-".into() } else { text::cost(row.failed_cost_usd) };
    let failed = share(row.failed, row.passed + row.failed);
    let mut cells =
        vec![one_line(&row.name, 48), count(row.passed), count(row.failed), count(row.errors), failed, cost];
    if has_scores {
        let mean = row.graded.as_ref().map(|own| text::or_unknown(own.mean_score.map(graded::number)));
        cells.push(mean.unwrap_or_default());
    }
    if has_labels {
        let against = row.against.clone().unwrap_or_default();
        let judged = against.agreed + against.false_passes + against.false_failures;
        cells.extend([
            share(against.agreed, judged),
            count(against.false_passes),
            count(against.false_failures),
        ]);
    }
    cells
}

impl ScoreSummary {
    pub fn of(scored: &Scored, flags: &ScoreFlags<'_>) -> Self {
        let (whole, has_labels) = (&scored.tables.whole, flags.against.is_some());
        let (traces, matched) = (whole.all.traces(), scored.matched as u64);
        let part = if traces < matched { format!("{} of ", count(traces)) } else { String::new() };
        let mut header = vec!["check", "passed", "failed", "errors", "share failed", "their cost"];
        let has_scores = whole.checks.iter().any(|row| row.graded.is_some());
        header.extend(has_scores.then_some("mean score"));
        header.extend(["agreement", "false passes", "false failures"].into_iter().filter(|_| has_labels));
        let grid = |key: Option<&str>, rows| {
            let key = key.map(|key| one_line(key, 32));
            let first = 1 + usize::from(key.is_some());
            let header: Vec<_> = key.into_iter().chain(header.iter().map(|&name| name.into())).collect();
            Grid { title: None, figures: (first..header.len()).collect(), header, rows }
        };
        let mut groups: Vec<_> = scored.tables.groups.iter().collect();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.all.traces()));
        let grouped = groups.into_iter().flat_map(|(value, group)| {
            let values = [one_line(value, 40)].into_iter().chain(std::iter::repeat(String::new()));
            values
                .zip(rows(group))
                .map(|(value, row)| [vec![value], cells(row, has_scores, has_labels)].concat())
        });
        Self {
            title: format!("Scored {part}{}", plural(matched, "trace")),
            scope: flags.against.map(|key| format!(" with a label in {key}")).unwrap_or_default(),
            table: grid(None, rows(whole).map(|row| cells(row, has_scores, has_labels)).collect()),
            groups: flags.by.map(|key| grid(Some(key), grouped.collect())),
            rows_per_group: rows(whole).count(),
            examples: whole.checks.iter().flat_map(|row| examples(row, flags)).collect(),
            notes: notes(scored, flags),
        }
    }

    /// For a terminal.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{BOLD}{}{BOLD:#}{}\n", self.title, safe(&self.scope))?;
        writeln!(out, "{}", drawn(&self.table, usize::MAX))?;
        if let Some(groups) = &self.groups {
            writeln!(out, "\n{}", drawn(groups, SHOWN_GROUPS * self.rows_per_group))?;
            let more = (groups.rows.len() / self.rows_per_group).saturating_sub(SHOWN_GROUPS);
            if more > 0 {
                writeln!(out, "{DIM}… and {} smaller groups, which --json has{DIM:#}", count(more as u64))?;
            }
        }
        for Examples { check, kind, claim, traces, command } in &self.examples {
            let (style, width) = if *kind == Kind::Fail { (BAD, LINE_WIDTH) } else { (WARN, 2 * LINE_WIDTH) };
            writeln!(out, "\n{style}{}{style:#} {claim}", one_line(check, LINE_WIDTH))?;
            if *kind == Kind::Disputed {
                let ids: Vec<_> = traces.iter().map(|(id, _)| id.as_str()).collect();
                writeln!(out, "  {}", safe(&ids.join(" ")))?;
                continue;
            }
            for (id, actual) in traces {
                writeln!(out, "  {}  {}", safe(id), one_line(actual, width))?;
            }
            command.iter().try_for_each(|command| writeln!(out, "  {}", safe(command)))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "\n{note}"))
    }
}

fn drawn(grid: &Grid, most_rows: usize) -> String {
    let mut table = text::table(grid.header.iter().map(String::as_str), &grid.figures);
    table.add_rows(grid.rows.iter().take(most_rows));
    table.trim_fmt()
}

fn examples(row: &Row, flags: &ScoreFlags<'_>) -> Vec<Examples> {
    let mut all = Vec::new();
    let mut add = |kind, size: u64, (verb, label): (&str, &str), traces, command| {
        let claim = format!("{verb} {}{label}", plural(size, "trace"));
        all.extend((size > 0).then(|| Examples {
            check: row.name.to_string(),
            kind,
            claim,
            traces,
            command,
        }));
    };
    let [failed, errors] = [&row.failed_examples, &row.error_examples].map(|examples| {
        examples.iter().map(|example| (example.id.clone(), example.actual.clone())).collect()
    });
    let promotable = row.failed_examples.iter().filter(|example| example.has_content);
    let ids: Vec<_> = promotable.map(|example| quoted(&example.id)).collect();
    let db = flags.db.map(|path| format!(" --db {}", quoted(path))).unwrap_or_default();
    let promote = format!("evalharness promote {} --to suites/incidents.yaml{db}", ids.join(" "));
    add(Kind::Fail, row.failed, ("fails on", ""), failed, (!ids.is_empty()).then_some(promote));
    add(Kind::Error, row.errors, ("cannot tell on", ""), errors, None);
    add(Kind::Error, row.unscored(), ("printed no score for", " that it passed"), Vec::new(), None);
    if let Some(against) = &row.against {
        let [passed, failed] = [&against.false_pass_examples, &against.false_failure_examples]
            .map(|ids| ids.iter().map(|id| (id.clone(), String::new())).collect());
        add(Kind::Disputed, against.false_passes, ("passes", " labelled bad"), passed, None);
        add(Kind::Disputed, against.false_failures, ("fails", " labelled good"), failed, None);
    }
    all
}

fn notes(scored: &Scored, flags: &ScoreFlags<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    let is_cut = |row: &Row| {
        let false_passes =
            row.against.as_ref().map_or(0, |own| own.false_passes - own.false_pass_examples.len() as u64);
        row.failed + row.errors + false_passes > (row.failed_examples.len() + row.error_examples.len()) as u64
    };
    if scored.tables.whole.checks.iter().any(is_cut) {
        lines.push("These are the first few examples; --json lists every trace.".to_owned());
    }
    if let Some(key) = flags.against.filter(|_| scored.unlabelled > 0) {
        let (traces, test) = (plural(scored.unlabelled, "trace"), format!("{key}>=4"));
        lines.push(format!(
            "The label of {traces} says neither good nor bad. Say which are good, as in --against {}",
            safe(&quoted(&test))
        ));
    }
    if let Some(key) = flags.by.filter(|_| scored.tables.groups.keys().eq([NO_VALUE])) {
        lines.push(format!("No trace has the attribute `{}`.", safe(key)));
    }
    if scored.bought.calls > 0 {
        let (calls, cost) = (plural(scored.bought.calls, "judge call"), text::cost(scored.bought.cost));
        lines.push(format!("Made {calls}; cost: {cost}."));
    }
    lines
}
