//! Reads JSON and URL escapes while keeping track of where each character was written.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

use crate::chat::Json;

/// JSON in a string in JSON is followed this deep.
pub(super) const DEEPEST: usize = 4;

pub(super) struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// The offset after each escape, in `text` and as written.
    ends: Vec<(usize, usize)>,
    /// The same for a layer of escapes around those.
    outer_ends: Vec<(usize, usize)>,
}

impl<'a> Decoded<'a> {
    /// What is no escape stays as it is.
    pub fn of_json(written: &'a str) -> Self {
        Self::new(written, &['\\'], |rest| {
            let unit = |at: usize| u16::from_str_radix(rest.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
            let letter = match *rest.as_bytes().get(1)? {
                b'u' => {
                    let letter = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
                    return Some((letter, 6 * letter.len_utf16()));
                }
                b'n' => '\n',
                b'r' => '\r',
                b't' => '\t',
                b'b' => '\u{8}',
                b'f' => '\u{c}',
                same @ (b'"' | b'\\' | b'/' | b'\'') => same.into(),
                _ => return None,
            };
            Some((letter, 2))
        })
    }

    /// The text with its escapes read, in each way that it may have been written. An address within an
    /// address has two layers, and so has JSON within JSON.
    pub fn layers(written: &'a str) -> impl Iterator<Item = Decoded<'a>> {
        let twice = |once: &Self, again: Decoded<'_>| Self {
            text: again.text.into_owned().into(),
            ends: again.ends,
            outer_ends: once.ends.clone(),
        };
        let json = written.contains('\\').then(|| Self::of_json(written));
        let url = written.contains('%').then(|| Self::of_url(written));
        let json_twice = json
            .as_ref()
            .filter(|_| written.contains(r"\\"))
            .map(|once| twice(once, Decoded::of_json(&once.text)));
        let url_twice = url
            .as_ref()
            .filter(|_| written.contains("%25"))
            .map(|once| twice(once, Decoded::of_url(&once.text)));
        [json, url, json_twice, url_twice].into_iter().flatten()
    }

    fn of_url(written: &'a str) -> Self {
        Self::new(written, &['%', '+'], |rest| {
            if rest.starts_with('+') {
                return Some((' ', 1));
            }
            let byte =
                |at: usize| u8::from_str_radix(rest.get(at * 3..at * 3 + 3)?.strip_prefix('%')?, 16).ok();
            let bytes: Vec<u8> = (0..4).map_while(byte).collect();
            let letter = bytes.utf8_chunks().next()?.valid().chars().next()?;
            Some((letter, 3 * letter.len_utf8()))
        })
    }

    /// `read` gives the character that the text at one of `starts` spells, and how many bytes that takes.
    fn new(written: &'a str, starts: &[char], read: impl Fn(&str) -> Option<(char, usize)>) -> Self {
        if !starts.iter().any(|start| written.contains(*start)) {
            return Self { text: written.into(), ends: Vec::new(), outer_ends: Vec::new() };
        }
        let (mut text, mut ends, mut rest) = (String::with_capacity(written.len()), Vec::new(), written);
        while let Some(at) = rest.bytes().position(|byte| starts.contains(&byte.into())) {
            let (letter, len) = read(&rest[at..]).unwrap_or((rest.as_bytes()[at].into(), 1));
            text += &rest[..at];
            text.push(letter);
            rest = &rest[at + len..];
            ends.push((text.len(), written.len() - rest.len()));
        }
        Self { text: (text + rest).into(), ends, outer_ends: Vec::new() }
    }

    /// Where a range of `text` was written, in a text that starts at `offset`.
    pub fn written(&self, range: &Range<usize>, offset: usize) -> Range<usize> {
        let through = |ends: &[(usize, usize)], at: usize| {
            let before = &ends[..ends.partition_point(|(end, _)| *end <= at)];
            before.last().map_or(at, |(end, written)| written + at - end)
        };
        let place = |at: usize| offset + through(&self.outer_ends, through(&self.ends, at));
        place(range.start)..place(range.end)
    }
}

/// `text` as it stands inside `depth` JSON strings.
pub(super) fn escaped(text: &str, depth: usize) -> String {
    (0..depth).fold(text.to_owned(), |text, _| {
        let quoted = Json::of(&text);
        quoted.as_str()[1..quoted.as_str().len() - 1].to_owned()
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    Key,
    String,
    Number,
    Object,
    Array,
    End,
    Comma,
}

/// The tokens of the valid JSON at `range`, less `true`, `false` and `null`. A string's range is
/// inside its quotes.
pub(super) fn tokens(text: &str, range: Range<usize>) -> impl Iterator<Item = (Token, Range<usize>)> {
    let (bytes, mut next) = (&text.as_bytes()[..range.end], range.start);
    std::iter::from_fn(move || {
        loop {
            let start = next;
            next += 1;
            let token = match bytes.get(start)? {
                b'{' => Token::Object,
                b'[' => Token::Array,
                b'}' | b']' => Token::End,
                b',' => Token::Comma,
                b'-' | b'0'..=b'9' => {
                    next += bytes[next..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                    Token::Number
                }
                b'"' => {
                    loop {
                        next += memchr::memchr2(b'"', b'\\', bytes.get(next..)?)? + 1;
                        if bytes[next - 1] == b'"' {
                            break;
                        }
                        next += 1;
                    }
                    let is_key = bytes[next..].trim_ascii_start().starts_with(b":");
                    return Some((if is_key { Token::Key } else { Token::String }, start + 1..next - 1));
                }
                _ => continue,
            };
            return Some((token, start..next));
        }
    })
}

pub(super) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The JSON objects and arrays in `text`, or all of it if it is one JSON string.
pub(super) fn json_ranges(text: &str) -> Vec<Range<usize>> {
    if text.starts_with('"') && is_json(text) {
        return std::iter::once(0..text.len()).collect();
    }
    let (mut ranges, mut from) = (Vec::new(), 0);
    while let Some(start) = memchr::memchr2(b'{', b'[', &text.as_bytes()[from..]).map(|at| from + at) {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
        if let Some(Err(error)) = values.next() {
            // Going on from the error, and not from the next bracket, keeps the search linear.
            let lines = text[start..].split_inclusive('\n').take(error.line().saturating_sub(1));
            let read = lines.map(str::len).sum::<usize>() + error.column();
            from = text.len().min(start + read.saturating_sub(1).max(1));
        } else {
            from = start + values.byte_offset();
            ranges.push(start..from);
        }
    }
    ranges
}
