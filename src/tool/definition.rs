//! What a tool's recorded results depend on.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

use super::{Backend, imports};
use crate::chat::{Digest, Digester};

/// What comes before a file that a command writes.
const WRITES_TO: &[&str] = &[">", "tee", "touch", "--log", "--log-file", "--logfile", "--out", "--output"];

/// Folders that an installer fills, differently on each machine.
const INSTALLED_IN: &[&str] = &[".venv", "venv", "node_modules"];

impl Backend {
    /// A digest of the URL, or of the command line and the content of each file that it names.
    /// The same on every machine and checkout: CRLF counts as LF.
    ///
    /// A file is named by a whole argument, by a word inside one (`--data=orders.csv`,
    /// `sh -c "./look.sh | head"`) or as a Python module (`-m tools.look`). These do not count:
    ///
    /// - a file that the tool writes, which would go stale by being recorded: `*.log`, and the word
    ///   after `>`, `>>`, `tee`, `touch`, `--log`, `--log-file`, `--out` or `--output`;
    /// - an installed program: an absolute path to an `.exe` or into a `bin` folder, and anything
    ///   in `.venv`, `venv` or `node_modules`;
    /// - a file that a script opens without the command naming it. For imports, see [`Self::code`].
    pub fn digest(&self) -> io::Result<Digest> {
        let (argv, folder) = match self {
            Self::Url(url) => return Ok(Digester::default().text("url").text(url).finish()),
            Self::Files(tool) => return Ok(Digest::of(tool.schema().name)),
            Self::Bash { is_confined } => {
                return Ok(Digester::default().text("bash").number((*is_confined).into()).finish());
            }
            Self::Mcp(server) => return Ok(server.definition),
            Self::Command { argv, folder } => (argv, folder),
        };
        let mut digester = argv.iter().fold(Digester::default().number(argv.len() as u64), Digester::text);
        for name in inputs(argv) {
            let path = folder.join(&name);
            if path.is_file() {
                let content = File::open(path)
                    .map(BufReader::new)
                    .and_then(content_digest)
                    .map_err(|error| io::Error::new(error.kind(), format!("cannot read {name}: {error}")))?;
                digester = digester.text(name).digest(content);
            }
        }
        Ok(digester.finish())
    }

    /// Stands for the modules that a command's files import. It is apart from [`Self::digest`] because
    /// recordings in format 1 lack it.
    pub fn code(&self) -> io::Result<Digest> {
        let Self::Command { argv, folder } = self else { return Ok(Digest::default()) };
        imports::digest(named_files(argv, folder), folder).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot read a module that it imports: {error}"))
        })
    }
}

/// Stands for the scripts that a command names and the modules that they import, wherever they are.
pub fn scripts_digest(argv: &[String], folder: &Path) -> io::Result<Digest> {
    let scripts = scripts(argv, folder);
    let mut digester = Digester::default();
    for script in &scripts {
        digester = digester.digest(content_digest(BufReader::new(File::open(script)?))?);
    }
    Ok(digester.digest(imports::digest(scripts, folder)?).finish())
}

/// The text of those scripts and modules, one after another.
pub fn scripts_text(argv: &[String], folder: &Path) -> io::Result<String> {
    let mut files = scripts(argv, folder);
    files.extend(imports::modules(files.clone(), folder)?);
    files.iter().map(|file| Ok(String::from_utf8_lossy(&std::fs::read(file)?).into_owned() + "\n")).collect()
}

/// The files that a command names, and the modules that they import if those can be read.
pub fn files_read(argv: &[String], folder: &Path) -> Vec<PathBuf> {
    let named = named_files(argv, folder);
    [imports::modules(named.clone(), folder).unwrap_or_default(), named].concat()
}

fn scripts(argv: &[String], folder: &Path) -> Vec<PathBuf> {
    named_files(argv, folder).into_iter().filter(|path| imports::is_script(path)).collect()
}

fn named_files(argv: &[String], folder: &Path) -> Vec<PathBuf> {
    inputs(argv).into_iter().map(|input| folder.join(input)).filter(|path| path.is_file()).collect()
}

