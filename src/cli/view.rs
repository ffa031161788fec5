//! `view`.

use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::runtime::Handle;

use super::exit::{Exit, Refusal, note};
use super::interrupt;
use super::keys::Keys;
use super::output::print;
use super::suites::read_baseline;
use super::traces::Traces;
use crate::run::{self, Options};
use crate::score::{Baseline, RunScore, Verdict};
use crate::store::{self, Store};
use crate::suite::{self, Overrides, Suite};
use crate::view::{self, Place, Replayed, Scope};

const USUAL_PORT: u16 = 7878;

const EXAMPLES: &str = "\
Examples:
  evalharness view
  evalharness view last
  evalharness view --db production.db --port 9000 --no-open";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Open on this trace: an id or its start, a conversation id, suite/case, or `last`
    trace: Option<String>,
    #[command(flatten)]
    traces: Traces,
    /// A suite or folder for the Run and Compare views [default: suites/ beside the nearest traces/]
    #[arg(long = "suite", value_name = "PATH")]
    suites: Vec<PathBuf>,
    /// Replay suites that start a program too: your own agent, or a `command` check
    #[arg(long)]
    run_programs: bool,
    /// The port on 127.0.0.1; 0 takes any free one [default: 7878 if it is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address, and start no browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    keys: Keys,
}

pub(super) fn run(args: &Args) -> Exit {
    let folder = store::nearest_folder()?;
    let start = args.first_view()?;
    let mut paths = args.suites.clone();
    if paths.is_empty() && args.traces.db.is_none() {
        paths.extend(Some(folder.with_file_name("suites")).filter(|suites| suites.is_dir()));
    }
    let options = Options { environment: args.keys.environment()?, ..Options::default() };
    let (stop, abort) = (options.stop.clone(), options.abort.clone());
    let replayer = Replayer { paths, run_programs: args.run_programs, options };
    let place = args.traces.db.clone().map_or(Place::Folder(folder), Place::File);
    interrupt::block_on(async {
        interrupt::watch(stop.clone(), abort)?;
        let listener = listen(args.port).await?;
        let address = format!("http://{}/{start}", listener.local_addr()?);
        print(|out| writeln!(out, "{address}"))?;
        if io::stdout().is_terminal() {
            note("the viewer runs until you press Ctrl-C");
            if !args.no_open && open_browser(&address).is_err() {
                note("no browser could be started; open the address in one");
            }
        }
        let replay = Box::new(move |scope| replayer.replay(scope).map_err(|refusal| refusal.message));
        stop.run_until_cancelled(view::serve(listener, place, replay)).await.transpose()?;
        Ok(0)
    })?
}

impl Args {
    /// The address's fragment. A file or trace that does not exist is refused here, before a browser opens.
    fn first_view(&self) -> Result<String, Refusal> {
        let archive = self.traces.open()?;
        let Some(name) = &self.trace else { return Ok(String::new()) };
        let id = archive.resolve(name)?.found.summary.header.id;
        Ok(format!("#/trace/{}", url::form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>()))
    }
}

async fn listen(port: Option<u16>) -> Result<TcpListener, String> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = match bind(port.unwrap_or(USUAL_PORT)).await {
        Err(_) if port.is_none() => bind(0).await,
        listener => listener,
    };
    listener.map_err(|error| format!("cannot listen on 127.0.0.1:{}: {error}", port.unwrap_or(0)))
}

fn open_browser(address: &str) -> io::Result<()> {
    let mut opener = Command::new(match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    });
    // Ctrl-C is for the viewer, not for a browser that it started.
    #[cfg(unix)]
    opener.process_group(0);
    opener.arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

struct Replayer {
    paths: Vec<PathBuf>,
    run_programs: bool,
    options: Options,
}

impl Replayer {
    fn replay(&self, scope: Scope) -> Result<Replayed, Refusal> {
        let (mut replayed, mut suites) = (Replayed::default(), Vec::new());
        let paths = if self.paths.is_empty() { Vec::new() } else { suite::discover(&self.paths)? };
        for path in paths {
            match self.load(&path, scope) {
                Ok(suite) => suites.push(suite),
                Err(refusal) => replayed.left_out.push(refusal.message),
            }
        }
        if !suites.is_empty() {
            let run = Handle::current().block_on(run::run(suites, &self.options, Arc::new(|_| {})))?;
            let mut score = RunScore::new(run.suites, run.spending, scope == Scope::Gate);
            if !replayed.left_out.is_empty() {
                score.verdict = score.verdict.max(Verdict::Incomplete);
            }
            replayed.score = Some(score);
        }
        Ok(replayed)
    }

    fn load(&self, path: &Path, scope: Scope) -> Result<(Suite, Option<Baseline>), Refusal> {
        let suite = suite::load(path, &Overrides::default())?;
        if !self.run_programs && starts_programs(&suite) {
            return Err(format!(
                "{} starts a program, so only `view --run-programs` replays it",
                path.display()
            )
            .into());
        }
        if scope == Scope::Gate {
            return read_baseline(&suite).map(|baseline| (suite, baseline));
        }
        let models = Store::open(&suite.traces_path)?.recorded_models()?;
        if suite.variants.len() > 1 || models.len() < 2 {
            return Ok((suite, None));
        }
        // The suite may no longer know the provider of a model that it was once recorded with.
        Ok((suite::load(path, &Overrides { models, trials: None }).unwrap_or(suite), None))
    }
}

fn starts_programs(suite: &Suite) -> bool {
    suite.variants.iter().any(|variant| variant.agent.starts_programs())
        || suite.cases.iter().flat_map(|case| &case.checks).any(|check| check.starts_programs())
}
