//! Which files are suites, and where their baselines and recordings go.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::SuiteError;
use crate::store::root;
use crate::yaml::{Problem, Result};

/// Where a suite's files are. Every path is absolute.
pub struct Layout {
    pub name: String,
    pub file: PathBuf,
    /// The folder that holds `suites/` and `traces/`.
    pub root: PathBuf,
}

impl Layout {
    pub fn of(path: &Path) -> Result<Self> {
        let file = tidy(path);
        let folder = file.parent().unwrap_or(&file);
        let suites = root::suites_above(folder);
        let name = relative_to(suites.unwrap_or(folder), &file.with_extension(""));
        let refuse = |why| Err(Problem::new(format!("{} is not a suite: {why}", path.display())));
        if name.split_once('/').is_some_and(|(first, _)| first == root::LOCAL) {
            return refuse("`suites/local/` is reserved, since git ignores `traces/local/`");
        }
        if starts_with(&file, '_') {
            return refuse("a name that starts with `_` marks a file for others to extend");
        }
        if !is_yaml(&file) {
            return refuse("its name does not end in .yaml or .yml");
        }
        let root = suites.and_then(Path::parent).unwrap_or(folder).to_owned();
        Ok(Self { name, file, root })
    }

    pub fn baseline(&self) -> PathBuf {
        self.file.with_extension("snap")
    }

    pub fn traces(&self) -> PathBuf {
        self.root.join(root::TRACES).join(format!("{}.db", self.name))
    }
}

/// The name and path of the suite whose recordings `trace_file` holds.
pub(crate) fn recorded_in(trace_file: &Path) -> Option<(String, PathBuf)> {
    let file = tidy(trace_file);
    let candidates = root::traces_above(file.parent()?).filter_map(|traces| {
        let (project, relative) = (traces.parent()?, file.strip_prefix(traces).ok()?);
        Some([project.join(root::SUITES).join(relative), project.join(relative)])
    });
    let suite = candidates
        .flatten()
        .flat_map(|path| ["yaml", "yml"].map(|extension| path.with_extension(extension)))
        .filter(|path| path.is_file())
        .filter_map(|path| Layout::of(&path).ok())
        .find(|suite| suite.traces() == file)?;
    Some((suite.name, written_like(trace_file, suite.file)))
}

/// The folder that holds the suite's `suites/` and `traces/`.
pub(crate) fn project_root(suite: &Path) -> Option<PathBuf> {
    Some(written_like(suite, Layout::of(suite).ok()?.root))
}

/// The suite's trace file, if it is in another project than the working directory.
pub(crate) fn traces_elsewhere(suite: &Path) -> Option<PathBuf> {
    let (layout, here) = (Layout::of(suite).ok()?, std::env::current_dir().ok()?);
    (layout.root != root::around(&here)).then(|| written_like(suite, layout.traces()))
}

/// An absolute path, made relative to the working directory if `model` is.
fn written_like(model: &Path, path: PathBuf) -> PathBuf {
    match std::env::current_dir() {
        Ok(here) if model.is_relative() => relative_to(&here, &path).into(),
        _ => path,
    }
}

/// The suite files at or under `paths`, sorted, each once. None at all is an error.
pub fn discover(paths: &[PathBuf]) -> Result<Vec<PathBuf>, SuiteError> {
    let (mut files, mut visited) = (Vec::new(), HashSet::new());
    for path in paths {
        if path.metadata().map_err(|error| unreadable(path, &error))?.is_dir() {
            walk(path, &mut files, &mut visited)?;
        } else if paths.len() == 1 || !starts_with(path, '_') {
            // A shell's `suites/*.yaml` brings the files that are only there to be extended.
            files.push(path.clone());
        }
    }
    let mut by_traces: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
    for file in files {
        let first = by_traces.entry(Layout::of(&file)?.traces()).or_insert_with(|| file.clone());
        if tidy(first) != tidy(&file) {
            let (first, second) = (first.display(), file.display());
            return Err(Problem::new(format!(
                "{first} and {second} would share their recordings; rename one"
            ))
            .into());
        }
    }
    if by_traces.is_empty() {
        let places: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        return Err(Problem::new(format!("no suite (.yaml or .yml) in {}", places.join(", "))).into());
    }
    let mut files: Vec<_> = by_traces.into_values().collect();
    files.sort();
    Ok(files)
}

fn walk(folder: &Path, files: &mut Vec<PathBuf>, visited: &mut HashSet<PathBuf>) -> Result<()> {
    let failed = |error| unreadable(folder, &error);
    if !visited.insert(folder.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let entries = folder.read_dir().map_err(failed)?.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = entries.collect::<Result<Vec<_>, _>>().map_err(failed)?;
    paths
        .retain(|path| !starts_with(path, '.') && !starts_with(path, '_') && !path.ends_with("node_modules"));
    paths.sort();
    for path in paths {
        if path.is_dir() {
            walk(&path, files, visited)?;
        } else if is_yaml(&path) {
            files.push(path);
        }
    }
    Ok(())
}

fn starts_with(path: &Path, mark: char) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(mark))
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}

/// The absolute path, without `.` or `..`. Links are not followed, so a linked `suites/` keeps its name.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}

/// The way from `base` to `path`, with `/` between its parts.
pub fn relative_to(base: &Path, path: &Path) -> String {
    let shared = base.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).map(|_| "..".into());
    let down = path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}

/// The path as the user would type it.
pub fn shown(path: &Path) -> &Path {
    let inside = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    inside.unwrap_or(path)
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> Problem {
    let cause = match error.kind() {
        std::io::ErrorKind::NotFound => "it does not exist".into(),
        std::io::ErrorKind::InvalidData => "it is not UTF-8 text; save it as UTF-8".into(),
        _ => error.to_string(),
    };
    Problem::new(format!("cannot read {}: {cause}", shown(path).display()))
}
