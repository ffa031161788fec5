//! `view`.

use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Stdio;

use tokio::net::TcpListener;
use tokio::process::Command;

use super::exit::{Exit, Refusal, note};
use super::interrupt;
use super::keys::Keys;
use super::lookup::locate;
use super::output::print;
use super::traces::Traces;
use crate::project::Overview;
use crate::run::Options;
use crate::upstream::Environment;
use crate::view;

const USUAL_PORT: u16 = 7878;

const EXAMPLES: &str = "\
Examples:
  evalharness view
  evalharness view last
  evalharness view --db production.db --port 9000 --no-open";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Open on this trace: an id or id prefix, a conversation id, suite/case, or `last`
    trace: Option<String>,
    #[command(flatten)]
    traces: Traces,
    /// A suite or folder for the Run and Compare views [default: the project's suites/]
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
    let (files, start) = (args.traces.files()?, args.first_view()?);
    // Each replay reads the files anew. One that cannot be read is refused here, before a browser opens.
    args.keys.environment()?;
    let options = Options { environment: Environment::of_process(), ..Options::default() };
    let (stop, abort) = (options.stop.clone(), options.abort.clone());
    let overview =
        Overview::new(files, args.suites.clone(), options, args.keys.env_file.clone(), args.run_programs);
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
        stop.run_until_cancelled(view::serve(listener, overview)).await.transpose()?;
        Ok(0)
    })?
}

impl Args {
    /// The address's fragment. A file or trace that does not exist is refused here, before a browser opens.
    fn first_view(&self) -> Result<String, Refusal> {
        let archive = self.traces.open()?;
        let Some(name) = &self.trace else { return Ok(String::new()) };
        let id = locate(&archive, name)?.trace.header.id;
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
