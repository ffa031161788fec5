//! The folders whose paths differ between runs, and the fixed paths that stand for them in a trace.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use super::placeholder::splice;
use crate::chat::Json;

/// Every stand-in starts so. It is a path that no machine has, so one that is not put back leads nowhere.
const STAND_INS: &str = "/_evalharness/";
/// How many JSON strings may lie around a path: a body's, its arguments', and one in those.
const DEEPEST: usize = 3;
/// How many bytes on each side of a stand-in find its place in a recording.
const CONTEXT: usize = 8;

const IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Anthropic signs a thinking block, and refuses one that comes back with another path in it.
static SIGNED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""thinking":\s*"(?:[^"\\]|\\.)*""#).expect("the pattern is valid"));

#[derive(Clone, Debug, Default)]
pub struct Folders(Vec<Arc<Folder>>);

#[derive(Clone, Debug)]
struct Folder {
    stand_in: String,
    /// With `/` between its parts, which every system takes and JSON need not escape.
    path: String,
    /// Each way in which a text may hold it.
    spellings: Vec<String>,
    /// For a path of one part, such as `/app`: the names in the folder.
    names: Option<Vec<OsString>>,
    /// Among them is the path that it had when a recording was made.
    has_moved: bool,
}

impl Folders {
    /// Adds a folder that goes by any of `paths`, the first of which is given to the program. Where two
    /// folders have the same path, the one added last has it.
    #[must_use]
    pub fn with(mut self, name: &str, paths: &[PathBuf]) -> Self {
        let paths = paths.iter().filter(|path| path.parent().is_some()).filter_map(|path| path.to_str());
        let paths = paths.map(|path| path.trim_start_matches(r"\\?\"));
        let paths: Vec<String> = paths
            .flat_map(|path| [path.replace(std::path::MAIN_SEPARATOR, "/"), path.to_owned(), in_url(path)])
            .collect();
        let Some(path) = paths.first().cloned() else { return self };
        let (stand_in, spellings) = (format!("{STAND_INS}{name}"), spellings(paths));
        let listed =
            || Path::new(&path).read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let names = (path.matches('/').count() == 1).then(|| listed().collect());
        self.0.insert(0, Arc::new(Folder { stand_in, path, spellings, names, has_moved: false }));
        self
    }

    /// Adds the folders in the home directory whose names start with a dot, where tools keep their own files.
    /// The rest of it is left alone, since a home such as `/root` or `/tmp` is a common word.
    #[must_use]
    pub fn with_home(self, home: &Path) -> Self {
        self.with("home/.", &[home.join(".")])
    }

    #[must_use]
    pub fn with_workspace(self, copy: Option<&Path>) -> Self {
        self.with("workspace", copy.map(PathBuf::from).as_slice())
    }

    /// Leaves out the folders that `is_excepted` picks by their path and their stand-in.
    #[must_use]
    pub fn except(mut self, is_excepted: impl Fn(&str, &str) -> bool) -> Self {
        self.0.retain(|folder| !is_excepted(&folder.path, &folder.stand_in));
        self
    }

    /// Takes the path that a recorded piece of JSON has where today's has a stand-in, for that folder's too.
    pub(super) fn learn_former(&mut self, now: &str, then: &str) {
        for folder in self.0.iter_mut().filter(|folder| !folder.has_moved && !then.contains(STAND_INS)) {
            let former = places(now, &folder.stand_in).find_map(|place| {
                let before = &now[now.floor_char_boundary(place.start.saturating_sub(CONTEXT))..place.start];
                let after = &now[place.end..now.ceil_char_boundary(place.end + CONTEXT)];
                let mut written = then
                    .match_indices(before)
                    .filter_map(|(at, _)| then[at + before.len()..].split_once(after));
                written.find_map(|(written, _)| {
                    let path: String = serde_json::from_str(&format!("\"{written}\"")).ok()?;
                    let is_path = Path::new(&path).is_absolute() && !path.contains('\n');
                    (is_path && !now.contains(written)).then_some(path)
                })
            });
            if let Some(former) = former {
                let folder = Arc::make_mut(folder);
                folder.spellings.extend(spellings(vec![former]));
                folder.has_moved = true;
            }
        }
    }

    pub(super) fn has_moved(&self) -> bool {
        self.0.iter().any(|folder| folder.has_moved)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Plain or JSON text with the stand-ins in place of the paths. `None` if it holds none.
    pub(super) fn hide(&self, text: &str) -> Option<String> {
        let mut found: Vec<(Range<usize>, &str)> = Vec::new();
        for folder in &self.0 {
            // Most texts hold no escape, and a search for each escaped spelling would be in vain.
            let has_escapes = memchr::memchr(b'\\', text.as_bytes()).is_some();
            for spelling in folder.spellings.iter().filter(|spelling| has_escapes || !spelling.contains('\\'))
            {
                let places = places(text, spelling)
                    .filter(|place| folder.is_meant(&text[..place.start], &text[place.end..]));
                found.extend(places.map(|place| (place, folder.stand_in.as_str())));
            }
        }
        if found.is_empty() {
            return None;
        }
        found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        found.dedup_by(|(next, _), (earlier, _)| next.start < earlier.end);
        if text.contains("\"thinking\"") {
            let mut signed = SIGNED.find_iter(text).peekable();
            found.retain(|(place, _)| {
                while signed.next_if(|block| block.end() <= place.start).is_some() {}
                signed.peek().is_none_or(|block| block.start() > place.start)
            });
        }
        Some(splice(text, found))
    }

    /// The text with this run's paths, for use inside `depth` JSON strings. `None` if it holds no stand-in.
    pub(super) fn reveal(&self, text: &str, depth: usize) -> Option<String> {
        let hidden = self.has_moved().then(|| self.hide(text)).flatten();
        let text = hidden.as_deref().unwrap_or(text);
        let mut found = Vec::new();
        for folder in self.0.iter().filter(|_| text.contains(STAND_INS)) {
            let path = (0..depth).fold(folder.path.clone(), |path, _| escaped(&path));
            found.extend(places(text, &folder.stand_in).map(|place| {
                let is_url = text[..place.start].ends_with("file://");
                (place, if is_url { in_url(&folder.path) } else { path.clone() })
            }));
        }
        found.sort_by_key(|(place, _)| place.start);
        (!found.is_empty()).then(|| splice(text, found))
    }
}

impl Folder {
    /// A path of one part is also the end of many others, and the start of routes such as `/app/login`.
    fn is_meant(&self, before: &str, after: &str) -> bool {
        let Some(names) = &self.names else { return true };
        let inside = after.strip_prefix('/').unwrap_or_default();
        let name = inside.split(|letter| !is_in_name(letter) && letter != '.').next().unwrap_or_default();
        let name = name.trim_end_matches('.');
        !continues_a_name(before)
            && (name.is_empty() || name.contains('.') || names.iter().any(|known| known == name))
    }
}

fn in_url(path: &str) -> String {
    utf8_percent_encode(&path.replace(std::path::MAIN_SEPARATOR, "/"), IN_URL).to_string()
}

fn spellings(mut paths: Vec<String>) -> Vec<String> {
    for _ in 0..DEEPEST {
        let deeper: Vec<_> = paths.iter().flat_map(|spelling| in_json(spelling)).collect();
        paths.extend(deeper);
        paths.sort();
        paths.dedup();
    }
    paths
}

/// Where `path` is in `text`, other than as the start of a longer name such as `shop2` or `shop.old`.
/// One that ends in `/.` is the start of a name.
fn places<'a>(text: &'a str, path: &'a str) -> impl Iterator<Item = Range<usize>> {
    let places = memmem::find_iter(text.as_bytes(), path).map(|start| start..start + path.len());
    places.filter(|place| {
        let rest = &text[place.end..];
        match path.ends_with("/.") {
            true => rest.starts_with(is_in_name),
            false => !rest.strip_prefix('.').unwrap_or(rest).starts_with(is_in_name),
        }
    })
}

/// Chinese puts no space after a path, so only ASCII goes on with a name.
fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

fn continues_a_name(before: &str) -> bool {
    let bytes = before.as_bytes();
    let ends_escape = matches!(bytes, [.., b'\\', b'n' | b't' | b'r'] | [.., b'\\', b'u', _, _, _, _]);
    before.ends_with(|letter| is_in_name(letter) || letter == '.') && !ends_escape
}

fn escaped(text: &str) -> String {
    let quoted = Json::of(text);
    quoted.as_str()[1..quoted.as_str().len() - 1].to_owned()
}

/// The text inside a JSON string: as most write it, as Python does, and as PHP does.
fn in_json(text: &str) -> [String; 3] {
    let plain = escaped(text);
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let ascii: String = plain.encode_utf16().map(unit).collect();
    [ascii.replace('/', r"\/"), ascii, plain]
}
