//! A test runner's file as a suite: each test is a case, and the agent is a program that is already running.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::layout::{Layout, relative_to, shown, tidy};
use super::sources::Sources;
use super::{Overrides, Suite, SuiteError, extends, root};
use crate::check::Place;
use crate::store::root::{LOCAL, around, traces_above};
use crate::upstream::{Endpoint, Endpoints, Environment};
use crate::yaml::{Node, Problem, Result};

/// The file in the project's root that gives all its tests a suite's settings.
const SETTINGS: &str = "evalharness.yaml";
const SETTINGS_KEYS: &[&str] = &["providers", "prices", "mask", "volatile", "tolerance", "agent"];
const AGENT_KEYS: &[&str] = &["hosts"];

/// Where a runner's tests keep their recordings and settings.
#[derive(Clone)]
pub(crate) struct TestProject {
    root: PathBuf,
}

impl TestProject {
    pub fn around(folder: &Path) -> Self {
        Self { root: around(&tidy(folder)).to_owned() }
    }

    /// The settings alone.
    pub fn settings(&self) -> Result<Suite, SuiteError> {
        self.suite(&self.root.join(SETTINGS), &[])
    }

    /// Adds the secrets and base URLs of the project's `.env`, which a loader may read unseen. Our own base URL
    /// would hide the file's from it, and the key for a gateway would go to the vendor.
    pub fn with_env_file(&self, environment: Environment, endpoints: &Endpoints) -> Environment {
        let (path, mut file) = (self.root.join(".env"), Environment::default());
        // It may be a pipe, or in the dialect of another loader.
        if !path.is_file() || file.load_file(&path).is_err() {
            return environment;
        }
        let masker = endpoints.masker(&file, Vec::new());
        // A key from elsewhere is not sent to the file's address.
        let has_key_of_file = |endpoint: &Endpoint| {
            endpoint.key(&environment).is_none_or(|key| endpoint.key(&file) == Some(key))
        };
        let is_taken = |(name, value): &(&str, &str)| {
            let moves = |endpoint: &&Endpoint| endpoint.base_url_variables().iter().any(|own| own == name);
            let is_secret = || masker.holds_value(value) && !name.to_uppercase().ends_with("_PROXY");
            environment.get(name).is_none()
                && endpoints.iter().find(moves).map_or_else(is_secret, has_key_of_file)
        };
        let taken: Vec<_> = file.iter().filter(is_taken).collect();
        environment.with(taken)
    }

    /// The file with a case for each of `tests`.
    pub fn suite(&self, file: &Path, tests: &[&str]) -> Result<Suite, SuiteError> {
        let case = |at: usize| json!({ "name": at.to_string(), "input": "test", "skip": true });
        let mut suite = self.load(file, (0..tests.len().max(1)).map(case).collect())?;
        suite.cases.truncate(tests.len());
        for (case, name) in suite.cases.iter_mut().zip(tests) {
            // A case's recordings are found by its content, and a test has none but its name.
            (case.name, case.task.turns, case.skip) = ((*name).into(), vec![(*name).into()], None);
        }
        Ok(suite)
    }

    /// The file with one test, which has these checks from the given line.
    pub fn with_checks(
        &self,
        file: &Path,
        test: &str,
        checks: &[Value],
        line: u32,
    ) -> Result<Suite, SuiteError> {
        let mut suite = self.suite(file, &[test])?;
        let mut checked = self.load(file, json!([{ "input": "test", "expect": checks }]))?;
        suite.cases[0].checks = checked.cases.remove(0).checks;
        for check in &mut suite.cases[0].checks {
            Arc::make_mut(check).place = Place { file: suite.name.as_str().into(), line, text: "".into() };
        }
        Ok(suite)
    }

    fn load(&self, file: &Path, cases: Value) -> Result<Suite, SuiteError> {
        let file = tidy(file);
        let name = relative_to(&self.root, &file);
        if !file.starts_with(&self.root) || name.starts_with(&format!("{LOCAL}/")) {
            let (file, root) = (file.display(), self.root.display());
            let why =
                format!("{file} cannot be recorded: a test must lie in {root}, and not in its `{LOCAL}/`");
            return Err(Problem::new(why).into());
        }
        let layout = Layout { name, file, root: self.root.clone() };
        let mut sources = Sources::new(self.root.clone());
        // A runner gives one sample of each test, so the gate can ask for no more.
        let own = json!({ "agent": { "command": ["test"] }, "confirm": 0, "cases": cases });
        let tree = sources.parse_text(&layout.file, own.to_string())?;
        let suite = self.with_settings(&mut sources, tree).and_then(|tree| {
            root::build(tree, shown(&layout.file), &layout, &mut sources, &Overrides::default())
        });
        // No file shows the text that was made up above, so a problem in it has no line to point at.
        let suite = suite.map_err(|problem| match problem.span {
            Some(span) if span.file == 0 => problem.into(),
            _ => sources.explain(problem),
        })?;
        Ok(Suite { baseline_path: shown(&layout.file).with_added_extension("snap"), ..suite })
    }

    fn with_settings(&self, sources: &mut Sources, own: Node) -> Result<Node> {
        let path = self.root.join(SETTINGS);
        if !path.exists() {
            return Ok(own);
        }
        let settings = extends::read(sources, &path)?;
        for (map, known) in [(Some(&settings), SETTINGS_KEYS), (settings.get("agent"), AGENT_KEYS)] {
            let mut keys = map.and_then(Node::entries).into_iter().flatten().map(|(key, _)| key);
            if let Some(key) = keys.find(|key| !known.contains(&key.text())) {
                let (name, known) = (key.text(), known.join(", "));
                return Err(key
                    .span
                    .problem(format!("`{name}` is no setting for tests; here they take {known}")));
            }
        }
        Ok(extends::overlay(&settings, &own))
    }
}

/// The test file whose recordings `trace_file` holds, if that is still there.
pub(crate) fn tested_in(trace_file: &Path) -> Option<PathBuf> {
    let file = tidy(trace_file).with_extension("");
    let source = |traces: &Path| Some(traces.parent()?.join(file.strip_prefix(traces).ok()?));
    traces_above(file.parent()?).filter_map(source).find(|source| source.is_file())
}
