//! `init`.

use std::path::PathBuf;

use super::exit::Exit;
use super::output::print;
use crate::project;
use crate::report::text::safe;

const NEXT: &str = "
Next:
  evalharness run                  replay the recording and gate on its baseline; no key is needed
  evalharness show last            read a trace
  edit suites/starter.yaml         name your model, prompt, tools and cases
  evalharness run --record         record what is missing, then `evalharness accept` and commit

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
    for path in project::init(&args.folder)? {
        print(|out| writeln!(out, "Wrote {}", safe(&path.display().to_string())))?;
    }
    print(|out| writeln!(out, "{NEXT}"))?;
    Ok(0)
}
