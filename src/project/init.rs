//! Starts a project: a suite with its recording and baseline, the schema, and git's attributes.

use std::path::{Path, PathBuf};

use super::ProjectError;
use super::files::{read_if_present, write_file};
use crate::suite;

macro_rules! starter {
    ($path:literal) => {
        ($path, include_bytes!(concat!("../../fixtures/starter/", $path)))
    };
}

const STARTER: [(&str, &[u8]); 3] =
    [starter!("suites/starter.yaml"), starter!("suites/starter.snap"), starter!("traces/starter.db")];
const SCHEMA: &str = "suites/evalharness.schema.json";
const ATTRIBUTES: [(&str, &str); 2] = [
    ("traces/.gitattributes", "*.db -text diff=evalharness merge=evalharness"),
    ("suites/.gitattributes", "*.snap merge=evalharness"),
];

/// Returns the files that it wrote. It writes none if one of the starter's is already there.
pub fn init(folder: &Path) -> Result<Vec<PathBuf>, ProjectError> {
    if let Some(path) = STARTER.iter().map(|(path, _)| folder.join(path)).find(|path| path.exists()) {
        return Err(ProjectError::Refused(format!(
            "{} is already there; nothing was written",
            path.display()
        )));
    }
    let mut files: Vec<(PathBuf, Vec<u8>)> =
        STARTER.iter().map(|(path, bytes)| (folder.join(path), bytes.to_vec())).collect();
    files.push((folder.join(SCHEMA), format!("{:#}\n", suite::json_schema()).into()));
    for (path, line) in ATTRIBUTES {
        let path = folder.join(path);
        files.extend(with_line(&path, line)?.map(|text| (path, text.into())));
    }
    files
        .into_iter()
        .map(|(path, bytes)| write_file(&path, |out| out.write_all(&bytes)).map(|()| path))
        .collect()
}

/// The file's text with the line added; `None` when it has the line already.
fn with_line(path: &Path, line: &str) -> Result<Option<String>, ProjectError> {
    let text =
        read_if_present(path).map_err(|error| ProjectError::file(path, "read", error))?.unwrap_or_default();
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    Ok((!text.lines().any(|had| had == line)).then(|| format!("{text}{gap}{line}\n")))
}
