//! Token counts, under whichever names a framework gives them.

use serde_json::Value;

use crate::chat::{Protocol, Usage};
use crate::wire::{self, lenient::Lenient};

// Names are compared in lower case, with letters and digits alone. An earlier one wins.
const INPUT: &[&str] = &[
    "inputtokens",
    "prompttokens",
    "prompt",
    "input",
    "inputtokenstotal",
    "inputtokencount",
    "prompttokencount",
    "requesttokens",
    "promptevalcount",
];
const OUTPUT: &[&str] = &[
    "outputtokens",
    "completiontokens",
    "completion",
    "output",
    "outputtokenstotal",
    "outputtokencount",
    "candidatestokencount",
    "responsetokens",
    "evalcount",
];
const TOTAL: &[&str] = &["totaltokens", "total", "totaltokencount"];
const CACHE_READ: &[&str] = &["cacheread", "cached", "cachehit"];
const CACHE_WRITE: &[&str] = &["cachewrite", "cachecreation"];
const REASONING: &[&str] = &["reasoning", "thought", "thinking"];

/// Numbers by name. A nested one has the names above it in front of its own.
#[derive(Default)]
struct Counts(Vec<(String, u64)>);

impl Counts {
    fn add(&mut self, name: &str, value: &Value) {
        for (inner, value) in value.as_object().into_iter().flatten() {
            self.add(&format!("{name}{inner}"), value);
        }
        let letters = || name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase());
        self.0.extend(value.number().map(|count| (letters().collect(), count)));
    }

    fn named(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|wanted| Some(self.0.iter().find(|(name, _)| name == wanted)?.1))
    }

    fn holding<'a>(&'a self, words: &'a [&str]) -> impl Iterator<Item = u64> + 'a {
        let is_it = |name: &str| !name.contains("uncached") && words.iter().any(|word| name.contains(word));
        self.0.iter().filter(move |(name, _)| is_it(name)).map(|(_, count)| *count)
    }

    fn usage(&self) -> Option<Usage> {
        let (input, output, total) = (self.named(INPUT), self.named(OUTPUT), self.named(TOTAL));
        let rest = |side: Option<u64>| total?.checked_sub(side?);
        self.with_sides(input.or_else(|| rest(output))?, output.or_else(|| rest(input))?)
    }

    /// What a total holds beyond its two sides is the cached input if that fits, and else reasoning.
    fn with_sides(&self, input: u64, output: u64) -> Option<Usage> {
        let [cache_read, cache_write, reasoning] =
            [CACHE_READ, CACHE_WRITE, REASONING].map(|words| self.holding(words).max().unwrap_or(0));
        let mut usage = Usage { input, cache_read, cache_write, output, reasoning };
        let (total, cached) = (self.named(TOTAL).unwrap_or(0), cache_read.saturating_add(cache_write));
        let rest = total.saturating_sub(usage.total());
        if cached > input || rest > 0 && (rest == cached || rest == cached.saturating_add(reasoning)) {
            usage.input = input.saturating_add(cached);
        }
        let rest = total.saturating_sub(usage.total());
        usage.output = output.saturating_add(if rest == 0 && reasoning > output { reasoning } else { rest });
        usage.reasoning = reasoning.max(rest);
        // Zeros mean that nobody counted.
        Some(usage).filter(|_| input > 0 || output > 0)
    }
}

/// A usage object of any provider or framework.
pub(super) fn read(usage: &Value) -> Option<Usage> {
    let has = |names: &[&str]| !usage.either(names).is_null();
    // Anthropic's input leaves out the cached part, and only a total can say that someone has added it.
    if has(&["input_tokens"])
        && has(&["cache_read_input_tokens", "cache_creation_input_tokens"])
        && !has(&["total_tokens"])
    {
        return wire::decode_usage(Protocol::Anthropic, usage);
    }
    wire::decode_usage(Protocol::Gemini, usage).or_else(|| {
        let mut counts = Counts::default();
        counts.add("", usage);
        counts.usage()
    })
}

/// All the tokens that a usage object counts, even if it does not say of which side.
pub(super) fn total(usage: &Value) -> Option<u64> {
    let mut counts = Counts::default();
    counts.add("", usage);
    read(usage).map(Usage::total).or(counts.named(TOTAL)).filter(|total| *total > 0)
}

/// The counts among a span's attributes.
pub(super) fn of_attributes(attributes: &Value) -> Option<Usage> {
    const PREFIXES: &[&str] =
        &["gen_ai.usage.", "gen_ai.aggregated_usage.", "llm.token_count.", "llm.usage.", "ai.usage."];
    let mut counts = Counts::default();
    for prefix in PREFIXES {
        for (name, value) in attributes.as_object()? {
            name.strip_prefix(prefix).into_iter().for_each(|name| counts.add(name, value));
        }
    }
    counts.usage()
}

/// Langfuse's counts do not overlap: the input is the sum of all that have `input` in their name. An
/// application may also have passed on its provider's own object.
pub(super) fn of_langfuse(details: &Value) -> Option<Usage> {
    let mut counts = Counts::default();
    counts.add("", details);
    let (Some(input), Some(output)) = (counts.named(&["input"]), counts.named(&["output"])) else {
        return read(details);
    };
    let sum = |side| counts.holding(&[side]).fold(0, u64::saturating_add);
    match counts.named(TOTAL) == input.checked_add(output) {
        true => counts.with_sides(input, output),
        false => counts.with_sides(sum("input"), sum("output")),
    }
}
