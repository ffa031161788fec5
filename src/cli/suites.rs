//! The flags that choose suites and cases, and the run that `run`, `compare` and `accept` share.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::exit::{INTERRUPTED, Refusal};
use super::interrupt;
use super::keys::Keys;
use super::progress::Progress;
use crate::run::{self, Mode, Observer, Options, Run, RunError, Selection};
use crate::score::Baseline;
use crate::suite::{self, Overrides, Suite};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Suites {
    /// Suite files, or folders of them
    #[arg(value_name = "PATH", default_value = "suites")]
    paths: Vec<PathBuf>,
    /// Use this model (provider/name) rather than the suite's; repeat it for several.
    /// OLD=provider/name swaps just one of a program's models
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Take only the cases whose suite/case name holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Samples per case
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    trials: Option<u32>,
    /// Trials at once [default: one a core in a replay (at most 8 programs), 4 when recording]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Take only shard I of N, counting from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(u32, u32)>,
    #[command(flatten)]
    keys: Keys,
}

fn parse_shard(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or("write it as I/N with I from 1 to N, such as 2/3")
}

/// The suite's baseline in the working tree, if it has one.
pub(super) fn read_baseline(suite: &Suite) -> Result<Option<Baseline>, Refusal> {
    let origin = suite.baseline_path.display().to_string();
    match fs::read_to_string(&suite.baseline_path) {
        Ok(text) => Ok(Some(Baseline::parse(&text, &origin)?)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(format!("{origin}: cannot read the baseline: {error}").into()),
    }
}

/// Runs the suites with a progress bar, which `observe` may wrap, until they end or Ctrl-C.
pub(super) fn run(
    suites: Vec<(Suite, Option<Baseline>)>,
    options: &Options,
    observe: impl FnOnce(Observer) -> Observer,
) -> Result<Run, Refusal> {
    let progress = Progress::start();
    let options = &Options { person: progress.person(), ..options.clone() };
    let outcome = interrupt::block_on(async {
        interrupt::watch(options.stop.clone(), options.abort.clone())
            .map_err(|error| RunError::Fatal(error.to_string()))?;
        run::run(suites, options, observe(progress.observer())).await
    })?;
    outcome.map_err(|error| match (error, options.mode) {
        (RunError::Interrupted, Mode::Replay) => {
            Refusal { code: INTERRUPTED, message: "nothing was changed".into() }
        }
        (RunError::Interrupted, _) => Refusal {
            code: INTERRUPTED,
            message:
                "every finished call is kept. To go on, run the same command with --record (not --rerecord)"
                    .into(),
        },
        (error, _) => error.into(),
    })
}

impl Suites {
    pub fn load(&self) -> Result<Vec<Suite>, Refusal> {
        let overrides = Overrides { models: self.models.clone(), trials: self.trials };
        Ok(suite::discover(&self.paths)?
            .iter()
            .map(|path| suite::load(path, &overrides))
            .collect::<Result<_, _>>()?)
    }

    /// The options of a plain replay.
    pub fn options(&self) -> Result<Options, Refusal> {
        Ok(Options {
            selection: Selection { filter: self.filter.clone(), shard: self.shard },
            jobs: self.jobs.map(usize::from),
            environment: self.keys.environment()?,
            ..Options::default()
        })
    }

    pub fn run(&self, suites: Vec<(Suite, Option<Baseline>)>, options: &Options) -> Result<Run, Refusal> {
        let mut run = run(suites, options, |progress| progress)?;
        run.suites.iter_mut().for_each(|(result, _)| result.models_overridden = !self.models.is_empty());
        Ok(run)
    }

    /// The flags that a suggested command must repeat to mean the same trials.
    pub fn flags(&self) -> Vec<String> {
        let models = self.models.iter().map(|model| ("--model", model.clone()));
        let others =
            [("--filter", self.filter.clone()), ("--trials", self.trials.map(|trials| trials.to_string()))];
        let others = others.into_iter().filter_map(|(flag, value)| Some((flag, value?)));
        let files = self.keys.env_file.iter().map(|path| ("--env-file", path.display().to_string()));
        models.chain(others).chain(files).flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
    }
}
