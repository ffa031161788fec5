//! Finds the project's own modules that a tool's scripts import, by reading their text.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::definition::{content_digest, is_installed};
use crate::chat::{Digest, Digester};

const SCRIPT_EXTENSIONS: &[&str] = &[
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "sh", "bash", "zsh", "rb", "php", "pl", "pm",
    "lua",
];
/// What an import may leave off the name of its file.
const ENDINGS: &[&str] =
    &["", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".json", ".rb", ".lua", "/index.js", "/index.ts"];

static PYTHON_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let statement =
        r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]*(\([^)]*\)|[ \t](?:\\\r?\n|[^\n;#])+)";
    Regex::new(statement).expect("the pattern is valid")
});

/// `import`, `from`, `require` and their kin before a quoted path, or a shell's `source` or `.`.
static OTHER_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let quoted =
        r#"\b(?:import|from|require\w*|include\w*|load|dofile)[ \t(]*(?:__DIR__ *\. *)?["']([^"'\n]+)["']"#;
    let sourced = r#"(?m)(?:^|[;&|])[ \t]*(?:source|\.)[ \t]+(?:[^\n;]*?[)}"]/|"?\$\w+/)?["']?([^\s"';]+)"#;
    Regex::new(&format!("{quoted}|{sourced}")).expect("the pattern is valid")
});

/// Stands for the content of every module that the files import, directly or not. `folder` is where
/// the command runs. It is never the default digest, so that losing the last module is a change too.
pub(super) fn digest(files: Vec<PathBuf>, folder: &Path) -> io::Result<Digest> {
    let mut counts = BTreeMap::<Digest, u64>::new();
    for module in modules(files, folder)? {
        let name = Digest::of(module.file_name().unwrap_or_default().as_encoded_bytes());
        *counts.entry(name.then(content_digest(&std::fs::read(&module)?[..])?)).or_default() += 1;
    }
    let start = Digester::default().text("modules");
    Ok(counts.into_iter().fold(start, |all, (module, count)| all.digest(module).number(count)).finish())
}

/// Those modules, each once.
pub(super) fn modules(files: Vec<PathBuf>, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut roots: Vec<PathBuf> = files.iter().filter_map(|file| file.parent()).map(Path::to_owned).collect();
    roots.push(folder.to_owned());
    let mut seen: HashSet<PathBuf> = files.iter().map(std::fs::canonicalize).collect::<Result<_, _>>()?;
    let (mut unread, mut modules) = (files, Vec::new());
    while let Some(file) = unread.pop() {
        for module in imported_by(&file, &roots)?.into_iter().filter(|path| path.is_file()) {
            if !is_installed(module.strip_prefix(folder).unwrap_or(&module))
                && seen.insert(module.canonicalize()?)
            {
                modules.push(module.clone());
                unread.push(module);
            }
        }
    }
    Ok(modules)
}

pub(super) fn is_script(file: &Path) -> bool {
    file.extension().is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known))
}

/// The paths that its imports may mean. A file that is no script has none.
fn imported_by(file: &Path, roots: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let extension = file.extension().map(|extension| extension.to_string_lossy());
    if extension.is_some() && !is_script(file) {
        return Ok(Vec::new());
    }
    let bytes = std::fs::read(file)?;
    if extension.is_none() && !bytes.starts_with(b"#!") {
        return Ok(Vec::new());
    }
    let (text, own) = (String::from_utf8_lossy(&bytes), file.parent().unwrap_or(Path::new("")));
    let names_python =
        || text.lines().next().is_some_and(|first| first.contains("python") || first.contains("uv run"));
    Ok(match extension.map_or_else(names_python, |extension| extension == "py") {
        true => python_imports(&text, own, roots),
        false => other_imports(&text, own, roots),
    })
}

