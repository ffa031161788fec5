//! Reads and writes a project's plain files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::ProjectError;

const BUFFER_BYTES: usize = 64 << 10;

/// `None` when there is no such file.
pub(super) fn read_if_present(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some),
    }
}

/// Writes a file whole or not at all, making its folder if need be.
pub(crate) fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), ProjectError> {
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
        ProjectError::file(path, "write", error)
    })
}
