//! `record`.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::exit::{Exit, INCOMPLETE, Refusal, complain, note};
use super::interrupt::block_on;
use super::keys::Keys;
use super::listen::{Client, HostFlags, report_visits};
use super::progress::note_unwrapped;
use super::traces::Traces;
use crate::matching::Rules;
use crate::proxy::{Capture, Captured, Grouping, Setup};
use crate::report::text::{listed_cost, plural};
use crate::store::Recorder;
use crate::upstream::Endpoints;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    client: Client,
    #[command(flatten)]
    hosts: HostFlags,
    /// With --listen, finish a conversation's trace after this long without a call
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    idle: u64,
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    keys: Keys,
}

pub(super) fn run(args: &Args) -> Exit {
    if !args.client.is_given() {
        return Err("give a program to run, as in `record -- python agent.py`, or --listen ADDR".into());
    }
    let path = args.traces.destination()?;
    let recorder = Arc::new(Recorder::open(&path)?);
    let recorded = block_on(capture(args, Arc::clone(&recorder)))?;
    let packed = recorder.close().inspect_err(|error| complain(&error.to_string()));
    let (code, captured) = recorded?;
    note_unwrapped(&captured.unwrapped);
    let failed = if captured.failed == 0 { String::new() } else { format!("{} failed, ", captured.failed) };
    let cost = listed_cost(captured.calls.cost);
    let calls = format!("{} ({failed}{cost})", plural(captured.calls.calls, "call"));
    note(&match (&captured.last_trace, captured.traces) {
        _ if captured.has_lost => format!("{} lacks some of the calls that were made", path.display()),
        (None, _) => "no call came through the proxy, so nothing is recorded; a program has to read \
                      HTTPS_PROXY, or take its base URL from a variable such as OPENAI_BASE_URL"
            .into(),
        (Some(id), 1) => format!("recorded {calls} as trace {id} in {}", path.display()),
        (_, traces) => format!("recorded {calls} as {} in {}", plural(traces, "trace"), path.display()),
    });
    Ok(if code == 0 && (captured.has_lost || packed.is_err()) { INCOMPLETE } else { code })
}

async fn capture(args: &Args, recorder: Arc<Recorder>) -> Result<(u8, Captured), Refusal> {
    let (endpoints, environment) = (Endpoints::default(), args.keys.environment()?);
    let setup = Setup { endpoints: &endpoints, environment: &environment, swaps: &[], offline: false };
    let address = args.client.address(&setup, args.hosts.rules.iter().cloned().collect(), false)?;
    let rules = Rules::new(endpoints.masker(&environment, Vec::new()), Vec::new());
    let grouping = match args.client.listen {
        Some(_) => Grouping::Conversations { idle: Duration::from_secs(args.idle) },
        None => Grouping::OneTrace,
    };
    let capture = Capture::start(&address, recorder, rules, grouping, Arc::new(complain));
    let abort = CancellationToken::new();
    let code = args.client.wait(&address, &environment, abort.clone()).await?;
    if args.client.listen.is_some() {
        abort.run_until_cancelled(capture.wait_for_calls(|notice| note(&notice))).await;
    }
    report_visits(&address);
    Ok((code, capture.finish(code != 0).await))
}
