//! `init`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::exit::{Exit, Refusal};
use super::output::{print, write_file};
use crate::report::text::safe;
use crate::suite;

macro_rules! starter {
    ($path:literal) => {
        ($path, include_bytes!(concat!("../../fixtures/starter/", $path)))
    };
}

const STARTER: [(&str, &[u8]); 3] =
    [starter!("suites/starter.yaml"), starter!("suites/starter.snap"), starter!("traces/starter.db")];
const SCHEMA: &str = "suites/evalharness.schema.json";
const ATTRIBUTES: [(&str, &str); 2] = [
    ("traces/.gitattributes", "*.db -text diff=evalharness merge=evalharness"),
    ("suites/.gitattributes", "*.snap merge=evalharness"),
];

const NEXT: &str = "
Next:
  evalharness run                  replay the recording and gate on its baseline; no key is needed
  evalharness show last            read a trace
  edit suites/starter.yaml         name your model, prompt, tools and cases
  evalharness run --record         buy what is missing, then `evalharness accept` and commit

So that git can merge and diff recordings, once in each clone:
  git config merge.evalharness.driver 'evalharness merge --git %O %A %B'
  git config diff.evalharness.textconv 'evalharness dump'";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = "")]
    #[arg(hide_default_value = true, value_parser = |text: &str| Ok::<_, String>(PathBuf::from(text)))]
    folder: PathBuf,
}

pub(super) fn run(args: &Args) -> Exit {
    if let Some(path) = STARTER.iter().map(|(path, _)| args.folder.join(path)).find(|path| path.exists()) {
        return Err(format!("{} is already there; nothing was written", path.display()).into());
    }
    let schema = format!("{:#}\n", suite::json_schema());
    let mut files: Vec<(PathBuf, Vec<u8>)> =
        STARTER.iter().map(|(path, bytes)| (args.folder.join(path), bytes.to_vec())).collect();
    files.push((args.folder.join(SCHEMA), schema.into()));
    for (path, line) in ATTRIBUTES {
        let path = args.folder.join(path);
        files.extend(with_line(&path, line)?.map(|text| (path, text.into())));
    }
    for (path, bytes) in &files {
        write_file(path, |out| out.write_all(bytes))?;
        print(|out| writeln!(out, "Wrote {}", safe(&path.display().to_string())))?;
    }
    print(|out| writeln!(out, "{NEXT}"))?;
    Ok(0)
}

/// The file's text with the line added; `None` when it has the line already.
fn with_line(path: &Path, line: &str) -> Result<Option<String>, Refusal> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.map_err(|error| format!("{}: {error}", path.display()))?,
    };
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    Ok((!text.lines().any(|had| had == line)).then(|| format!("{text}{gap}{line}\n")))
}