/// Every word that may be the path of a file that the command reads.
fn inputs(argv: &[String]) -> Vec<String> {
    let (mut read, mut written) = (Vec::new(), Vec::new());
    let mut before = "";
    for argument in argv {
        let words = words(argument);
        // A whole argument may be a path that holds spaces or punctuation.
        if WRITES_TO.contains(&before) { &mut written } else { &mut read }.push(argument.clone());
        for word in words {
            match before {
                "-m" => read.extend([".py", "/__main__.py"].map(|end| word.replace('.', "/") + end)),
                _ if WRITES_TO.contains(&before) && word.starts_with('-') => continue,
                _ if WRITES_TO.contains(&before) => written.push(word.to_owned()),
                _ => {}
            }
            read.push(word.to_owned());
            before = word;
        }
    }
    read.retain(|name| !written.contains(name) && !name.ends_with(".log") && !is_installed(Path::new(name)));
    read.sort_unstable();
    read.dedup();
    read
}

/// Splits much as a shell would, keeping `>`. Quoted text comes both whole and as words.
fn words(argument: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for (index, piece) in argument.split(['"', '\'']).enumerate() {
        for (index, part) in piece.split('>').enumerate() {
            words.extend((index > 0).then_some(">"));
            words.extend(part.split(|c: char| c.is_whitespace() || "=;|&<(),`@".contains(c)));
        }
        words.extend((index % 2 == 1).then_some(piece));
    }
    words.retain(|word| !word.is_empty());
    words
}

pub(super) fn is_installed(path: &Path) -> bool {
    let is_program = path.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with("sbin"))
        || path.extension().is_some_and(|extension| extension == "exe");
    (path.has_root() && is_program) || path.iter().any(|part| INSTALLED_IN.iter().any(|name| part == *name))
}

/// CRLF counts as LF.
pub(super) fn content_digest(mut file: impl BufRead) -> io::Result<Digest> {
    let (mut hasher, mut line) = (Xxh3::new(), Vec::new());
    while file.read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        hasher.update(&line);
        line.clear();
    }
    Ok(Digest(hasher.digest128()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The digest in a fresh folder that holds one file.
    fn digest(argv: &[&str], file: &str, content: &str) -> Digest {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        let argv = argv.iter().map(|&word| word.to_owned()).collect();
        Backend::Command { argv, folder: folder.path().to_owned() }.digest().unwrap()
    }

    fn counts(argv: &[&str], file: &str) -> bool {
        digest(argv, file, "one") != digest(argv, file, "two")
    }

    #[test]
    fn a_file_counts_however_it_is_named() {
        assert!(counts(&["python3", "tools/look.py"], "tools/look.py"));
        assert!(counts(&["bin/look"], "bin/look"));
        assert!(counts(&["cat", "my orders (1).csv"], "my orders (1).csv"));
        assert!(counts(&["look", "--data=orders.csv"], "orders.csv"));
        assert!(counts(&["sh", "-c", "./look.sh 2>&1|head"], "look.sh"));
        assert!(counts(&["sh", "-c", "echo >>calls; cat 'my orders.csv'"], "my orders.csv"));
        assert!(counts(&["python3", "-m", "tools.look"], "tools/look.py"));
    }

    #[test]
    fn what_the_tool_writes_does_not_count() {
        assert!(!counts(&["look", "calls.log"], "calls.log"));
        assert!(!counts(&["look", "--log", "calls.txt"], "calls.txt"));
        assert!(!counts(&["look", "--output=calls.txt"], "calls.txt"));
        assert!(!counts(&["sh", "-c", "echo x >> calls; wc -l calls"], "calls"));
        assert!(!counts(&["tee", "-a", "calls"], "calls"));
    }

    #[test]
    fn an_installed_program_does_not_count() {
        assert!(!counts(&[".venv/bin/python", "look.py"], ".venv/bin/python"));
        assert_eq!(inputs(&["/usr/bin/python3".into(), "/srv/look.py".into()]), ["/srv/look.py"]);
    }

    #[test]
    fn line_ends_and_the_checkout_do_not_count_but_arguments_do() {
        assert_eq!(digest(&["sh", "a"], "a", "x\r\ny\r\n"), digest(&["sh", "a"], "a", "x\ny\n"));
        assert_ne!(digest(&["sh", "a"], "a", "x"), digest(&["sh", "a", "-v"], "a", "x"));
    }
}
