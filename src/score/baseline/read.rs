//! Reads a baseline's text. Damage is an error: a guess could turn a regression green.

use std::borrow::Cow;
use std::collections::btree_map;
use std::iter::{Enumerate, Peekable};
use std::str::{FromStr, Lines};
use std::sync::Arc;

use super::{
    AcceptedCase, AcceptedCheck, AcceptedVariant, Baseline, CONFIG_PARTS, CheckDigest, FORMAT, Scored,
    Settings, ShortDigest,
};
use crate::chat::{Rates, Usage, Usd};
use crate::check::FINISHES;
use crate::score::Passes;
use crate::score::results::ModelSpend;
use crate::suite::Tolerance;
use crate::trace::BeyondTokens;

const REMEDY: &str = "restore the file from git, or delete it and run `evalharness accept`";

/// A baseline could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{origin}:{line}: {fault}")]
pub struct BaselineError {
    origin: String,
    line: usize,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("this baseline has format {0}, and this evalharness reads up to format {FORMAT}; upgrade it")]
    Newer(u32),
    #[error("the baseline has an unresolved merge conflict; keep either side, then run `evalharness accept`")]
    Conflict,
    #[error("the baseline is damaged: {0}; {REMEDY}")]
    Damaged(String),
}

type Parsed<T> = Result<T, Fault>;

fn damaged<T>(cause: impl Into<String>) -> Parsed<T> {
    Err(Fault::Damaged(cause.into()))
}

impl Baseline {
    /// `origin` names the text in errors.
    pub fn parse(text: &str, origin: &str) -> Result<Baseline, BaselineError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut reader = Reader { lines: text.lines().enumerate().peekable(), number: 1 };
        reader.baseline().map_err(|fault| {
            // A conflict explains whatever else looks wrong.
            let (line, fault) = match text.lines().position(is_conflict_marker) {
                Some(index) => (index + 1, Fault::Conflict),
                None => (reader.number, fault),
            };
            BaselineError { origin: origin.into(), line, fault }
        })
    }
}

fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker))
}

struct Reader<'a> {
    lines: Peekable<Enumerate<Lines<'a>>>,
    /// The line that an error is about.
    number: usize,
}

impl<'a> Reader<'a> {
    /// The next line that says something.
    fn peek(&mut self) -> Option<(usize, &'a str)> {
        let is_blank =
            |(_, line): &(usize, &str)| matches!(line.trim_ascii().bytes().next(), None | Some(b'#'));
        while self.lines.next_if(is_blank).is_some() {}
        self.lines.peek().map(|(index, line)| (index + 1, line.trim_ascii()))
    }

