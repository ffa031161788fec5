//! Lets the user edit a fork's request, and keeps the edit until it has been sent.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::exit::Refusal;
use crate::chat::Request;
use crate::experiment::Document;
use crate::report::text::quoted;
use crate::suite;

/// Opens the document in the user's editor, and returns the file that they saved.
pub(super) fn edit(document: &Document) -> Result<PathBuf, Refusal> {
    let mut file = tempfile::Builder::new().prefix("evalharness-fork-").suffix(".yaml").tempfile()?;
    let text = document.text();
    file.write_all(text.as_bytes())?;
    let path = file.into_temp_path();
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|line| !line.is_empty()));
    let editor = editor.unwrap_or_else(|| if cfg!(windows) { "notepad" } else { "vi" }.to_owned());
    // The variable holds a shell line, such as `code --wait`.
    let shell = match cfg!(windows) {
        true => ["cmd", "/C", &editor].map(str::to_owned).to_vec(),
        false => ["sh", "-c", &format!("{editor} \"$1\""), "sh"].map(str::to_owned).to_vec(),
    };
    let status = Command::new(&shell[0]).args(&shell[1..]).arg(&path).status()?;
    let is_untouched =
        std::fs::read(&path).is_ok_and(|saved| saved == text.as_bytes() || saved.trim_ascii().is_empty());
    let failure = format!("the editor `{editor}` failed ({status}), so nothing was sent");
    match (is_untouched, status.success()) {
        (true, true) => Err("nothing was changed, so nothing was sent. An editor that returns at once needs its flag to wait, as in EDITOR='code --wait'".into()),
        (true, false) => Err(failure.into()),
        (false, true) => Ok(path.keep()?),
        (false, false) => Err(format!("{failure}\n{}", kept_in(&path.keep()?)).into()),
    }
}

pub(super) fn read(document: &Document, path: &Path) -> Result<Request, Refusal> {
    let origin = path.display().to_string();
    let edited = document.read(&origin, &suite::read_text(path)?)?;
    Ok(edited.ok_or_else(|| format!("{origin} changes nothing in the request, so nothing was sent"))?)
}

pub(super) fn kept_in(path: &Path) -> String {
    format!(
        "Your edit is kept. To send it, put this in place of --edit: --edited {}",
        quoted(&path.to_string_lossy())
    )
}
