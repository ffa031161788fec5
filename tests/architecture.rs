//! Imports run one way: between modules as `docs/architecture.md` orders them, and between the files of `suite`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Lowest first: the table's rows from the bottom up, each from the left.
fn documented_order() -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"^\| \d+ \| ([^|]+) \|").unwrap();
    let cells = page.lines().rev().filter_map(|line| Some(row.captures(line)?.get(1)?.as_str()));
    cells.flat_map(|cell| cell.split(", ")).map(|name| name.trim_matches('`').to_owned()).collect()
}

struct Source {
    /// Its module's path in the crate.
    module: Vec<String>,
    /// The path in the crate of all that it names through `crate::` or `super::`.
    imports: Vec<Vec<String>>,
}

fn sources() -> Vec<Source> {
    let (root, mut sources) = (repository().join("src"), Vec::new());
    let mut pending: Vec<PathBuf> = vec![root.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let relative = path.strip_prefix(&root).unwrap().with_extension("");
            let mut module: Vec<_> = relative.iter().map(|part| part.to_str().unwrap().to_owned()).collect();
            module.retain(|part| part != "mod");
            sources.push(Source { imports: imports(&fs::read_to_string(&path).unwrap(), &module), module });
        }
    }
    sources.retain(|source| source.module != ["lib"] && source.module != ["main"]);
    sources
}

/// Comments and the file's own unit tests are left out.
fn imports(text: &str, module: &[String]) -> Vec<Vec<String>> {
    static TOKEN: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new(r"//.*|[0-9A-Za-z_]+|::|[{},;]").unwrap());
    let code = text.split("mod tests {").next().unwrap();
    let tokens: Vec<_> =
        TOKEN.find_iter(code).map(|token| token.as_str()).filter(|token| !token.starts_with("//")).collect();
    let (mut rest, mut found) = (&tokens[..], Vec::new());
    while !rest.is_empty() {
        match rest {
            ["crate" | "super", "::", ..] => read_path(&mut rest, module.to_vec(), &mut found),
            _ => rest = &rest[1..],
        }
    }
    found
}

/// Reads one path, or each path of a `{}` group.
fn read_path(rest: &mut &[&str], mut path: Vec<String>, found: &mut Vec<Vec<String>>) {
    match *rest.split_off_first().unwrap() {
        "{" => {
            while let Some(&token) = rest.first().filter(|token| **token != "}") {
                match token {
                    "," => *rest = &rest[1..],
                    "as" => *rest = &rest[2..],
                    _ => read_path(rest, path.clone(), found),
                }
            }
            *rest = &rest[1..];
            return;
        }
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" | ";" => {}
        name => path.push(name.to_owned()),
    }
    match rest {
        ["::", after @ ..] => {
            *rest = after;
            read_path(rest, path, found);
        }
        _ => found.push(path),
    }
}

#[test]
fn every_form_of_import_is_read() {
    let text = "use crate::{a::{self, B as C}, d}; // crate::no\nuse super::super::e::F; pub(crate) fn g() { super::h() }";
    let found = imports(text, &["top".into(), "file".into()]);
    assert_eq!(
        found.iter().map(|path| path.join("::")).collect::<Vec<_>>(),
        ["a", "a::B", "d", "e::F", "top::h"]
    );
}

/// The order is total, so this also rules out a circle between modules.
#[test]
fn no_module_imports_a_higher_one() {
    let (order, sources) = (documented_order(), sources());
    let modules: BTreeSet<_> = sources.iter().map(|source| &source.module[0]).collect();
    assert_eq!(modules, order.iter().collect(), "the table must name every module");
    let height = |path: &[String]| order.iter().position(|name| Some(name) == path.first());
    let upward: Vec<_> = sources
        .iter()
        .flat_map(|source| source.imports.iter().map(move |import| (&source.module, import)))
        // What is in no module is a re-export at the crate's root, which could hide any of them.
        .filter(|(module, import)| height(import).is_none() || height(import) > height(module))
        .map(|(module, import)| format!("{} imports {}", module.join("::"), import.join("::")))
        .collect();
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn the_files_of_suite_form_no_circle() {
    const TOP: &str = "mod.rs";
    let mut sources = sources();
    sources.retain(|source| source.module[0] == "suite");
    let file_of = |source: &Source| source.module.get(1).map_or(TOP, String::as_str).to_owned();
    let mut imported: BTreeMap<_, _> =
        sources.iter().map(|source| (file_of(source), BTreeSet::new())).collect();

    // A name is a file's, or is re-exported from one, or else is defined at the top.
    let mut homes: BTreeMap<_, _> = imported.keys().map(|file| (file.clone(), file.clone())).collect();
    let top = fs::read_to_string(repository().join("src/suite").join(TOP)).unwrap();
    for export in Regex::new(r"(?m)^(?:pub\S* use|   ) (\w+)::(\{[^}]*\}|\w+)").unwrap().captures_iter(&top) {
        let names = export[2].split([',', '{', '}']).map(|name| name.trim().to_owned());
        homes.extend(names.map(|name| (name, export[1].to_owned())));
    }
    imported.insert(TOP.into(), imported.keys().filter(|file| *file != TOP).cloned().collect());
    for source in &sources {
        let names = source.imports.iter().filter(|path| path[0] == "suite").filter_map(|path| path.get(1));
        let files = names.map(|name| homes.get(name).map_or(TOP, String::as_str).to_owned());
        imported.get_mut(&file_of(source)).unwrap().extend(files.filter(|file| *file != file_of(source)));
    }
    assert!(imported["root"].contains("plan") && imported["dataset"].contains("layout"), "{imported:#?}");

    // Taking away, again and again, a file that imports none of the rest leaves only circles and their users.
    while let Some(file) = imported
        .iter()
        .find(|(_, uses)| uses.iter().all(|used| !imported.contains_key(used)))
        .map(|(file, _)| file.clone())
    {
        imported.remove(&file);
    }
    assert!(imported.is_empty(), "{imported:#?}");
}
