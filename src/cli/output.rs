//! Writes results to stdout.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::exit::Refusal;
use super::job_log::escaped;

const BUFFER_BYTES: usize = 64 << 10;

/// Styled text for people. Styles are dropped for a pipe or under `NO_COLOR`.
pub(super) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    let choice = anstream::AutoStream::choice(&io::stdout());
    match choice {
        anstream::ColorChoice::Never => finish(anstream::StripStream::new(escaped(buffered())), write),
        _ => finish(escaped(BufWriter::with_capacity(BUFFER_BYTES, anstream::stdout().lock())), write),
    }
}

/// Bytes for programs, exactly as written.
pub(super) fn print_data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    finish(buffered(), write)
}

/// JSON that `write` lays out itself.
pub(super) fn print_json_text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    finish(escaped(buffered()), write)
}

pub(super) fn print_json(value: &impl Serialize) -> Result<(), Refusal> {
    print_json_text(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

fn buffered() -> impl Write {
    BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock())
}

/// A reader that closes the pipe early, such as `head`, is no error and changes no exit code.
fn finish(mut out: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(error.into()),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}
