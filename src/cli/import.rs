//! `import`.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::exit::{Exit, complain, note};
use super::interrupt;
use super::keys::Keys;
use super::output::print;
use super::traces::Traces;
use crate::import::{self, Collector, SUPPORTED};
use crate::matching::Rules;
use crate::proxy;
use crate::report::{self, text::plural};
use crate::upstream::Endpoints;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = format!("Formats are told apart by content: {SUPPORTED}."))]
pub(super) struct Args {
    /// JSON, JSON Lines, OTLP protobuf or a YAML cassette, plain or compressed with gzip or zstd; `-` is stdin
    #[arg(value_name = "FILE", required_unless_present = "listen")]
    files: Vec<PathBuf>,
    /// Receive OTLP over HTTP on this loopback port, usually 4318, until Ctrl-C
    #[arg(long, value_name = "PORT", conflicts_with = "files")]
    listen: Option<u16>,
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    keys: Keys,
}

pub(super) fn run(args: &Args) -> Exit {
    let masker = Endpoints::default().masker(&args.keys.environment()?, Vec::new());
    let trace_file = args.traces.destination()?;
    let rules = Arc::new(Rules::new(masker, Vec::new()));
    if let Some(port) = args.listen {
        return interrupt::block_on(listen(port, trace_file, rules))?;
    }
    let imported = import::import(&args.files, &trace_file, &rules)?;
    print(|out| {
        report::import_summary(&imported, &trace_file.display().to_string(), args.traces.is_named(), out)
    })?;

    let mut errors: Vec<String> = imported.problems.iter().map(ToString::to_string).collect();
    if imported.problems.iter().any(|problem| problem.is_unsupported) {
        errors.push(format!("It reads {SUPPORTED}."));
    }
    if errors.is_empty() && imported.traces.is_empty() {
        let others = if args.files.len() > 1 { " or the other files" } else { "" };
        errors.push(format!("found no model call in {}{others}", args.files[0].display()));
    }
    if errors.is_empty() { Ok(0) } else { Err(errors.join("\n").into()) }
}

async fn listen(port: u16, trace_file: PathBuf, rules: Arc<Rules>) -> Exit {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    let (address, shown) = (listener.local_addr()?, trace_file.display().to_string());
    let (collector, recovered) = Collector::open(trace_file, rules)?;
    if recovered > 0 {
        note(&format!("an earlier listener left the spans of {}", plural(recovered as u64, "trace")));
    }
    let (collector, stop) = (Arc::new(collector), CancellationToken::new());
    interrupt::watch(stop.clone(), CancellationToken::new())?;
    tokio::spawn(proxy::receive_otlp(listener, Arc::clone(&collector)));
    print(|out| writeln!(out, "export OTEL_EXPORTER_OTLP_ENDPOINT=http://{address}"))?;
    note("listening; set this variable for your service, and press Ctrl-C here to stop");

    let (mut pause, mut told) = (SHORTEST_PAUSE, BTreeSet::new());
    while stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
        let began = Instant::now();
        match collector.store_quiet() {
            Ok(imported) => print(|out| report::import_progress(&imported, &shown, &mut told, out))?,
            Err(error) => complain(&error.to_string()),
        }
        // Each edit copies the trace file, so a large one is edited less often.
        pause = SHORTEST_PAUSE.max(began.elapsed() * 4);
    }
    let imported = collector
        .close()
        .map_err(|error| format!("{error}\nThe next `import --listen` stores the spans."))?;
    print(|out| report::import_progress(&imported, &shown, &mut told, out))?;
    Ok(0)
}
