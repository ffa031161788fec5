//! Replaces e-mail addresses, phone numbers and card numbers: the same one always in the same way.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;
use serde::Serialize;

use crate::store::FlatTrace;
use crate::trace::{Step, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Personal {
    Email,
    Phone,
    Card,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Replacement {
    pub kind: Personal,
    pub original: String,
    pub stand_in: String,
}

/// A phone number keeps its country and area code, and these last digits change.
const SUBSCRIBER_DIGITS: usize = 7;

const SHAPES: &[(Personal, &str)] = &[
    (Personal::Email, r"[A-Za-z0-9][A-Za-z0-9._%+-]{0,63}@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"),
    (Personal::Card, r"(?:[3-6]\d|2[2-7])\d{11,17}"),
    (Personal::Card, r"[2-6]\d{3}(?:[ -]\d{4}){3}[ -]\d{3}"),
    (Personal::Card, r"[2-6]\d{3}(?:(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})"),
    // Chinese mobiles and landlines, any number with a country code, then North American and British forms.
    (Personal::Phone, r"(?:(?:\+|00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}"),
    (Personal::Phone, r"(?:\(0\d{2,3}\) ?|0\d{2,3}[ -])\d{3,4}[ -]?\d{4}"),
    (Personal::Phone, r"\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d(?:[ .-]?\d){5,11}"),
    (Personal::Phone, r"(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}"),
    (Personal::Phone, r"0[1-9]\d{3} \d{3} ?\d{3}"),
];

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the shapes are valid")
}

static PATTERNS: LazyLock<Vec<(Personal, Regex)>> =
    LazyLock::new(|| SHAPES.iter().map(|(kind, shape)| (*kind, compile(shape))).collect());
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| compile(r"\\(?:u[0-9A-Fa-f]{4}|[nrt])"));
/// The content of an image or a PDF, in which digits line up by chance.
static BASE64: LazyLock<Regex> = LazyLock::new(|| compile(r"[A-Za-z0-9+/]{200,}"));

#[derive(Default)]
pub(super) struct Anonymiser {
    /// Each distinct value's number, however it is punctuated.
    numbers: HashMap<Personal, HashMap<String, usize>>,
    replacements: Vec<Replacement>,
    replaced: HashMap<String, usize>,
}

impl Anonymiser {
    /// The providers' own bytes are dropped, since a stream may cut a value across its events.
    pub fn trace(&mut self, mut trace: Trace) -> Result<Trace, String> {
        for step in &mut trace.steps {
            if let Step::Model(round) = step {
                Arc::make_mut(round).exchange.response = None;
            }
        }
        let header = std::mem::take(&mut trace.header);
        let text = serde_json::to_string(&FlatTrace::of(&trace)).map_err(|error| error.to_string())?;
        let flat: FlatTrace = serde_json::from_str(&self.text(&text)).map_err(|error| error.to_string())?;
        Ok(Trace { header, ..flat.into_trace()? })
    }

    pub fn into_replacements(self) -> Vec<Replacement> {
        self.replacements
    }

    /// Works on plain text and on JSON at any depth of quoting, and leaves JSON valid.
    pub fn text(&mut self, text: &str) -> String {
        let (mut replaced, mut from) = (String::with_capacity(text.len()), 0);
        for (range, kind) in find(text) {
            if range.start >= from {
                replaced += &text[from..range.start];
                from = range.end;
                replaced += self.stand_in(kind, &text[range]);
            }
        }
        replaced + &text[from..]
    }

    fn stand_in(&mut self, kind: Personal, original: &str) -> &str {
        if !self.replaced.contains_key(original) {
            let digits = digits_of(original);
            let identity = match kind {
                Personal::Email => original.to_ascii_lowercase(),
                Personal::Phone => digits[digits.len() - SUBSCRIBER_DIGITS..].to_owned(),
                Personal::Card => digits.clone(),
            };
            let known = self.numbers.entry(kind).or_default();
            let next = known.len() + 1;
            let number = *known.entry(identity).or_insert(next);
            let stand_in = match kind {
                Personal::Email => format!("person{number}@example.com"),
                Personal::Phone => with_last_digits(original, &(5_550_100 + number).to_string()),
                Personal::Card => {
                    let body = format!("{}{number:0width$}", &digits[..2], width = digits.len() - 3);
                    let whole =
                        (0..10).map(|check| format!("{body}{check}")).find(|whole| passes_luhn(whole));
                    with_last_digits(original, &whole.expect("one check digit fits"))
                }
            };
            self.replaced.insert(original.to_owned(), self.replacements.len());
            self.replacements.push(Replacement { kind, original: original.to_owned(), stand_in });
        }
        &self.replacements[self.replaced[original]].stand_in
    }
}