    /// The rest of the next line, if it starts with `keyword`.
    fn take(&mut self, keyword: &str) -> Option<Words<'a>> {
        let (number, line) = self.peek()?;
        let rest = line.strip_prefix(keyword)?.strip_prefix([' ', '\t'])?;
        self.lines.next();
        self.number = number;
        Some(Words(rest.trim_ascii_start()))
    }

    fn require(&mut self, keyword: &str) -> Parsed<Words<'a>> {
        self.take(keyword).map_or_else(|| self.unexpected(&format!("`{keyword}`")), Ok)
    }

    fn unexpected<T>(&mut self, wanted: &str) -> Parsed<T> {
        let Some((number, line)) = self.peek() else {
            return damaged(format!("expected {wanted}, found the end of the file"));
        };
        self.number = number;
        damaged(format!("expected {wanted}, found {}", excerpt(line)))
    }

    fn baseline(&mut self) -> Parsed<Baseline> {
        let format = parse(self.require("format")?.0)?;
        match format {
            // Each format only adds lines and fields that may be absent.
            1..=FORMAT => {}
            0 => return damaged("there is no format 0"),
            newer => return Err(Fault::Newer(newer)),
        }
        let mut baseline = Baseline::default();
        while let Some(words) = self.take("variant") {
            let slot = vacant(&mut baseline.variants, words)?;
            let entries = slot.insert(self.variant()?).cases.values_mut();
            entries.for_each(|entry| entry.holds_only_rounds |= format == 1);
        }
        match self.peek() {
            Some(_) => self.unexpected("`case` or `variant`"),
            None => Ok(baseline),
        }
    }

    fn variant(&mut self) -> Parsed<AcceptedVariant> {
        let mut accepted = AcceptedVariant::default();
        let mut words = self.require("ingredients")?;
        for (key, mark) in CONFIG_PARTS.iter().zip(&mut accepted.config) {
            *mark = words.required(key)?;
        }
        words.end()?;
        if let Some(mut words) = self.take("settings") {
            let mut tolerance = Tolerance {
                rounds: words.amount("rounds")?,
                tokens: words.amount("tokens")?,
                cost: words.amount("cost")?,
                ..Tolerance::default()
            };
            tolerance.scores = words.field("scores").map_or(Ok(tolerance.scores), amount)?;
            let confirm = words.optional("confirm")?;
            words.end()?;
            while let Some(mut words) = self.take("tolerance") {
                tolerance.named_scores.insert(words.name()?.into(), words.amount("fall")?);
                words.end()?;
            }
            accepted.settings = Some(Settings { tolerance, confirm });
        }
        while let Some(mut words) = self.take("rates") {
            let model = words.name()?.into_owned();
            let rates = Rates {
                input: words.amount("input")?,
                output: words.amount("output")?,
                cache_read: words.field("cache_read").map(amount).transpose()?,
                cache_write: words.field("cache_write").map(amount).transpose()?,
                search: words.field("search").map(amount).transpose()?,
                file_search: None,
            };
            words.end()?;
            accepted.rates.insert(model, rates);
        }
        while let Some(mut words) = self.take("version") {
            accepted.versions.entry(words.name()?.into()).or_default().insert(words.name()?.into());
            words.end()?;
        }
        while let Some(words) = self.take("case") {
            let slot = vacant(&mut accepted.cases, words)?;
            slot.insert(self.entry()?);
        }
        Ok(accepted)
    }

    fn entry(&mut self) -> Parsed<AcceptedCase> {
        let mut entry = scores(self.require("passed")?)?;
        if let Some(mut words) = self.take("record") {
            entry.earlier = words.field("earlier").map(outcomes).transpose()?.unwrap_or_default();
            entry.extra = words.field("extra").map(ratio).transpose()?.unwrap_or_default();
            words.end()?;
        }
        entry.failed = self.names("failed")?;
        if let Some(mut words) = self.take("checks") {
            while !words.0.is_empty() {
                entry.checks.push(words.check()?);
            }
        }
        let is_listed =
            |name: &str| name == FINISHES || entry.checks.iter().any(|check| *check.name == *name);
        if let Some(name) = entry.failed.iter().find(|name| !is_listed(name)) {
            return damaged(format!("the failed check {} is not among `checks`", excerpt(name)));
        }
        while let Some(mut words) = self.take("score") {
            let (name, mut scores) = (words.name()?.into(), vec![None; entry.trials.len()]);
            words.each("each", &mut scores, |slot, score| known(score, finite).map(|score| *slot = score))?;
            words.end()?;
            entry.scores.push((name, scores));
        }
        entry.tools = self.names("tools")?;
        while let Some(words) = self.take("usage") {
            entry.usage.push(usage(words)?);
        }
        if entry.usage.is_empty() && entry.trials.iter().any(|trial| trial.tokens > Some(0)) {
            return self.unexpected("`usage`");
        }
        while let Some(words) = self.take("start") {
            entry.start.push(usage(words)?);
        }
        let mut words = self.require("ids")?;
        words.each("traces", &mut entry.trials, |trial, id| known(id, parse).map(|id| trial.trace = id))?;
        words
            .each("samples", &mut entry.trials, |trial, mark| parse(mark).map(|mark| trial.sample = mark))?;
        entry.checks_digest = words.required("checks")?;
        words.end()?;
        Ok(entry)
    }

    fn names(&mut self, keyword: &str) -> Parsed<Vec<Arc<str>>> {
        let mut names = Vec::new();
        if let Some(mut words) = self.take(keyword) {
            while !words.0.is_empty() {
                names.push(words.name()?.into());
            }
        }
        Ok(names)
    }
}

