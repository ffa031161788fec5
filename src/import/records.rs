//! Cuts a stream into JSON records: lines, whole documents, or the elements of top-level arrays.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::Value;

/// The most that one record, or one YAML file, may take.
pub(super) const LARGEST_RECORD: usize = 512 << 20;

pub(super) fn too_large() -> io::Error {
    io::Error::other(format!("a record is over the limit of {} MB", LARGEST_RECORD >> 20))
}

pub(super) enum Piece {
    Record(Record),
    /// A top-level array closed.
    EndOfList,
}

pub(super) struct Record {
    /// Where it starts, from 1.
    pub line: usize,
    pub text: Vec<u8>,
}

impl Record {
    /// On an error: its line in the file, and its cause.
    pub fn parse(&self) -> Result<Value, (usize, String)> {
        let parsed = serde_json::from_slice(&self.text);
        parsed.or_else(|_| serde_json::from_slice(&without_lone_surrogates(&self.text))).map_err(|error| {
            let place = format!(" at line {} column {}", error.line(), error.column());
            let cause = error.to_string().replace(&place, "");
            (self.line + error.line().saturating_sub(1), format!("not valid JSON: {cause}"))
        })
    }
}

/// JavaScript writes half an emoji where it cuts a long text short.
fn without_lone_surrogates(json: &[u8]) -> Vec<u8> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("the pattern is valid")
    });
    let mend = |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| br"\ufffd").to_vec();
    ESCAPE.replace_all(json, mend).into_owned()
}

pub(super) struct Records<R> {
    input: R,
    line: usize,
    in_list: bool,
    ready: VecDeque<Record>,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: 1, in_list: false, ready: VecDeque::new() }
    }

    pub fn line(&self) -> usize {
        self.line
    }

    pub fn read(&mut self) -> io::Result<Option<Piece>> {
        while self.ready.is_empty() {
            match self.input.fill_buf()?.first().copied() {
                None if self.in_list => return Err(io::Error::other("the file ends inside a JSON list")),
                None => return Ok(None),
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b'\r' | b',') => {}
                Some(b'[') if !self.in_list => self.in_list = true,
                Some(b']') if self.in_list => {
                    self.in_list = false;
                    self.input.consume(1);
                    return Ok(Some(Piece::EndOfList));
                }
                Some(first) => {
                    self.cut(first)?;
                    continue;
                }
            }
            self.input.consume(1);
        }
        Ok(self.ready.pop_front().map(Piece::Record))
    }

    fn cut(&mut self, first: u8) -> io::Result<()> {
        let mut scan =
            Scan { is_bare: !matches!(first, b'{' | b'['), in_list: self.in_list, ..Scan::default() };
        let mut text = Vec::new();
        loop {
            let buffer = self.input.fill_buf()?;
            let (end, is_last) = (scan.end_in(buffer), buffer.is_empty());
            let taken = end.unwrap_or(buffer.len());
            text.extend_from_slice(&buffer[..taken]);
            self.input.consume(taken);
            if text.len() > LARGEST_RECORD {
                return Err(too_large());
            }
            if end.is_some() || is_last {
                break;
            }
        }
        let line = self.line;
        self.line += memchr::memchr_iter(b'\n', &text).count();
        text.truncate(text.trim_ascii_end().len());
        let lines = || {
            text.split(|byte| *byte == b'\n').enumerate().filter(|(_, text)| !text.trim_ascii().is_empty())
        };
        // A line that was cut short may have swallowed whole ones after it.
        if scan.depth > 0 && text.len() > 1 && lines().all(|(_, text)| text.starts_with(b"{")) {
            self.ready
                .extend(lines().map(|(offset, text)| Record { line: line + offset, text: text.to_vec() }));
        } else {
            self.ready.push_back(Record { line, text });
        }
        Ok(())
    }
}

/// Follows brackets and strings just far enough to find where a record ends.
#[derive(Default)]
struct Scan {
    /// It starts with no bracket, so it is a scalar or not JSON.
    is_bare: bool,
    in_list: bool,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    at_line_start: bool,
    expects_value: bool,
}

impl Scan {
    fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            let starts_line = std::mem::replace(&mut self.at_line_start, byte == b'\n');
            let ends_element = self.in_list && !self.in_string && matches!(byte, b',' | b']');
            let opens_next = starts_line && byte == b'{' && (self.in_string || !self.expects_value);
            if opens_next || self.is_bare && (byte == b'\n' || ends_element) {
                return Some(at);
            }
            at += 1;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => (self.in_string, self.expects_value) = (!self.in_string, false),
                b'\\' if self.in_string => self.is_escaped = true,
                b'\n' => {}
                _ if self.in_string => {
                    at += memchr::memchr3(b'"', b'\\', b'\n', &bytes[at..]).unwrap_or(bytes.len() - at);
                }
                _ if self.is_bare || byte.is_ascii_whitespace() => {}
                b'{' | b'[' => (self.depth, self.expects_value) = (self.depth + 1, byte == b'['),
                b'}' | b']' => {
                    (self.depth, self.expects_value) = (self.depth - 1, false);
                    if self.depth == 0 {
                        return Some(at);
                    }
                }
                _ => self.expects_value = matches!(byte, b',' | b':'),
            }
        }
        None
    }
}
