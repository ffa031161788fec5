//! Two traces side by side.

use std::io::{self, Write};

use super::labels;
use crate::chat::Usd;
use crate::experiment::{Action, ActionKind, AlignedRound, Alignment, Pair, Side, Stage};
use crate::matching::Line;
use crate::report::phrases::grouped;
use crate::report::text::{
    self, BOLD, DIM, WARN, count, diff_lines, duration, one_line, or_unknown, plural, safe,
};

const WIDTH: usize = 100;

pub fn trace_diff(alignment: &Alignment, out: &mut dyn Write) -> io::Result<()> {
    let Alignment { a, b, rounds, first_divergence, first_other_action, .. } = alignment;
    writeln!(out, "{BOLD}A{BOLD:#} {}  {BOLD}B{BOLD:#} {}", safe(&a.id), safe(&b.id))?;
    match *first_divergence {
        Some(index) => writeln!(out, "{BOLD}First divergence:{BOLD:#} {}", divergence(&rounds[index]))?,
        None => writeln!(out, "{}", diff_verdict(alignment))?,
    }
    if let Some(index) = first_other_action.filter(|index| Some(*index) != *first_divergence) {
        writeln!(out, "{BOLD}First different action:{BOLD:#} {}", place(&rounds[index]))?;
    }
    for (name, side) in [("A", a), ("B", b)] {
        side.gaps
            .iter()
            .try_for_each(|&gap| writeln!(out, "{WARN}{name} lacks{WARN:#} {}", labels::gap(gap)))?;
    }
    writeln!(out, "\n{DIM}  A   B{DIM:#}")?;
    let cut = rounds.iter().map(|each| pair(each, out)).sum::<io::Result<u64>>()?;
    if !alignment.ending_changes.is_empty() {
        writeln!(out, "{:>7}  {WARN}≠{WARN:#}", "end")?;
        alignment.ending_changes.iter().try_for_each(|each| changed(each.subject, &each.lines, out))?;
    }
    if cut > 0 {
        writeln!(out, "{DIM}({} cut short; --json has it all){DIM:#}", plural(cut, "action"))?;
    }
    writeln!(out, "\n{}", totals(alignment))?;
    if a.agents.is_empty() && b.agents.is_empty() { Ok(()) } else { writeln!(out, "\n{}", agents(a, b)) }
}

/// Where the traces part, as a sentence.
pub(crate) fn diff_verdict(
    Alignment { a, b, rounds, first_divergence, ending_changes, .. }: &Alignment,
) -> String {
    match *first_divergence {
        Some(index) => format!("The traces part at {}.", divergence(&rounds[index])),
        None if a.ending != b.ending || !ending_changes.is_empty() => {
            "The rounds do not differ, but the traces end differently.".into()
        }
        None if a.gaps.is_empty() && b.gaps.is_empty() => "The traces do not differ.".into(),
        None => "The traces are incomplete. What they hold does not differ.".into(),
    }
}

fn agents(a: &Side, b: &Side) -> String {
    let mut table = text::table(["agent", "rounds A", "rounds B", "cost A", "cost B"], &[1, 2, 3, 4]);
    let uses = [a, b]
        .into_iter()
        .enumerate()
        .flat_map(|(at, side)| side.agents.iter().map(move |used| (&used.name, (at, used))));
    for (name, uses) in grouped(uses) {
        let [a, b] = [0, 1].map(|side| uses.iter().find(|(at, _)| *at == side).map(|(_, used)| used));
        let rounds = [a, b].map(|used| count(used.map_or(0, |used| used.rounds)));
        let costs = [a, b].map(|used| used.map_or_else(|| "–".into(), |used| text::cost(used.cost_usd)));
        table.add_row([one_line(name, WIDTH)].into_iter().chain(rounds).chain(costs));
    }
    table.trim_fmt()
}

fn place(pair: &Pair) -> String {
    match [&pair.a, &pair.b].map(|side| side.as_ref().map(|round| round.number)) {
        [Some(a), Some(b)] if a == b => format!("round {a}"),
        [Some(a), Some(b)] => format!("round {a} of A and round {b} of B"),
        [Some(a), None] => format!("round {a} of A, which B lacks"),
        [None, b] => format!("round {} of B, which A lacks", or_unknown(b)),
    }
}

