//! Finds the line of a user's file that an edit to the agent stands on.
//!
//! A request shows the text, and not where it came from. Only letters and digits are compared, so that
//! quotes, escapes, indentation and line breaks in the file do not matter.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::filled_line;
use super::layout::{Layout, relative_to, tidy};
use super::plan::{Suite, Variant};
use super::sources::read_text;
use crate::check::Place;
use crate::matching::{Edit, Site};

/// How many bytes before and after the change are searched for, in the order tried. A program may fill
/// in text on either side.
const WINDOWS: [(usize, usize); 6] = [(48, 48), (16, 16), (0, 48), (48, 4), (0, 12), (12, 4)];
const SHORTEST: usize = 5;
const LARGEST_FILE: u64 = 1 << 20;
pub const MOST_PROJECT_FILES: usize = 20_000;
/// Folders of a project that hold none of its author's text.
const FOREIGN: [&str; 5] = ["node_modules", "__pycache__", "site-packages", "target", "traces"];

/// The first line of the sites, and the last. `None` when no file has their text, or it is not clear which.
pub fn locate(suite: &Suite, variant: &Variant, sites: &[Site]) -> Option<(Place, u32)> {
    let (root, program) = (Layout::of(&suite.path).ok()?.root, variant.agent.program());
    let prompt = variant.prompt_file.as_deref().map(|file| file.trim_start_matches(['.', '/']));
    let prompts = suite.files.iter().filter(|path| prompt.is_some_and(|prompt| path.ends_with(prompt)));
    let named = program.iter().flat_map(|program| program.argv.iter().map(|word| program.folder.join(word)));
    let others = if program.is_some() { project_files(&root) } else { Vec::new() };
    span(&root, &[prompts.cloned().chain(named).collect(), suite.files.clone(), others], sites)
}

/// Where it stands now in the file in which it was found before.
pub fn locate_again(suite: &Suite, earlier: &Place, sites: &[Site]) -> Option<(Place, u32)> {
    let root = Layout::of(&suite.path).ok()?.root;
    span(&root, &[vec![root.join(&*earlier.file)]], sites)
}

/// The edit as the line at `place` has it, where that is a template.
pub fn as_written(suite: &Suite, place: &Place, edit: &Edit) -> Option<Edit> {
    let text = read_text(&Layout::of(&suite.path).ok()?.root.join(&*place.file)).ok()?;
    filled_line::as_written(edit, text.lines().nth(place.line as usize - 1)?)
}

fn span(root: &Path, groups: &[Vec<PathBuf>], sites: &[Site]) -> Option<(Place, u32)> {
    let found: BTreeSet<_> = sites.iter().filter_map(|site| search(root, groups, site)).collect();
    let ((file, line), (last_file, last_line)) = found.first().zip(found.last())?;
    (file == last_file)
        .then(|| (Place { file: (&**file).into(), line: *line, ..Place::default() }, *last_line))
}

/// The widest window that matches wins, and within it the first group of files. Last comes a template
/// whose fields stand too close to the change for any window.
fn search(root: &Path, groups: &[Vec<PathBuf>], site: &Site) -> Option<(String, u32)> {
    let [before, after] = [&site.before, &site.after].map(|text| Letters::of(text).text);
    let needles = WINDOWS.map(|(left, right)| {
        let left = &before[before.ceil_char_boundary(before.len().saturating_sub(left))..];
        let needle = [left, &after[..after.ceil_char_boundary(right)]].concat();
        (left.len().min(needle.len().saturating_sub(1)), needle)
    });
    let whole = [&*before, &*after].concat();
    let holds_change = |part: &str| {
        let part = Letters::of(part).text;
        let covers = |(at, _): (usize, _)| (at..at + part.len()).contains(&before.len());
        part.len() >= SHORTEST && whole.match_indices(&part).any(covers)
    };
    let (mut best, mut found) = ((usize::MAX, 0), BTreeSet::new());
    for (group, path) in
        groups.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |path| (at, path)))
    {
        if best < (0, group) {
            break;
        }
        let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
        let Some(Ok(text)) = is_small.then(|| read_text(path)) else { continue };
        let letters = Letters::of(&text);
        let mut hits = Vec::new();
        for (window, (change, needle)) in
            needles.iter().enumerate().filter(|(_, one)| one.1.len() >= SHORTEST)
        {
            let starts = letters.text.match_indices(needle);
            hits.extend(starts.map(|(start, _)| (window, letters.line_at(start + change))));
        }
        if hits.is_empty() && best.0 >= WINDOWS.len() {
            let lines = text.lines().zip(1..);
            let templates = lines.filter(|(line, _)| filled_line::fixed_parts(line).any(holds_change));
            hits.extend(templates.map(|(_, line)| (WINDOWS.len(), line)));
        }
        for (window, line) in hits {
            if (window, group) < best {
                (best, found) = ((window, group), BTreeSet::new());
            }
            if (window, group) == best {
                found.insert((relative_to(root, &tidy(path)), line));
            }
        }
    }
    found.pop_first().filter(|_| found.is_empty())
}

/// The letters and digits of a text.
struct Letters {
    text: String,
    /// Where in `text` each line starts.
    line_starts: Vec<usize>,
}

impl Letters {
    fn of(whole: &str) -> Self {
        let (mut text, mut line_starts) = (String::new(), Vec::new());
        for line in whole.split('\n') {
            line_starts.push(text.len());
            let is_escape = |at: usize, c: char| "nrt".contains(c) && line[..at].ends_with('\\');
            text.extend(
                line.char_indices()
                    .filter(|(at, c)| c.is_alphanumeric() && !is_escape(*at, *c))
                    .map(|(_, c)| c),
            );
        }
        Self { text, line_starts }
    }

    /// From 1.
    fn line_at(&self, at: usize) -> u32 {
        self.line_starts.partition_point(|start| *start <= at) as u32
    }
}

/// The files that a project's author keeps under `root`. Hidden files and links are left out.
pub fn project_files(root: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    add_files(root, &mut files);
    files
}

fn add_files(folder: &Path, files: &mut Vec<PathBuf>) {
    let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.file_type() {
            _ if name.starts_with('.') || FOREIGN.contains(&&*name) || files.len() >= MOST_PROJECT_FILES => {}
            Ok(kind) if kind.is_dir() => add_files(&entry.path(), files),
            Ok(kind) if kind.is_file() => files.push(entry.path()),
            _ => {}
        }
    }
}
