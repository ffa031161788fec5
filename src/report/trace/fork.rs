//! A fork's samples, grouped by what they did, beside the recorded round.

use std::io::{self, Write};

use super::diff::action;
use super::labels::{self, SEPARATOR};
use crate::experiment::{ActionKind, ForkSample, Forked, Group};
use crate::report::text::{self, BAD, BOLD, DIM, WARN, one_line, plural, safe};

const WIDTH: usize = 100;
/// The different wordings or arguments shown for one group.
const MOST_VARIETIES: usize = 5;

pub fn trace_fork(forked: &Forked, out: &mut dyn Write) -> io::Result<()> {
    let (parent, model) = (&forked.parent, one_line(&forked.model, WIDTH));
    writeln!(out, "{BOLD}fork of {} at round {}{BOLD:#}{SEPARATOR}{model}", safe(&parent.id), parent.round)?;
    writeln!(out, "\n{DIM}recorded{DIM:#}  {}", action(&forked.recorded))?;
    match forked.samples.as_slice() {
        [only] => in_full(only, out)?,
        _ => forked.groups.iter().try_for_each(|each| group(each, &forked.samples, out))?,
    }
    let tokens = format!("{} tokens", text::tokens(forked.usage));
    let spent = [plural(forked.live_calls, "live call"), tokens, text::listed_cost(forked.cost_usd)];
    writeln!(out, "\n{}", spent.join(SEPARATOR))?;
    if forked.samples_replayed > 0 {
        let replayed = plural(forked.samples_replayed as u64, "sample");
        writeln!(out, "Replayed {replayed} that an earlier fork recorded; --rerecord asks for new ones.")?;
    }
    if let Some(reason) = &forked.stopped {
        let (got, wanted) = (forked.samples.len(), plural(forked.samples_wanted as u64, "sample"));
        writeln!(out, "{WARN}Stopped with {got} of {wanted}:{WARN:#} {}", one_line(reason, 4 * WIDTH))?;
    }
    match forked.samples.first() {
        Some(sample) => writeln!(out, "To compare: evalharness diff {} {}", safe(&parent.id), sample.id),
        None => Ok(()),
    }
}

fn in_full(sample: &ForkSample, out: &mut dyn Write) -> io::Result<()> {
    for (index, each) in [&sample.action].into_iter().chain(&sample.continued).enumerate() {
        let label = if index == 0 { "now" } else { "then" };
        let (shown, whole) = (action(each), each.detail());
        writeln!(out, "{BOLD}{label:<8}{BOLD:#}  {shown}")?;
        if shown.ends_with('…') {
            safe(&whole).lines().try_for_each(|line| writeln!(out, "{:10}{DIM}│{DIM:#} {line}", ""))?;
        }
    }
    if has_gone_on(sample) {
        writeln!(out, "{BOLD}{:<8}{BOLD:#}  {}", "ending", ending(sample))?;
    }
    writeln!(out, "{DIM}{:<8}{DIM:#}  {}", "trace", sample.id)
}

fn has_gone_on(sample: &ForkSample) -> bool {
    !sample.continued.is_empty() || sample.unanswered.is_some() || sample.handed_to.is_some()
}

fn ending(sample: &ForkSample) -> String {
    match (&sample.unanswered, &sample.handed_to) {
        (None, Some(agent)) => {
            one_line(&format!("stopped at a handoff to {agent}; fork one of its rounds to go on"), 2 * WIDTH)
        }
        (Some(call), _) => one_line(&format!("stopped: no result is recorded for {call}"), 2 * WIDTH),
        (None, None) => labels::ending(sample.ending).1,
    }
}

fn group(group: &Group, samples: &[ForkSample], out: &mut dyn Write) -> io::Result<()> {
    let count = group.samples.len();
    let [several, one] = match group.kind {
        ActionKind::Calls => {
            ["call ", "calls "].map(|verb| verb.to_owned() + &one_line(&group.tools.join(", "), WIDTH))
        }
        ActionKind::Answer => ["answer", "answers"].map(str::to_owned),
        ActionKind::Refusal => ["refuse", "refuses"].map(str::to_owned),
        ActionKind::CutOff => ["are cut off", "is cut off"].map(str::to_owned),
        ActionKind::Error => ["fail", "fails"].map(str::to_owned),
    };
    let style = if group.kind == ActionKind::Error { BAD } else { BOLD };
    let (verb, remark) =
        (if count == 1 { one } else { several }, if group.as_recorded { ", as recorded" } else { "" });
    writeln!(out, "\n{style}{count} of {} {verb}{style:#}{remark}", samples.len())?;

    let mut varieties: Vec<(Vec<String>, Vec<&ForkSample>)> = Vec::new();
    for sample in group.samples.iter().map(|index| &samples[*index]) {
        let mut lines = vec![one_line(&sample.action.detail(), WIDTH)];
        lines.extend(sample.continued.iter().map(|each| format!("then {}", action(each))));
        lines.extend(Some(ending(sample)).filter(|_| has_gone_on(sample)));
        match varieties.iter_mut().find(|(known, _)| *known == lines) {
            Some((_, members)) => members.push(sample),
            None => varieties.push((lines, vec![sample])),
        }
    }
    varieties.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    for (lines, members) in varieties.iter().take(MOST_VARIETIES) {
        writeln!(
            out,
            "{:>4}× {DIM}{}{DIM:#}  {}",
            members.len(),
            members[0].id,
            lines.join(&format!("\n{:20}", ""))
        )?;
    }
    match varieties.iter().skip(MOST_VARIETIES).map(|(_, members)| members.len()).sum() {
        0 => Ok(()),
        rest => writeln!(out, "{:6}{DIM}and {rest} more; --json has them all{DIM:#}", ""),
    }
}
