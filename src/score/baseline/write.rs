//! The baseline as text. It holds no totals, so that branches which accept different cases merge.

use std::fmt::{self, Display, Formatter};

use super::{Accepted, Baseline, Entry, FORMAT, INGREDIENTS, Scored};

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

fn write_header(f: &mut Formatter<'_>, accepted: &Accepted) -> fmt::Result {
    f.write_str("  ingredients")?;
    for (name, mark) in INGREDIENTS.iter().zip(accepted.ingredients) {
        write!(f, " {name}={mark}")?;
    }
    writeln!(f)?;
    for (model, rates) in &accepted.rates {
        write!(f, "  rates {} input={} output={}", Word(model), rates.input, rates.output)?;
        write_optional(f, [("cache_read", rates.cache_read), ("cache_write", rates.cache_write)])?;
    }
    for (model, versions) in &accepted.versions {
        for version in versions {
            writeln!(f, "  version {} {}", Word(model), Word(version))?;
        }
    }
    Ok(())
}

fn write_entry(f: &mut Formatter<'_>, entry: &Entry) -> fmt::Result {
    let passes = entry.passes();
    write!(f, "  passed {passes}/{}", entry.trials.len())?;
    if passes > 0 && !entry.always_passed() {
        write_each(f, "each", entry, |trial| Some(if trial.passed { "pass" } else { "fail" }))?;
    }
    if entry.flaky {
        f.write_str(" flaky=true")?;
    }
    write_each(f, "rounds", entry, |trial| Some(trial.rounds))?;
    write_each(f, "tokens", entry, |trial| trial.tokens)?;
    if !entry.tools.is_empty() {
        f.write_str("\n  tools")?;
        entry.tools.iter().try_for_each(|tool| write!(f, " {}", Word(tool)))?;
    }
    writeln!(f)?;
    for (model, usage) in &entry.usage {
        let Some(usage) = usage else {
            writeln!(f, "  usage {} unknown", Word(model))?;
            continue;
        };
        write!(f, "  usage {} input={} output={}", Word(model), usage.input, usage.output)?;
        let parts = [
            ("cache_read", usage.cache_read),
            ("cache_write", usage.cache_write),
            ("reasoning", usage.reasoning),
        ];
        write_optional(f, parts.map(|(key, count)| (key, (count > 0).then_some(count))))?;
    }
    f.write_str("  ids")?;
    write_each(f, "traces", entry, |trial| trial.trace.as_deref())?;
    write_each(f, "samples", entry, |trial| Some(trial.sample))?;
    writeln!(f, " checks={}", entry.checks)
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

/// One value for each trial, with `?` for an unknown one.
fn write_each<'a, T: Display>(
    f: &mut Formatter<'_>,
    key: &str,
    entry: &'a Entry,
    value: impl Fn(&'a Scored) -> Option<T>,
) -> fmt::Result {
    write!(f, " {key}")?;
    for (index, trial) in entry.trials.iter().enumerate() {
        f.write_str(if index == 0 { "=" } else { "," })?;
        match value(trial) {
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
