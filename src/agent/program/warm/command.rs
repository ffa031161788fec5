//! Tells a Python command from others, and puts the fork server in its program's place.

use std::path::Path;

use crate::tool::WORKSPACE_MARK;

/// The fork server's modules. Each imports only those before it.
const SOURCES: [(&str, &str); 5] = [
    ("leading_imports", include_str!("leading_imports.py")),
    ("import_watch", include_str!("import_watch.py")),
    ("warm_up", include_str!("warm_up.py")),
    ("pages", include_str!("pages.py")),
    ("fork_server", include_str!("fork_server.py")),
];

/// Loads each file as a module that only the others can import. The folder that `-c` puts first on the path
/// is the project's, whose files must not stand in for the modules that these import.
const LOADER: &str = "\
import sys
if sys.path[:1] == ['']: del sys.path[0]
end, loaded = sys.argv.index('--'), set(sys.modules)
for name, source in zip(sys.argv[1:end:2], sys.argv[2:end:2]):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, '<evalharness>', 'exec'), vars(module))
own = [sys.modules.pop(name) for name in sys.argv[1:end:2]]
module.main(sys.argv[end + 1:], set(sys.modules) - loaded)
";

/// The flags that take no value, and that act on a fork as they do on a cold start.
const FLAGS: &str = "BbEIOPqSsu";

/// `None` unless `argv` runs a Python script or module, with no flag that is unknown here.
pub(super) fn of_fork_server(argv: &[String]) -> Option<Vec<String>> {
    let version = Path::new(argv.first()?).file_name()?.to_str()?.strip_prefix("python")?;
    if !version.chars().all(|letter| letter.is_ascii_digit() || letter == '.') {
        return None;
    }
    // All the forks of one server have the same arguments.
    if argv.iter().any(|word| word.contains(WORKSPACE_MARK)) {
        return None;
    }
    let mut rest = &argv[1..];
    loop {
        rest = match (rest.first()?.strip_prefix('-'), rest.get(1).map(String::as_str)) {
            (None, _) | (Some("m"), Some(_)) => break,
            (Some("W"), Some(_)) | (Some("X"), Some("utf8")) => &rest[2..],
            (Some(flags), _) if !flags.is_empty() && flags.chars().all(|flag| FLAGS.contains(flag)) => {
                &rest[1..]
            }
            _ => return None,
        };
    }
    let sources = SOURCES.into_iter().flat_map(|(name, source)| [name, source]);
    let own = ["-c", LOADER].into_iter().chain(sources).chain(["--"]).map(String::from);
    Some(argv[..argv.len() - rest.len()].iter().cloned().chain(own).chain(rest.iter().cloned()).collect())
}
