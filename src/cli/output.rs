//! Writes results to stdout and to files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::exit::Refusal;

const BUFFER_BYTES: usize = 64 << 10;

/// Styled text for people. Styles are dropped for a pipe or under `NO_COLOR`.
pub(super) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    let choice = anstream::AutoStream::choice(&io::stdout());
    let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock()));
    match choice {
        anstream::ColorChoice::Never => finish(anstream::StripStream::new(buffered), write),
        _ => finish(BufWriter::with_capacity(BUFFER_BYTES, anstream::stdout().lock()), write),
    }
}

/// Bytes for programs, exactly as written.
pub(super) fn print_data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    finish(BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock()), write)
}

pub(super) fn print_json(value: &impl Serialize) -> Result<(), Refusal> {
    print_data(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// A reader that has had enough, such as `head`, is no error and changes no exit code.
fn finish(mut out: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Refusal> {
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(error.into()),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes a file whole or not at all, making its folder if need be.
pub(super) fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Refusal> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut draft = target.clone().into_os_string();
    draft.push(format!(".{}.part", std::process::id()));
    let attempt = || {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, File::create(&draft)?);
        write(&mut out)?;
        drop(out.into_inner()?);
        fs::rename(&draft, &target)
    };
    attempt().map_err(|error| {
        _ = fs::remove_file(&draft);
        format!("{}: cannot write: {error}", path.display()).into()
    })
}
