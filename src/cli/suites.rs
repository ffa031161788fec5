//! The flags that choose suites and cases, and the progress bar and Ctrl-C of the commands that run them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::exit::{INTERRUPTED, Refusal};
use super::interrupt;
use super::keys::Keys;
use super::progress::{Progress, note_unwrapped};
use crate::project::{ProjectError, Suites};
use crate::run::{Event, Mode, Observer, RunError};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct SuiteFlags {
    /// Suite files, or folders of them
    #[arg(value_name = "PATH", default_value = "suites")]
    paths: Vec<PathBuf>,
    /// Use this model (provider/name) rather than the suite's; repeat it for several.
    /// OLD=provider/name swaps just one of a program's models
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Take only the cases whose suite/case name contains this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Take only the cases with this tag; repeat it for those with any of several
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Samples per case
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    trials: Option<u32>,
    /// Trials to run at once [default: one per core in a replay (at most 8 programs), 4 when recording]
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

impl SuiteFlags {
    pub fn chosen(&self) -> Suites {
        let suites = Suites::at(&self.paths).models(&self.models).tags(&self.tags).trials(self.trials);
        suites.env_files(&self.keys.env_file).configure(|options| {
            options.selection.filter = self.filter.clone();
            options.selection.shard = self.shard;
            options.jobs = self.jobs.map(usize::from);
        })
    }
}

/// Does `work` with a progress bar, until it ends or Ctrl-C.
pub(super) fn with_progress<T>(
    suites: Suites,
    work: impl AsyncFnOnce(&Suites) -> Result<T, ProjectError>,
) -> Result<T, Refusal> {
    observed(suites, Arc::new(|_| {}), work)
}

/// The same for a command that prints no report, and so has to name the unwrapped tools that ran.
pub(super) fn without_report<T>(
    suites: Suites,
    work: impl AsyncFnOnce(&Suites) -> Result<T, ProjectError>,
) -> Result<T, Refusal> {
    let unwrapped = Arc::new(Mutex::new(BTreeSet::new()));
    let names = Arc::clone(&unwrapped);
    let gather = move |event: Event<'_>| {
        if let Event::RanUnwrapped(name) = event {
            names.lock().expect("a set does not panic").insert(name.to_owned());
        }
    };
    let outcome = observed(suites, Arc::new(gather), work);
    note_unwrapped(&*unwrapped.lock().expect("a set does not panic"));
    outcome
}

fn observed<T>(
    suites: Suites,
    on_unwrapped: Observer,
    work: impl AsyncFnOnce(&Suites) -> Result<T, ProjectError>,
) -> Result<T, Refusal> {
    let progress = Progress::start();
    let (observer, mut mode, mut signals) = (progress.observer(), Mode::Replay, <(_, _)>::default());
    let suites =
        suites
            .observe(move |event| {
                if matches!(event, Event::RanUnwrapped(_)) { on_unwrapped(event) } else { observer(event) }
            })
            .configure(|options| {
                options.person = progress.person();
                (mode, signals) = (options.mode, (options.stop.clone(), options.abort.clone()));
            });
    let outcome = interrupt::block_on(async {
        interrupt::watch(signals.0, signals.1)?;
        Ok::<_, Refusal>(work(&suites).await)
    })??;
    outcome.map_err(|error| match error {
        ProjectError::Run(RunError::Interrupted) => {
            let message = match mode {
                Mode::Replay => "nothing was changed",
                _ => "every finished call is kept. To go on, run the same command with --record (not --rerecord)",
            };
            Refusal { code: INTERRUPTED, message: message.into() }
        }
        error => error.into(),
    })
}
