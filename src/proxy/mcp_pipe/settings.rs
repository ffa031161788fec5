//! The variables that a client sets for its MCP server, and that may change what the server does.

use std::collections::BTreeMap;
use std::path::Path;

use crate::matching::is_secret_name;
use crate::proxy::network::NODE_VARIABLE;
use crate::proxy::routes::URL_VARIABLE;

/// What clients, launchers and systems hand on unasked. An underscore at the end makes a prefix.
const USUAL: &[&str] = &[
    "ALLUSERSPROFILE",
    "APPDATA",
    "COLOR",
    "COLORTERM",
    "COMSPEC",
    "EDITOR",
    "EVALHARNESS_",
    "HOME",
    "HOMEDRIVE",
    "HOMEPATH",
    "LANG",
    "LC_",
    "LOGNAME",
    "NO_PROXY",
    "NPM_",
    "OLDPWD",
    "PATH",
    "PATHEXT",
    "PROCESSOR_",
    "PWD",
    "PYENV_",
    "SHELL",
    "SHLVL",
    "SYSTEMDRIVE",
    "TERM",
    "TZ",
    "USER",
    "USERDOMAIN",
    "USERNAME",
    "UV_",
    "_",
];

/// This process's variables, less those that differ between machines and runs. Where the client has handed on
/// all of its own, only those count that the server's code names.
pub(super) fn of_process(ignored: &[String], code: &str) -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let mut all: BTreeMap<String, String> = std::env::vars_os().filter_map(as_text).collect();
    // The harness sets both, and nobody passes the second on by name.
    let is_inherited = all.contains_key(URL_VARIABLE) && all.contains_key(NODE_VARIABLE);
    all.retain(|name, value| {
        let is_local = Path::new(value).is_absolute()
            || url::Url::parse(value).is_ok_and(|url| crate::upstream::is_loopback(&url));
        !(is_usual(name) || is_secret_name(name) || is_local || ignored.contains(name))
            && (!is_inherited || names(code, name))
    });
    all
}

fn is_usual(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    USUAL.iter().any(|usual| name == *usual || usual.ends_with('_') && name.starts_with(usual))
}

fn names(code: &str, name: &str) -> bool {
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == name)
}
