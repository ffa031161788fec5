//! `merge`: shards' results, trace files, and both kinds of file for git.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::exit::{Exit, Refusal};
use super::output::{print, write_file};
use super::report_flags::Reports;
use crate::report::Format;
use crate::report::text::{plural, safe};
use crate::score::{self, Baseline};
use crate::store;

const EXAMPLES: &str = "\
Examples:
  evalharness merge shard*.json -o junit.xml
  evalharness merge --db traces/parcel.db shard*/parcel.db
  git config merge.evalharness.driver 'evalharness merge --git %O %A %B'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Shards' JSON reports, to be gated as one run; or trace files
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Add the trace files to this one, making it if need be
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "outputs"])]
    db: Option<PathBuf>,
    /// Act as git's merge driver for a trace file or a baseline: the files are %O %A %B
    #[arg(long, conflicts_with_all = ["db", "json", "outputs"])]
    git: bool,
    #[command(flatten)]
    reports: Reports,
}

pub(super) fn run(args: &Args) -> Exit {
    let databases = args.files.iter().map(|path| is_database(path)).collect::<Result<Vec<_>, _>>()?;
    match (&args.db, &args.files[..]) {
        (_, [_, ours, theirs]) if args.git && databases.contains(&true) => {
            Ok(store::merge(ours, &[theirs]).map(|_| 0)?)
        }
        (_, [base, ours, theirs]) if args.git => baselines(base, ours, theirs),
        _ if args.git => Err("--git takes three files: %O %A %B".into()),
        (Some(target), sources) => {
            let added = plural(store::merge(target, sources)? as u64, "trace");
            print(|out| writeln!(out, "Added {added} to {}.", safe(&target.display().to_string())))?;
            Ok(0)
        }
        (None, _) if databases.contains(&true) => {
            Err("to merge trace files, name the one to add them to with --db FILE".into())
        }
        (None, files) => {
            args.reports.check()?;
            let reports = files.iter().map(|path| Ok((path.display().to_string(), read(path)?)));
            let score = score::merge(&reports.collect::<Result<Vec<_>, Refusal>>()?)?;
            args.reports.deliver(&score, if score.gate { Format::Table } else { Format::Compare })
        }
    }
}

fn is_database(path: &Path) -> Result<bool, Refusal> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(6).read_to_end(&mut start))
        .map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(start == b"SQLite")
}

fn read(path: &Path) -> Result<String, Refusal> {
    Ok(fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// Where both branches changed one entry, git's own merge leaves its usual markers.
fn baselines(base: &Path, ours: &Path, theirs: &Path) -> Exit {
    let parse = |path: &Path| match read(path)? {
        text if text.is_empty() => Ok::<_, Refusal>(Baseline::default()),
        text => Ok(Baseline::parse(&text, &path.display().to_string())?),
    };
    if let Some(merged) = Baseline::merge(&parse(base)?, &parse(ours)?, &parse(theirs)?) {
        write_file(ours, |out| write!(out, "{merged}"))?;
        return Ok(0);
    }
    let labels = ["-L", "ours", "-L", "base", "-L", "theirs"];
    Command::new("git").arg("merge-file").args(labels).arg("--").args([ours, base, theirs]).status()?;
    Err(Refusal {
        code: 1,
        message:
            "both branches accepted new scores for one case: keep either baseline, then `run` and `accept`"
                .into(),
    })
}