fn divergence(pair: &Pair) -> String {
    pair.changes
        .first()
        .map_or_else(|| place(pair), |change| format!("{}, in {}", place(pair), change.subject))
}

pub(super) fn action(action: &Action) -> String {
    one_line(&whole_action(action), WIDTH)
}

fn whole_action(action: &Action) -> String {
    let verb = match action.kind {
        ActionKind::Calls => "calls",
        ActionKind::Answer => "says",
        ActionKind::Refusal => "refuses:",
        ActionKind::CutOff => "is cut off:",
        ActionKind::Error => "fails:",
    };
    format!("{verb} {}", action.detail())
}

/// Returns how many actions it cut short.
fn pair(pair: &Pair, out: &mut dyn Write) -> io::Result<u64> {
    let number = |side: &Option<AlignedRound>| side.as_ref().map(|round| round.number.to_string());
    let are_unlike =
        pair.a.as_ref().zip(pair.b.as_ref()).is_some_and(|(a, b)| a.action.outline() != b.action.outline());
    let mut cut = 0;
    let mut fitted = |round: &AlignedRound| {
        cut += u64::from(labels::is_cut(&whole_action(&round.action), WIDTH));
        action(&round.action)
    };
    let (sign, shown) = match (&pair.a, &pair.b) {
        (Some(a), Some(b)) if are_unlike => ('≠', format!("A {}\n{:11}B {}", fitted(a), "", fitted(b))),
        (Some(_), Some(b)) => (if pair.differs() { '≠' } else { '=' }, fitted(b)),
        (Some(only), None) => ('-', fitted(only)),
        (None, Some(only)) => ('+', fitted(only)),
        (None, None) => return Ok(0),
    };
    let style = if pair.differs() { WARN } else { DIM };
    let [a, b] = [&pair.a, &pair.b].map(|side| number(side).unwrap_or_default());
    let agent = pair.b.as_ref().or(pair.a.as_ref()).and_then(|round| round.agent.as_deref());
    let agent = agent.map(|name| format!("{DIM}{}:{DIM:#} ", one_line(name, WIDTH))).unwrap_or_default();
    writeln!(out, "{a:>3} {b:>3}  {style}{sign}{style:#} {agent}{shown}")?;
    // Two different actions are spelled out above, if they fit.
    let is_shown = are_unlike && cut == 0;
    let mut changes = pair.changes.iter().filter(|change| !is_shown || change.stage != Stage::Reply);
    changes.try_for_each(|each| changed(each.subject, &each.lines, out))?;
    Ok(cut)
}

fn changed(subject: &str, lines: &[Line], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{:11}{WARN}{subject} changed{WARN:#}", "")?;
    diff_lines(lines).iter().try_for_each(|line| writeln!(out, "{:11}{line}", ""))
}

fn totals(Alignment { a, b, change, .. }: &Alignment) -> String {
    let signed = |is_fall: bool, size: String| format!("{}{size}", if is_fall { '-' } else { '+' });
    let whole = |rise: Option<i64>, show: fn(u64) -> String| {
        or_unknown(rise.map(|rise| signed(rise < 0, show(rise.unsigned_abs()))))
    };
    let dollars = change.cost_usd.map(|rise| signed(rise < 0.0, Usd::from(rise.abs()).to_string()));
    let mut table = text::table(["", "A", "B", "change"], &[1, 2, 3]);
    let mut row = |name: &str, show: fn(&Side) -> String, change: String| {
        table.add_row([name.to_owned(), show(a), show(b), change]);
    };
    row("rounds", |side| count(side.rounds), whole(Some(change.rounds), count));
    row("tool calls", |side| count(side.tool_calls), whole(Some(change.tool_calls), count));
    row("tokens", |side| text::tokens(side.usage), whole(change.tokens, count));
    row("cost", |side| text::cost(side.cost_usd), or_unknown(dollars));
    row("latency", |side| or_unknown(side.latency_ms.map(duration)), whole(change.latency_ms, duration));
    row("ending", |side| labels::ending(side.ending).1, String::new());
    table.trim_fmt()
}
