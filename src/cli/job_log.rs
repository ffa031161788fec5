//! Keeps users' text from acting as a workflow command in a GitHub job's log.

use std::io::{self, Write};

pub(super) fn is_github_job() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// `out` itself, or in a GitHub job a writer that escapes commands. It holds back an unfinished line.
pub(super) fn escaped(out: impl Write + 'static) -> Box<dyn Write> {
    if is_github_job() { Box::new(Escaped { out, line: Vec::new() }) } else { Box::new(out) }
}

struct Escaped<W> {
    out: W,
    line: Vec<u8>,
}

impl<W: Write> Escaped<W> {
    /// The runner obeys `::` at the start of a line, and `##[` anywhere in it. The escapes are those of JSON,
    /// so a JSON report keeps its value.
    fn end_line(&mut self) -> io::Result<()> {
        let mut line = String::from_utf8_lossy(&self.line).replace("##[", r"##\u005b");
        self.line.clear();
        if line.trim_start().starts_with("::") {
            line = line.replacen(':', r"\u003a", 1);
        }
        self.out.write_all(line.as_bytes())
    }
}

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                self.end_line()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.end_line()?;
        self.out.flush()
    }
}