fn vacant<'m, K: Ord + From<String>, V>(
    map: &'m mut btree_map::BTreeMap<K, V>,
    mut words: Words<'_>,
) -> Parsed<btree_map::VacantEntry<'m, K, V>> {
    let name = words.name()?;
    words.end()?;
    match map.entry(name.to_string().into()) {
        btree_map::Entry::Vacant(slot) => Ok(slot),
        btree_map::Entry::Occupied(_) => damaged(format!("{} is listed twice", excerpt(&name))),
    }
}

fn scores(mut words: Words<'_>) -> Parsed<AcceptedCase> {
    let score = words.bare();
    let (passes, count) = match ratio(score) {
        // Every trial takes room on this line, which bounds what a damaged count can allocate.
        Ok(Passes { passes, trials }) if (1..=words.0.len()).contains(&trials) => (passes, trials),
        _ => return damaged(format!("{} is not the passes and trials of this line", excerpt(score))),
    };
    let blank = Scored { passed: passes > 0, ..Scored::default() };
    let mut entry = AcceptedCase { trials: vec![blank; count], ..AcceptedCase::default() };
    if passes > 0 && passes < count {
        words.each("each", &mut entry.trials, |trial, outcome| {
            trial.passed = outcome == "pass";
            if trial.passed || outcome == "fail" { Ok(()) } else { unreadable(outcome) }
        })?;
        if entry.passes() != passes {
            return damaged(format!("`each` does not add up to {score}"));
        }
    }
    entry.flaky = words.optional("flaky")?.unwrap_or(false);
    entry.critical = words.optional("critical")?.unwrap_or(false);
    entry.holds_only_rounds = words.optional("only_rounds")?.unwrap_or(false);
    words.each("rounds", &mut entry.trials, |trial, rounds| {
        parse(rounds).map(|rounds| trial.rounds = rounds)
    })?;
    words.each("tokens", &mut entry.trials, |trial, tokens| {
        known(tokens, parse).map(|tokens| trial.tokens = tokens)
    })?;
    if words.0.starts_with("cost=") {
        words.each("cost", &mut entry.trials, |trial, cost| {
            known(cost, dollars).map(|cost| trial.cost = cost)
        })?;
    }
    words.end()?;
    Ok(entry)
}

fn usage(mut words: Words<'_>) -> Parsed<ModelSpend> {
    let model = words.name()?.into_owned();
    let usage = if words.0.split_ascii_whitespace().next() == Some("unknown") {
        words.bare();
        None
    } else {
        Some(Usage {
            input: words.required("input")?,
            output: words.required("output")?,
            cache_read: words.optional("cache_read")?.unwrap_or(0),
            cache_write: words.optional("cache_write")?.unwrap_or(0),
            reasoning: words.optional("reasoning")?.unwrap_or(0),
        })
    };
    let cost = words.field("cost").map(dollars).transpose()?;
    let beyond_tokens = BeyondTokens {
        searches: words.optional("searches")?.unwrap_or(0),
        extra: words.field("extra").map(dollars).transpose()?.unwrap_or_default(),
        is_billed: words.optional("billed")?.unwrap_or(false),
    };
    let is_auxiliary = words.optional("auxiliary")?.unwrap_or(false);
    words.end()?;
    Ok(ModelSpend { model, is_auxiliary, usage, cost, beyond_tokens })
}

