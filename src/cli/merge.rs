//! `merge`: shards' results, trace files, and both kinds of file for git.

use std::path::PathBuf;

use super::exit::{Exit, Refusal};
use super::output::print;
use super::report_flags::ReportFlags;
use crate::project::{self, GitMerge};
use crate::report::Format;
use crate::report::text::{plural, safe};

const EXAMPLES: &str = "\
Examples:
  evalharness merge shard*.json -o junit.xml
  evalharness merge --db traces/parcel.db shard*/parcel.db
  git config merge.evalharness.driver 'evalharness merge --git %O %A %B'";

const CONFLICT: &str =
    "both branches accepted new scores for one case: keep either baseline, then `run` and `accept`";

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
    reports: ReportFlags,
}

pub(super) fn run(args: &Args) -> Exit {
    match (&args.db, &args.files[..]) {
        (_, [base, ours, theirs]) if args.git => match project::merge_for_git(base, ours, theirs)? {
            GitMerge::Clean => Ok(0),
            GitMerge::Conflict => Err(Refusal { code: 1, message: CONFLICT.into() }),
        },
        _ if args.git => Err("--git takes three files: %O %A %B".into()),
        (Some(target), sources) => {
            let added = plural(project::merge_traces(target, sources)? as u64, "trace");
            print(|out| writeln!(out, "Added {added} to {}.", safe(&target.display().to_string())))?;
            Ok(0)
        }
        (None, files) => {
            args.reports.prepare(files)?;
            let score = project::merge_reports(files)?;
            args.reports.deliver(&score, if score.gate { Format::Table } else { Format::Compare })
        }
    }
}
