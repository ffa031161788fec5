//! What `score` found: a row for each check, examples, and how to keep them.

use std::io::{self, Write};

use super::graded;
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

pub fn score_summary(scored: &Scored, flags: &ScoreFlags<'_>, out: &mut dyn Write) -> io::Result<()> {
    let (whole, has_labels) = (&scored.tables.whole, flags.against.is_some());
    let (traces, matched) = (whole.all.traces(), scored.matched as u64);
    let part = if traces < matched { format!("{} of ", count(traces)) } else { String::new() };
    write!(out, "{BOLD}Scored {part}{}{BOLD:#}", plural(matched, "trace"))?;
    writeln!(
        out,
        "{}\n",
        flags.against.map(|key| format!(" with a label in {}", safe(key))).unwrap_or_default()
    )?;

    let mut header = vec!["check", "passed", "failed", "errors", "share failed", "their cost"];
    let has_scores = whole.checks.iter().any(|row| row.graded.is_some());
    header.extend(has_scores.then_some("mean score"));
    header.extend(["agreement", "false passes", "false failures"].into_iter().filter(|_| has_labels));
    let figures: Vec<usize> = (1..=header.len()).collect();
    let mut table = text::table(header.iter().copied(), &figures);
    rows(whole).for_each(|row| _ = table.add_row(cells(row, has_scores, has_labels)));
    writeln!(out, "{}", table.trim_fmt())?;
    if let Some(key) = flags.by {
        let mut groups: Vec<_> = scored.tables.groups.iter().collect();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.all.traces()));
        let key = one_line(key, 32);
        let mut table = text::table([key.as_str()].into_iter().chain(header), &figures[1..]);
        for (value, group) in groups.iter().take(SHOWN_GROUPS) {
            let values = [one_line(value, 40)].into_iter().chain(std::iter::repeat(String::new()));
            for (value, row) in values.zip(rows(group)) {
                table.add_row([value].into_iter().chain(cells(row, has_scores, has_labels)));
            }
        }
        writeln!(out, "\n{}", table.trim_fmt())?;
        if groups.len() > SHOWN_GROUPS {
            let more = count((groups.len() - SHOWN_GROUPS) as u64);
            writeln!(out, "{DIM}… and {more} smaller groups, which --json has{DIM:#}")?;
        }
    }
    whole.checks.iter().try_for_each(|row| examples(row, flags, out))?;
    footer(scored, flags, out)
}

fn examples(row: &Row, flags: &ScoreFlags<'_>, out: &mut dyn Write) -> io::Result<()> {
    let name = one_line(&row.name, LINE_WIDTH);
    if row.failed > 0 {
        writeln!(out, "\n{BAD}{name}{BAD:#} fails on {}", plural(row.failed, "trace"))?;
        for example in &row.failed_examples {
            writeln!(out, "  {}  {}", safe(&example.id), one_line(&example.actual, LINE_WIDTH))?;
        }
        let promotable = row.failed_examples.iter().filter(|example| example.has_content);
        let ids: Vec<_> = promotable.map(|example| quoted(&example.id)).collect();
        let db = flags.db.map(|path| format!(" --db {}", quoted(path))).unwrap_or_default();
        if !ids.is_empty() {
            writeln!(
                out,
                "  evalharness promote {} --to suites/incidents.yaml{}",
                safe(&ids.join(" ")),
                safe(&db)
            )?;
        }
    }
    if row.errors > 0 {
        writeln!(out, "\n{WARN}{name}{WARN:#} cannot tell on {}", plural(row.errors, "trace"))?;
        for example in &row.error_examples {
            writeln!(out, "  {}  {}", safe(&example.id), one_line(&example.actual, 2 * LINE_WIDTH))?;
        }
    }
    if row.unscored() > 0 {
        writeln!(
            out,
            "\n{WARN}{name}{WARN:#} printed no score for {} that it passed",
            plural(row.unscored(), "trace")
        )?;
    }
    let Some(against) = &row.against else { return Ok(()) };
    let kinds = [
        ("passes", against.false_passes, "bad", &against.false_pass_examples),
        ("fails", against.false_failures, "good", &against.false_failure_examples),
    ];
    for (verb, wrong, label, ids) in kinds.into_iter().filter(|(_, wrong, ..)| *wrong > 0) {
        let traces = plural(wrong, "trace");
        writeln!(out, "\n{WARN}{name}{WARN:#} {verb} {traces} labelled {label}\n  {}", safe(&ids.join(" ")))?;
    }
    Ok(())
}

fn footer(scored: &Scored, flags: &ScoreFlags<'_>, out: &mut dyn Write) -> io::Result<()> {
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
    lines.iter().try_for_each(|line| writeln!(out, "\n{line}"))
}
