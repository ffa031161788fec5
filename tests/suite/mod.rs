//! Suite files and datasets, from text on disk to a plan or an error.

mod datasets;
mod errors;
mod plans;
mod workbooks;

use crate::support::Project;
use evalharness::suite::{self, Overrides, Suite};

const HEAD: &str = "model: local/small\nproviders: { local: { base_url: 'http://127.0.0.1:9/v1' } }\n";

/// Loads `suites/a.yaml`, which holds `text` under a model.
fn load(project: &Project, text: &str) -> Result<Suite, String> {
    project.write("suites/a.yaml", format!("{HEAD}{text}"));
    let root = project.path("").display().to_string();
    let loaded = suite::load(&project.path("suites/a.yaml"), &Overrides::default());
    loaded.map_err(|error| error.to_string().replace(&root, ""))
}

/// Each case's name and turns.
fn contents(suite: &Suite) -> Vec<String> {
    suite.cases.iter().map(|case| format!("{}: {}", case.name, case.task.turns.join(" / "))).collect()
}