/// What is left of a line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn advance(&mut self, length: usize) -> &'a str {
        let (word, rest) = self.0.split_at(length);
        self.0 = rest.trim_ascii_start();
        word
    }

    fn bare(&mut self) -> &'a str {
        self.advance(memchr::memchr2(b' ', b'\t', self.0.as_bytes()).unwrap_or(self.0.len()))
    }

    fn name(&mut self) -> Parsed<Cow<'a, str>> {
        if !self.0.is_empty() && !self.0.starts_with('"') {
            return Ok(self.bare().into());
        }
        let mut strings = serde_json::Deserializer::from_str(self.0).into_iter::<String>();
        let Some(Ok(name)) = strings.next() else {
            return damaged("a name is missing or badly quoted");
        };
        self.advance(strings.byte_offset());
        Ok(name.into())
    }

    fn field(&mut self, key: &str) -> Option<&'a str> {
        self.0 = self.0.strip_prefix(key)?.strip_prefix('=')?;
        Some(self.bare())
    }

    fn required_field(&mut self, key: &str) -> Parsed<&'a str> {
        self.field(key).map_or_else(|| damaged(format!("expected `{key}=`, found {}", excerpt(self.0))), Ok)
    }

    fn optional<T: FromStr>(&mut self, key: &str) -> Parsed<Option<T>> {
        self.field(key).map(parse).transpose()
    }

    fn required<T: FromStr>(&mut self, key: &str) -> Parsed<T> {
        parse(self.required_field(key)?)
    }

    fn amount(&mut self, key: &str) -> Parsed<f64> {
        amount(self.required_field(key)?)
    }

    /// Reads `name=digest`. A bare name may hold `=` itself.
    fn check(&mut self) -> Parsed<AcceptedCheck> {
        let (name, hex) = if self.0.starts_with('"') {
            (self.name()?, self.required_field("")?)
        } else {
            let word = self.bare();
            word.rsplit_once('=').map_or_else(|| unreadable(word), |(name, hex)| Ok((name.into(), hex)))?
        };
        match u32::from_str_radix(hex, 16) {
            Ok(bits) if hex.len() == 6 => Ok(AcceptedCheck { name: name.into(), digest: CheckDigest(bits) }),
            _ => unreadable(hex),
        }
    }

    /// Reads a field that has one value for each trial.
    fn each<T>(
        &mut self,
        key: &str,
        trials: &mut [T],
        set: impl Fn(&mut T, &str) -> Parsed<()>,
    ) -> Parsed<()> {
        let values = self.required_field(key)?.split(',');
        if values.clone().count() != trials.len() {
            return damaged(format!("`{key}` needs one value for each trial"));
        }
        trials.iter_mut().zip(values).try_for_each(|(trial, value)| set(trial, value))
    }

    fn end(self) -> Parsed<()> {
        if self.0.is_empty() { Ok(()) } else { unreadable(self.0) }
    }
}

impl FromStr for ShortDigest {
    type Err = ();

    fn from_str(hex: &str) -> Result<Self, ()> {
        u64::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 12).map(Self).ok_or(())
    }
}

fn parse<T: FromStr>(text: &str) -> Parsed<T> {
    text.parse().or_else(|_| unreadable(text))
}

fn known<T>(text: &str, read: fn(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    (text != "?").then(|| read(text)).transpose()
}

/// No comparison with `NaN` or `inf` would ever fail the gate.
fn finite(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map_or_else(|| unreadable(text), Ok)
}

fn amount(text: &str) -> Parsed<f64> {
    finite(text).and_then(|number| if number < 0.0 { unreadable(text) } else { Ok(number) })
}

fn dollars(text: &str) -> Parsed<Usd> {
    amount(text).map(Usd::from)
}

fn outcomes(signs: &str) -> Parsed<Vec<bool>> {
    signs
        .chars()
        .map(|sign| if matches!(sign, '+' | '-') { Ok(sign == '+') } else { unreadable(signs) })
        .collect()
}

fn ratio(text: &str) -> Parsed<Passes> {
    let (passes, trials) = text.split_once('/').unwrap_or_default();
    match (passes.parse::<u16>(), trials.parse::<u16>()) {
        (Ok(passes), Ok(trials)) if passes <= trials => {
            Ok(Passes { passes: passes.into(), trials: trials.into() })
        }
        _ => unreadable(text),
    }
}

fn unreadable<T>(text: &str) -> Parsed<T> {
    damaged(format!("cannot read {}", excerpt(text)))
}

fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}
