//! The built-in file tools. They work on the tree in memory, so there is no way out of it.

use std::io;

use serde_json::{Value, json};

use super::tree::{Tree, tidy_path};
use crate::chat::{Json, ToolSchema};
use crate::tool::Output;
use crate::trace::{FileChange, FileKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileTool {
    List,
    Read,
    Write,
}

impl FileTool {
    pub fn schema(self) -> ToolSchema {
        let text = json!({ "type": "string" });
        let (name, description, properties, required) = match self {
            Self::List => (
                "list_files",
                "List the files in the workspace, or under one of its folders.",
                json!({ "path": text }),
                json!([]),
            ),
            Self::Read => {
                ("read_file", "Read a text file in the workspace.", json!({ "path": text }), json!(["path"]))
            }
            Self::Write => (
                "write_file",
                "Create or replace a text file in the workspace.",
                json!({ "path": text, "content": text }),
                json!(["path", "content"]),
            ),
        };
        let parameters =
            Json::of(&json!({ "type": "object", "properties": properties, "required": required }));
        ToolSchema { name: name.into(), description: description.into(), parameters }
    }

    pub fn run(self, tree: &Tree, arguments: &Value) -> (Output, Vec<FileChange>) {
        let text = |name: &str| arguments[name].as_str().unwrap_or_default();
        let done = tidy_path(text("path")).and_then(|path| match self {
            Self::List => Ok((list(tree, &path)?, Vec::new())),
            Self::Read => Ok((read(tree, &path)?, Vec::new())),
            Self::Write => {
                let mut after = tree.clone();
                after.write(&path, text("content"))?;
                Ok((format!("Wrote {path}."), tree.changes_to(&after)))
            }
        });
        match done {
            Ok((content, changes)) => (Output { content, is_error: false }, changes),
            Err(error) => (Output::failure("failed", &error.to_string()), Vec::new()),
        }
    }
}

fn list(tree: &Tree, folder: &str) -> io::Result<String> {
    if !folder.is_empty() && tree.get(folder).is_none_or(|entry| entry.kind != FileKind::Folder) {
        return Err(io::Error::other(format!("there is no folder `{folder}`")));
    }
    let prefix = format!("{folder}/");
    let inside = tree.entries().filter(|(path, _)| folder.is_empty() || path.starts_with(&prefix));
    let lines: Vec<_> = inside
        .map(|(path, entry)| format!("{path}{}", if entry.kind == FileKind::Folder { "/" } else { "" }))
        .collect();
    Ok(if lines.is_empty() { "There are no files.".into() } else { lines.join("\n") })
}

fn read(tree: &Tree, path: &str) -> io::Result<String> {
    let entry = tree.get(path).ok_or_else(|| io::Error::other(format!("there is no file `{path}`")))?;
    let what = match (entry.kind, str::from_utf8(&entry.content)) {
        (FileKind::Folder, _) => "a folder",
        (FileKind::Link, _) => "a link, which is not followed",
        (_, Err(_)) => "not UTF-8 text",
        (_, Ok(text)) => return Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
    };
    Err(io::Error::other(format!("`{path}` is {what}")))
}
