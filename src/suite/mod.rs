//! Turns YAML and datasets into a checked plan.
//!
//! Files are parsed into a tree (`crate::yaml`) and merged (`extends`). Each topic's file holds the serde
//! structs of its keys, which also make the JSON Schema, and the functions that build its part of the plan.
//! `root` calls them in order, and passes each the shared `Loader`.

mod agent;
mod attachments;
mod cases;
mod checks;
mod compiled;
mod content;
mod dataset;
mod error;
mod expectation;
mod extends;
mod filled_line;
mod history;
mod layout;
mod loader;
mod locate;
mod matchers;
mod patterns;
mod plan;
mod program;
mod providers;
mod root;
mod secrets;
mod sources;
mod test_file;
mod tool_setup;
mod tools;
mod until;
mod variants;

use std::path::Path;

pub(crate) use attachments::extension_of;
pub use error::SuiteError;
pub use layout::discover;
pub(crate) use layout::{project_root, recorded_in, shown, tidy, traces_elsewhere};
pub(crate) use locate::{MOST_PROJECT_FILES, as_written, locate, locate_again, project_files};
pub use plan::{Overrides, Suite};
pub(crate) use secrets::{mask_names, masker};
pub(crate) use test_file::{TestProject, tested_in};
pub(crate) use variants::UNNAMED_VARIANT;
internal_use!({
    plan::{Case, CheckList, ConfigDigests, Tolerance, Variant},
});

use crate::yaml;

/// Reads the suite at `path` and every file that it names, and checks all that can be checked without a call.
pub fn load(path: &Path, overrides: &Overrides) -> Result<Suite, SuiteError> {
    let layout = layout::Layout::of(path)?;
    let mut sources = sources::Sources::new(layout.root.clone());
    let loaded = root::load(path, &layout, &mut sources, overrides);
    loaded.map_err(|problem| sources.explain(problem).with_files(sources.into_resolved()))
}

/// As [`load`], but without most of the cases that are not called `name`. It may fail, or miss that case,
/// where `load` would not.
pub(crate) fn load_for_case(path: &Path, name: &str) -> Option<Suite> {
    let layout = layout::Layout::of(path).ok()?;
    let mut sources = sources::Sources::new(layout.root.clone());
    sources.only_case = Some(name.into());
    root::load(path, &layout, &mut sources, &Overrides::default()).ok()
}

/// Reads the checks that the file at `path` has for every case.
pub(crate) fn load_checks(path: &Path) -> Result<plan::CheckList, SuiteError> {
    let layout = layout::Layout::of(path)?;
    let mut sources = sources::Sources::new(layout.root.clone());
    root::load_checks(&layout, &mut sources).map_err(|problem| sources.explain(problem))
}

/// Refuses a path at which no suite can be.
pub(crate) fn check_path(path: &Path) -> Result<(), SuiteError> {
    Ok(layout::Layout::of(path).map(drop)?)
}

/// A text file as a suite reads a prompt: without a byte order mark, and with `\n` for every line end.
pub(crate) fn read_text(path: &Path) -> Result<String, SuiteError> {
    Ok(sources::read_text(path)?)
}

/// Reads other YAML by a suite's rules. `origin` names it in an error.
pub(crate) fn read_yaml<T: serde::de::DeserializeOwned>(origin: &str, text: &str) -> Result<T, SuiteError> {
    yaml::parse(text, 0).and_then(|root| root.read()).map_err(|problem| {
        let yaml::Span { line, column, .. } = problem.span.unwrap_or_default();
        SuiteError::new(&format!("{origin}:{line}:{column}: {problem}"))
    })
}

/// Where the suite at `path` keeps its baseline, as the user would type it. It reads no file.
pub(crate) fn baseline_path(path: &Path) -> Result<std::path::PathBuf, SuiteError> {
    Ok(shown(&layout::Layout::of(path)?.baseline()).into())
}

/// Where the suite at `path` keeps its recordings. It reads no file.
pub(crate) fn traces_path(path: &Path) -> Result<std::path::PathBuf, SuiteError> {
    Ok(layout::Layout::of(path)?.traces())
}

/// The JSON Schema of a suite file, for editors.
pub fn json_schema() -> serde_json::Value {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    generator.into_root_schema_for::<root::SuiteFile>().to_value()
}
