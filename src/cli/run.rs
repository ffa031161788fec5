//! `run` and `compare`.

use std::path::Path;
use std::process::Command;

use super::exit::{Exit, Refusal};
use super::report_flags::Reports;
use super::suites::{Suites, read_baseline};
use crate::chat::Usd;
use crate::report::Format;
use crate::run::{Mode, Options};
use crate::score::{Baseline, RunScore};
use crate::suite::Suite;

const EXAMPLES: &str = "\
Examples:
  evalharness run suites/ -o junit.xml
  evalharness run suites/parcel.yaml --record --max-spend 0.50
  evalharness run --baseline-ref origin/main --shard 2/3 -o shard2.json
  evalharness compare suites/parcel.yaml --model openai/gpt-4o-mini --model deepseek/deepseek-v4-flash --record";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Call the provider for the rounds that are missing, stale or in error
    #[arg(long)]
    record: bool,
    /// Sample everything anew
    #[arg(long)]
    rerecord: bool,
    /// Start no new call once this run has spent this many dollars
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_spend: Option<Usd>,
    /// Run the real tools against the recorded model, and show where a result differs
    #[arg(long)]
    live_tools: bool,
    #[command(flatten)]
    suites: Suites,
    /// Gate on the baselines at this git revision, so that a branch cannot approve itself
    #[arg(long, value_name = "REF")]
    baseline_ref: Option<String>,
    #[command(flatten)]
    reports: Reports,
}

pub(super) fn parse_dollars(text: &str) -> Result<Usd, &'static str> {
    let dollars = text
        .trim_start_matches('$')
        .parse::<f64>()
        .ok()
        .filter(|dollars| dollars.is_finite() && *dollars >= 0.0);
    dollars.map(Usd::from).ok_or("write an amount of dollars, such as 0.50")
}

pub(super) fn run(args: &Args) -> Exit {
    args.reports.deliver(&args.score(true)?, Format::Table)
}

pub(super) fn compare(args: &Args) -> Exit {
    args.reports.deliver(&args.score(false)?, Format::Compare)
}

impl Args {
    fn score(&self, gate: bool) -> Result<RunScore, Refusal> {
        self.reports.check()?;
        let mode = match (self.rerecord, self.record) {
            (true, _) => Mode::Rerecord,
            (_, true) => Mode::Record,
            _ => Mode::Replay,
        };
        let options = Options {
            mode,
            max_spend: self.max_spend,
            live_tools: self.live_tools,
            ..self.suites.options()?
        };
        let mut suites = Vec::new();
        for suite in self.suites.load()? {
            let baseline = match &self.baseline_ref {
                _ if !gate => None,
                Some(revision) => committed_baseline(&suite, revision)?,
                None => read_baseline(&suite)?,
            };
            suites.push((suite, baseline));
        }
        let run = self.suites.run(suites, &options)?;
        let mut score = RunScore::new(run.suites, run.spending, gate);
        score.flags = self.suites.flags();
        Ok(score)
    }
}

/// `None` when the revision exists and has no such file; any other failure of git is an error.
fn committed_baseline(suite: &Suite, revision: &str) -> Result<Option<Baseline>, Refusal> {
    let folder = suite.baseline_path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let file = suite.baseline_path.file_name().unwrap_or_default().to_string_lossy();
    let git = |arguments: &[&str]| {
        let output =
            Command::new("git").arg("--literal-pathspecs").args(arguments).current_dir(folder).output();
        let output = output.map_err(|error| format!("--baseline-ref needs git: {error}"))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(format!(
                "--baseline-ref {revision}: {}\nA shallow checkout may need `git fetch` first.",
                text(&output.stderr).trim()
            )),
        }
    };
    let commit = git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])?;
    if git(&["ls-tree", commit.trim(), "--", &file])?.is_empty() {
        return Ok(None);
    }
    let text = git(&["cat-file", "blob", &format!("{}:./{file}", commit.trim())])?;
    Ok(Some(Baseline::parse(&text, &format!("{revision}:{}", suite.baseline_path.display()))?))
}