/// Every candidate by where it starts, the longest first.
fn find(text: &str) -> Vec<(Range<usize>, Personal)> {
    // The `n` of `\n` is no part of the word after it.
    let mut bytes = text.as_bytes().to_vec();
    let skipped = ESCAPE.find_iter(text.as_bytes()).chain(BASE64.find_iter(text.as_bytes()));
    skipped.for_each(|found| bytes[found.range()].fill(b'"'));
    let mut found = Vec::new();
    for (kind, pattern) in PATTERNS.iter() {
        let mut from = 0;
        while let Some(range) = pattern.find_at(&bytes, from).map(|found| found.range()) {
            let is_real = is_real(*kind, &bytes, range.clone());
            from = if is_real { range.end } else { range.start + 1 };
            found.extend(is_real.then_some((range, *kind)));
        }
    }
    found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    found
}

fn is_real(kind: Personal, bytes: &[u8], range: Range<usize>) -> bool {
    let value = String::from_utf8_lossy(&bytes[range.clone()]);
    // Part of an id, of a decimal or of a longer run of groups.
    let is_joined = |near: Option<&u8>, far: Option<&u8>, glue: &[u8]| {
        near.is_some_and(|near| {
            near.is_ascii_alphanumeric()
                || *near == b'_'
                || glue.contains(near) && far.is_some_and(u8::is_ascii_digit)
        })
    };
    let before = |distance: usize| range.start.checked_sub(distance).map(|at| &bytes[at]);
    let stands_alone = !is_joined(before(1), before(2), b".-")
        && !is_joined(bytes.get(range.end), bytes.get(range.end + 1), b".");
    let is_decimal = value.matches('.').count() == 1 && !value.contains([' ', '-', '(']);
    match kind {
        Personal::Email => !value.contains("@2x.") && !value.contains("@3x."),
        Personal::Phone => stands_alone && !is_decimal && digits_of(&value).len() > SUBSCRIBER_DIGITS,
        Personal::Card => stands_alone && passes_luhn(&digits_of(&value)),
    }
}

fn digits_of(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// `original` with its punctuation, and `digits` in place of its last ones.
fn with_last_digits(original: &str, digits: &str) -> String {
    let mut digits = digits.chars().rev();
    let backwards: Vec<char> = original
        .chars()
        .rev()
        .map(|c| if c.is_ascii_digit() { digits.next().unwrap_or(c) } else { c })
        .collect();
    backwards.into_iter().rev().collect()
}

fn passes_luhn(digits: &str) -> bool {
    let weighted = digits.bytes().rev().enumerate().map(|(place, digit)| {
        let value = u32::from(digit - b'0') << (place % 2);
        value / 10 + value % 10
    });
    weighted.sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_value_gets_one_stand_in_however_it_is_written() {
        let mut anonymiser = Anonymiser::default();
        for (text, expected) in [
            ("邮箱Li.Wei@corp.cn，电话13812345678。", "邮箱person1@example.com，电话13815550101。"),
            (
                r#"{"to":"a\nli.wei@corp.cn","tel":13812345678}"#,
                r#"{"to":"a\nperson1@example.com","tel":13815550101}"#,
            ),
            (r"\u7535+86 138-1234-5678", r"\u7535+86 138-1555-0101"),
            (
                "021-64385000, +44 20 7946 0958 or (415) 867-5309.",
                "021-65550102, +44 20 7555 0103 or (415) 555-0104.",
            ),
            ("4111 1111 1111 1111 123 and 4111111111111111", "4100 0000 0000 0019 123 and 4100000000000019"),
        ] {
            assert_eq!(anonymiser.text(text), expected);
        }
        assert_eq!(anonymiser.into_replacements().len(), 9);
    }

    #[test]
    fn other_numbers_stay() {
        let text = "SF13812345678 4111111111111112 2026-08-24T10:00:00+08:00 0.13812345678 1787565600000 \
                    +1234.56789 20260824001 logo@2x.png v1.2.3 192.168.100.1234 call_13812345678";
        assert_eq!(Anonymiser::default().text(text), text);
    }
}
