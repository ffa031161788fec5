//! `score`.

use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;

use serde::Serialize;

use super::exit::{Exit, INCOMPLETE, INTERRUPTED, Refusal, note};
use super::filters::Filters;
use super::interrupt;
use super::keys::Keys;
use super::output::{print, print_json_text};
use super::report_flags::{is_page, remove_report};
use super::run::parse_dollars;
use super::traces::Traces;
use crate::chat::Usd;
use crate::experiment::{self, ExperimentError, ScoreOptions, Scored, ScoredTrace, Table};
use crate::project::write_file;
use crate::report::{ScoreFlags, ScoreSummary};
use crate::run::RunError;
use crate::store::Condition;
use crate::suite;
use crate::view::{self, Faulty};

const FAILED: u8 = 1;

const EXAMPLES: &str = "\
Examples:
  evalharness score checks.yaml --since 7d --by release
  evalharness score suites/parcel.yaml --source langfuse --json
  evalharness score judge.yaml --against feedback.correct --sample 100 --record";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A YAML file with an `expect` list, such as a suite
    file: PathBuf,
    #[command(flatten)]
    filters: Filters,
    /// Split the table by an attribute, or by `model`, `source` or `ending`
    #[arg(long, value_name = "KEY")]
    by: Option<String>,
    /// Measure each check against the labels in this attribute. A test such as 'stars>=4' says which are good
    #[arg(long, value_name = "KEY")]
    against: Option<Condition>,
    /// Score only N of the traces, the same ones each time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// Ask the judges for the verdicts that are not yet recorded
    #[arg(long)]
    record: bool,
    /// Stop at this many dollars; the last call may go over
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_spend: Option<Usd>,
    /// Traces to score at once [default: one per core, or 4 with --record]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Print every check and every trace as JSON
    #[arg(long)]
    json: bool,
    /// Also write the tables, with the traces that did not pass, as one .html page
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    traces: Traces,
}

pub(super) fn run(args: &Args) -> Exit {
    if let Some(path) = &args.output {
        if !is_page(path) {
            return Err(
                format!("{}: score writes only .html; for programs, use --json", path.display()).into()
            );
        }
        remove_report(path)?;
    }
    let (list, archive) = (suite::load_checks(&args.file)?, args.traces.open()?);
    let options = ScoreOptions {
        query: args.filters.query(),
        sample: args.sample.map(|size| size as usize),
        by: args.by.clone(),
        against: args.against.clone(),
        record: args.record,
        max_spend: args.max_spend,
        jobs: args.jobs.map(usize::from),
        environment: args.keys.environment()?,
        ..ScoreOptions::default()
    };
    let (verdict_file, mut listing) = (args.traces.destination()?, args.json.then(Listing::new).transpose()?);
    let mut faulty = Faulty::default();
    let scored = interrupt::block_on(async {
        interrupt::watch(options.stop.clone(), options.abort.clone())?;
        let mut each = |trace: &ScoredTrace| {
            listing.iter_mut().for_each(|listing| listing.add(trace));
            args.output.iter().for_each(|_| faulty.add(trace));
        };
        let scored = experiment::score(list, archive, &verdict_file, options, |text| note(&text), &mut each);
        scored.await.map_err(|error| match error {
            ExperimentError::Run(RunError::Interrupted) => {
                Refusal { code: INTERRUPTED, message: "every verdict so far is recorded".into() }
            }
            error => error.into(),
        })
    })??;
    let db = args.traces.db.as_ref().map(|path| path.to_string_lossy());
    let against = args.against.as_ref().map(|label| label.name.as_str());
    let summary =
        ScoreSummary::of(&scored, &ScoreFlags { by: args.by.as_deref(), against, db: db.as_deref() });
    match listing {
        Some(listing) => print_json_text(|out| listing.write(&scored, out))?,
        None => print(|out| summary.write(out))?,
    }
    if let Some(path) = &args.output {
        let archive = args.traces.open()?;
        write_file(path, |out| view::write_score_report(&summary, &faulty, &archive, db.as_deref(), out))?;
    }
    let all = &scored.tables.whole.all;
    Ok(match () {
        () if all.failed > 0 => FAILED,
        () if all.errors > 0 || scored.unlabelled > 0 || !scored.left_out.is_empty() => INCOMPLETE,
        () if scored.tables.whole.checks.iter().any(|row| row.unscored() > 0) => INCOMPLETE,
        () => 0,
    })
}

/// Every trace's results as JSON. They wait in a file, since the totals come first and memory stays flat.
struct Listing {
    file: BufWriter<std::fs::File>,
    separator: &'static str,
    written: io::Result<()>,
}

#[derive(Serialize)]
struct Group<'a> {
    value: &'a str,
    #[serde(flatten)]
    table: &'a Table,
}

impl Listing {
    fn new() -> Result<Self, String> {
        let file = tempfile::tempfile().map_err(|error| format!("cannot make a temporary file: {error}"))?;
        Ok(Self { file: BufWriter::new(file), separator: "\n", written: Ok(()) })
    }

    fn add(&mut self, trace: &ScoredTrace) {
        if self.written.is_ok() {
            let separated = self.file.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes());
            self.written = separated.and_then(|()| Ok(serde_json::to_writer(&mut self.file, trace)?));
        }
    }

    fn write(self, scored: &Scored, out: &mut dyn Write) -> io::Result<()> {
        let mut traces = self.written.and_then(|()| Ok(self.file.into_inner()?))?;
        let (whole, groups) = (&scored.tables.whole, scored.tables.groups.iter());
        let totals = serde_json::json!({
            "checks": whole.checks, "all": whole.all,
            "groups": groups.map(|(value, table)| Group { value, table }).collect::<Vec<_>>(),
            "matched": scored.matched, "live_calls": scored.bought.calls, "spent_usd": scored.bought.cost,
        });
        write!(out, "{},\n  \"traces\": [", format!("{totals:#}").trim_end_matches('}').trim_end())?;
        traces.rewind()?;
        io::copy(&mut traces, out)?;
        writeln!(out, "\n  ]\n}}")
    }
}
