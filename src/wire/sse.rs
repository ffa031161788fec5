//! Server-sent events. Every protocol repeats an event's name in its data, so only data is read.
//! An error that a server reports in some other way is turned into data that holds an `error`.

use std::fmt::{Display, Write};

use serde_json::{Value, json};

use super::failure::is_error;

/// The data that ends a stream in OpenAI's style.
pub(super) const DONE: &str = "[DONE]";

/// Finds events in bytes that may be cut anywhere.
#[derive(Debug, Default)]
pub(super) struct Decoder {
    line: Vec<u8>,
    data: String,
    is_error: bool,
    after_carriage_return: bool,
}

impl Decoder {
    /// The data of each event that `chunk` completes.
    pub fn feed(&mut self, mut chunk: &[u8]) -> Vec<String> {
        let mut events = Vec::new();
        while let Some(&first) = chunk.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) else { break };
            self.line.extend_from_slice(&chunk[..end]);
            self.after_carriage_return = chunk[end] == b'\r';
            events.extend(self.end_line());
            chunk = &chunk[end + 1..];
        }
        self.line.extend_from_slice(chunk);
        events
    }

    /// The data of a last event that no blank line closed.
    pub fn finish(mut self) -> Option<String> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<String> {
        if self.line.is_empty() {
            let data = std::mem::take(&mut self.data);
            if std::mem::take(&mut self.is_error) {
                return Some(as_error(data.trim()));
            }
            return Some(data.trim().to_owned()).filter(|data| !data.is_empty());
        }
        let line = String::from_utf8_lossy(&self.line);
        let line = line.trim_start_matches('\u{feff}');
        let (field, value) = line.split_once(':').unwrap_or_default();
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" | "error" => self.data.extend([value, "\n"]),
            "{\"error\"" => self.data.extend([line, "\n"]),
            _ => {}
        }
        self.is_error |= field == "error" || (field, value.trim()) == ("event", "error");
        self.line.clear();
        None
    }
}

fn as_error(data: &str) -> String {
    match serde_json::from_str::<Value>(data) {
        Ok(event) if is_error(&event) => data.to_owned(),
        Ok(event @ Value::Object(_)) => json!({"type": "error", "error": event}).to_string(),
        _ => json!({"type": "error", "message": data}).to_string(),
    }
}

/// Appends one event to `stream`. `data` must be a single line.
pub(super) fn write(stream: &mut String, name: Option<&str>, data: impl Display) {
    if let Some(name) = name {
        let _ = writeln!(stream, "event: {}", name.escape_debug());
    }
    let _ = write!(stream, "data: {data}\n\n");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_bytes_are_cut() {
        let stream = "\u{feff}data: 那个🙂\r\n\r\n: comment\n\nevent: x\rdata:a\r\ndata: b\r\rdata: last";
        for size in 1..=stream.len() {
            let mut decoder = Decoder::default();
            let mut events: Vec<_> = stream.as_bytes().chunks(size).flat_map(|it| decoder.feed(it)).collect();
            events.extend(decoder.finish());
            assert_eq!(events, ["那个🙂", "a\nb", "last"], "chunks of {size}");
        }
    }
}