fn python_imports(text: &str, own: &Path, roots: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for statement in PYTHON_IMPORT.captures_iter(text) {
        let from = statement.get(1).map_or("", |from| from.as_str());
        let package = from.trim_start_matches('.');
        let starts = match from.len() - package.len() {
            0 => roots.to_vec(),
            dots => vec![(1..dots).fold(own.to_owned(), |folder, _| folder.join(".."))],
        };
        let listed: String = statement[2].lines().filter_map(|line| line.split('#').next()).collect();
        let names = listed
            .split(',')
            .filter_map(|name| name.trim_matches(['(', ')', '\\', ' ', '\t']).split_whitespace().next());
        for (name, start) in names.flat_map(|name| starts.iter().map(move |start| (name, start))) {
            // Each package on the way is imported too.
            let mut path = start.clone();
            for part in package.split('.').chain(name.split('.')).filter(|part| !part.is_empty()) {
                path.push(part);
                paths.extend([path.with_extension("py"), path.join("__init__.py")]);
            }
        }
    }
    paths
}

fn other_imports(text: &str, own: &Path, roots: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for found in OTHER_IMPORT.captures_iter(text) {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        // An absolute path differs between machines. PHP writes a `/` after `__DIR__`.
        let name = name.trim_start_matches('/');
        // TypeScript imports a module by the name that it has once it is compiled.
        let source = name.strip_suffix("js").map(|stem| format!("{stem}ts"));
        let names: Vec<String> =
            ENDINGS.iter().map(|ending| format!("{name}{ending}")).chain(source).collect();
        let folders = [own].into_iter().chain(roots.last().map(PathBuf::as_path));
        let mut candidates = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        paths.extend(candidates.find(|path| path.is_file()));
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether an edit to `module` changes the digest of `script`. `between` is a third file.
    fn counts(script: (&str, &str), between: (&str, &str), module: &str) -> bool {
        let [one, two] = ["one", "two"].map(|content| {
            let folder = tempfile::tempdir().unwrap();
            for (name, content) in [script, between, (module, content)] {
                let path = folder.path().join(name);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, content).unwrap();
            }
            digest(vec![folder.path().join(script.0)], folder.path()).unwrap()
        });
        one != two
    }

    const NOTHING: (&str, &str) = ("unrelated.txt", "");

    #[test]
    fn an_imported_module_counts() {
        for (script, text, module) in [
            ("t/look.py", "import json, shop as s\n", "t/shop.py"),
            ("t/look.py", "def f():\n    from shop.orders import find\n", "t/shop/orders.py"),
            ("t/look.py", "from shop import (\n    a,  # first\n    orders,\n)\n", "t/shop/orders.py"),
            ("t/look.py", "from shop import *\r\n", "t/shop/__init__.py"),
            ("t/look.py", "from ..lib import shop\n", "lib/shop.py"),
            ("t/look", "#!/usr/bin/env python3\nimport 订单\n", "t/订单.py"),
            ("t/look.js", "const shop = require('./shop');", "t/shop.js"),
            ("t/look.ts", "import { find } from \"../lib/shop.js\";", "lib/shop.ts"),
            ("t/look.mjs", "await import('./shop')", "t/shop/index.js"),
            ("t/look.sh", ". \"$(dirname \"$0\")/shop.sh\"\n", "t/shop.sh"),
            ("t/look.sh", "source t/shop.sh\n", "t/shop.sh"),
            ("t/look.rb", "require_relative 'shop'", "t/shop.rb"),
        ] {
            assert!(counts((script, text), NOTHING, module), "{text}");
        }
    }

    #[test]
    fn imports_are_followed_even_in_a_circle() {
        assert!(counts(("look.py", "import a"), ("a.py", "import look, b"), "b.py"));
    }

    #[test]
    fn a_neighbour_or_an_installed_module_does_not_count() {
        assert!(!counts(("look.py", "import json"), NOTHING, "shop.py"));
        assert!(!counts(
            ("look.js", "require('./node_modules/shop')"),
            NOTHING,
            "node_modules/shop/index.js"
        ));
    }
}
