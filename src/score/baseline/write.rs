//! The baseline as text. It holds no totals, so that branches which accept different cases merge.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use super::{AcceptedCase, AcceptedVariant, Baseline, CONFIG_PARTS, FORMAT, Scored, Settings};
use crate::chat::Usd;
use crate::score::results::ModelSpend;
use crate::suite::Tolerance;
use crate::trace::BeyondTokens;

impl Display for Baseline {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Accepted scores, written by `evalharness accept`.\nformat {FORMAT}")?;
        for (name, accepted) in &self.variants {
            writeln!(f, "\nvariant {}", Word(name))?;
            write_header(f, accepted)?;
            for (name, entry) in &accepted.cases {
                writeln!(f, "\ncase {}", Word(name))?;
                write_entry(f, entry)?;
            }
        }
        Ok(())
    }
}

fn write_header(f: &mut Formatter<'_>, accepted: &AcceptedVariant) -> fmt::Result {
    f.write_str("  ingredients")?;
    for (name, mark) in CONFIG_PARTS.iter().zip(accepted.config) {
        write!(f, " {name}={mark}")?;
    }
    writeln!(f)?;
    if let Some(Settings { tolerance, confirm }) = &accepted.settings {
        let Tolerance { rounds, tokens, cost, scores, named_scores } = tolerance;
        write!(f, "  settings rounds={rounds} tokens={tokens} cost={cost}")?;
        let scores = Some(*scores).filter(|scores| *scores != Tolerance::default().scores);
        write_optional(f, [("scores", scores), ("confirm", confirm.map(f64::from))])?;
        named_scores
            .iter()
            .try_for_each(|(name, share)| writeln!(f, "  tolerance {} fall={share}", Word(name)))?;
    }
    for (model, rates) in &accepted.rates {
        write!(f, "  rates {} input={} output={}", Word(model), rates.input, rates.output)?;
        write_optional(
            f,
            [("cache_read", rates.cache_read), ("cache_write", rates.cache_write), ("search", rates.search)],
        )?;
    }
    for (model, versions) in &accepted.versions {
        for version in versions {
            writeln!(f, "  version {} {}", Word(model), Word(version))?;
        }
    }
    Ok(())
}

fn write_entry(f: &mut Formatter<'_>, entry: &AcceptedCase) -> fmt::Result {
    let passes = entry.passes();
    write!(f, "  passed {passes}/{}", entry.trials.len())?;
    if passes > 0 && !entry.always_passed() {
        write_each(f, "each", entry, |trial| Some(if trial.passed { "pass" } else { "fail" }))?;
    }
    if entry.flaky {
        f.write_str(" flaky=true")?;
    }
    if entry.critical {
        f.write_str(" critical=true")?;
    }
    if entry.holds_only_rounds {
        f.write_str(" only_rounds=true")?;
    }
    write_each(f, "rounds", entry, |trial| Some(trial.rounds))?;
    write_each(f, "tokens", entry, |trial| trial.tokens)?;
    if entry.trials.iter().any(|trial| trial.cost.is_some()) {
        write_each(f, "cost", entry, |trial| trial.cost.map(Usd::dollars))?;
    }
    writeln!(f)?;
    if !entry.earlier.is_empty() || entry.extra.trials > 0 {
        let earlier: String = entry.earlier.iter().map(|&passed| if passed { '+' } else { '-' }).collect();
        let extra = (entry.extra.trials > 0).then(|| entry.extra.to_string());
        f.write_str("  record")?;
        write_optional(f, [("earlier", Some(earlier).filter(|signs| !signs.is_empty())), ("extra", extra)])?;
    }
    write_names(f, "failed", &entry.failed)?;
    if !entry.checks.is_empty() {
        f.write_str("  checks")?;
        entry
            .checks
            .iter()
            .try_for_each(|check| write!(f, " {}={:06x}", Word(&check.name), check.digest.0))?;
        writeln!(f)?;
    }
    for (name, scores) in &entry.scores {
        write!(f, "  score {}", Word(name))?;
        write_list(f, "each", scores.iter().copied())?;
        writeln!(f)?;
    }
    write_names(f, "tools", &entry.tools)?;
    entry.usage.iter().try_for_each(|spend| write_spend(f, "usage", spend))?;
    entry.start.iter().try_for_each(|spend| write_spend(f, "start", spend))?;
    f.write_str("  ids")?;
    write_each(f, "traces", entry, |trial| trial.trace.as_deref())?;
    write_each(f, "samples", entry, |trial| Some(trial.sample))?;
    writeln!(f, " checks={}", entry.checks_digest)
}

/// A line of names, unless there are none.
fn write_names(f: &mut Formatter<'_>, keyword: &str, names: &[Arc<str>]) -> fmt::Result {
    if names.is_empty() {
        return Ok(());
    }
    write!(f, "  {keyword}")?;
    names.iter().try_for_each(|name| write!(f, " {}", Word(name)))?;
    writeln!(f)
}

fn write_spend(f: &mut Formatter<'_>, keyword: &str, spend: &ModelSpend) -> fmt::Result {
    let ModelSpend { model, is_auxiliary, usage, cost, beyond_tokens } = spend;
    write!(f, "  {keyword} {}", Word(model))?;
    if let Some(usage) = usage {
        write!(f, " input={} output={}", usage.input, usage.output)?;
        let parts = [
            ("cache_read", usage.cache_read),
            ("cache_write", usage.cache_write),
            ("reasoning", usage.reasoning),
        ];
        parts
            .iter()
            .filter(|(_, count)| *count > 0)
            .try_for_each(|(key, count)| write!(f, " {key}={count}"))?;
    } else {
        f.write_str(" unknown")?;
    }
    let BeyondTokens { searches, extra, is_billed } = *beyond_tokens;
    let fields = [
        ("cost", cost.map(|cost| cost.dollars().to_string())),
        ("searches", (searches > 0).then(|| searches.to_string())),
        ("extra", (extra > Usd::default()).then(|| extra.dollars().to_string())),
        ("billed", is_billed.then(|| "true".into())),
        ("auxiliary", is_auxiliary.then(|| "true".into())),
    ];
    write_optional(f, fields)
}

/// Ends a line with those of `fields` that have a value.
fn write_optional<T: Display>(
    f: &mut Formatter<'_>,
    fields: impl IntoIterator<Item = (&'static str, Option<T>)>,
) -> fmt::Result {
    for (key, value) in fields {
        if let Some(value) = value {
            write!(f, " {key}={value}")?;
        }
    }
    writeln!(f)
}

fn write_each<'a, T: Display>(
    f: &mut Formatter<'_>,
    key: &str,
    entry: &'a AcceptedCase,
    value: impl Fn(&'a Scored) -> Option<T>,
) -> fmt::Result {
    write_list(f, key, entry.trials.iter().map(value))
}

/// One value for each trial, with `?` for an unknown one.
fn write_list<T: Display>(
    f: &mut Formatter<'_>,
    key: &str,
    values: impl Iterator<Item = Option<T>>,
) -> fmt::Result {
    write!(f, " {key}")?;
    for (index, value) in values.enumerate() {
        f.write_str(if index == 0 { "=" } else { "," })?;
        match value {
            Some(value) => value.fmt(f)?,
            None => f.write_str("?")?,
        }
    }
    Ok(())
}

/// A name: bare where that is unambiguous, else a JSON string.
struct Word<'a>(&'a str);

impl Display for Word<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_bare = |c: char| c.is_alphanumeric() || (c.is_ascii_graphic() && c != '"');
        if !self.0.is_empty() && self.0.chars().all(is_bare) {
            return f.write_str(self.0);
        }
        f.write_str(&serde_json::to_string(self.0).map_err(|_| fmt::Error)?)
    }
}
