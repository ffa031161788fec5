//! `test-endpoint`: a JSON line in and a JSON line out, for the plug-in of a test runner.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::exit::{Exit, Refusal};
use super::{accept, interrupt, prune};
use crate::matching::placeholder;
use crate::project::TestResults;
#[cfg(unix)]
use crate::proxy::AddressFile;
use crate::report::{self, Format};
use crate::run::{Connection, Mode, Options, TestEnding, TestRun};
use crate::score::{RunScore, Spending, SuiteResult, Verdict};
use crate::suite::TestProject;
use crate::trace::{Figures, TraceView, now_ms};
use crate::upstream::{Endpoint, Endpoints, Environment, OwnProxy, is_loopback};

/// As `host:port`, with `*` for any text.
const THIS_MACHINE: &[&str] =
    &["localhost:*", "*.localhost:*", "127.*", "0.0.0.0:*", "::1:*", ":::*", "::ffff:127.*"];

#[derive(clap::Args)]
#[command(after_help = "The manual's page on test runners describes the lines that it reads and writes.")]
pub(super) struct Args {
    #[arg(long, value_enum, default_value = "replay")]
    mode: TestMode,
    /// The runner's root folder
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    root: PathBuf,
    /// How to run one file in some mode, for reports to suggest
    #[arg(long, value_name = "TEXT", default_value = "run {file} in the mode {mode}")]
    command: String,
    /// When the run began, in milliseconds since 1970; give all its processes the same
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(i64).range(1..))]
    started: Option<i64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TestMode {
    Replay,
    Record,
    Rerecord,
    Accept,
    Prune,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum Request {
    Connect {
        env: BTreeMap<String, String>,
    },
    List {
        file: PathBuf,
        tests: Vec<String>,
        whole: bool,
    },
    Begin {
        file: PathBuf,
        test: String,
        #[serde(default)]
        shared: bool,
        #[serde(default)]
        partial: bool,
    },
    Trace,
    Expect {
        checks: Vec<Value>,
        #[serde(default)]
        line: u32,
    },
    End {
        outcome: TestEnding,
        error: Option<String>,
        #[serde(default)]
        blocked: Vec<String>,
    },
    PassThrough,
    Finish {
        results: Vec<String>,
    },
    Close,
}

pub(super) fn run(args: Args) -> Exit {
    let mode = match args.mode {
        TestMode::Record => Mode::Record,
        TestMode::Rerecord => Mode::Rerecord,
        TestMode::Replay | TestMode::Accept | TestMode::Prune => Mode::Replay,
    };
    let options = Options { mode, ..Options::default() };
    interrupt::block_on_one_thread(async {
        let stop = options.stop.clone();
        interrupt::watch(stop.clone(), options.abort.clone())?;
        let mut requests = read_requests(stop.clone());
        let mut tests =
            TestRun::start(TestProject::around(&args.root), options, args.started.unwrap_or_else(now_ms))?;
        #[cfg(unix)]
        let mut published = None;
        loop {
            let request = tokio::select! {
                biased;
                request = requests.recv() => request,
                () = stop.cancelled() => None,
            };
            let Some(request) = request else { break };
            let reply = async { args.answer(&mut tests, request?).await }.await;
            #[cfg(unix)]
            let reply = publish(tests.url(), &mut published).and(reply);
            let reply = reply.unwrap_or_else(|refusal| json!({ "error": refusal.message }));
            if io::stdout().write_all(format!("{reply}\n").as_bytes()).is_err() {
                break;
            }
        }
        stop.cancel();
        tests.close().await?;
        Ok(0)
    })?
}

/// Lets `evalharness mcp` find the running test. Outside one, it is to be a plain pipe.
#[cfg(unix)]
fn publish(url: Option<&str>, published: &mut Option<(String, AddressFile)>) -> Result<(), Refusal> {
    if url == published.as_ref().map(|(url, _)| url.as_str()) {
        return Ok(());
    }
    *published = None;
    let written = url.map(|url| AddressFile::write(url).map(|file| (url.into(), file))).transpose();
    *published = written.map_err(|error| format!("cannot write the proxy's address to /tmp: {error}"))?;
    Ok(())
}

/// The end of the input cancels `stop` at once, so that a runner's death is known before its calls are dropped.
fn read_requests(stop: CancellationToken) -> mpsc::UnboundedReceiver<serde_json::Result<Request>> {
    let (sender, requests) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
        let all =
            lines.filter(|line| !line.trim_ascii().is_empty()).map(|line| serde_json::from_slice(&line));
        all.take_while(|request| !matches!(request, Ok(Request::Close)))
            .for_each(|request| _ = sender.send(request));
        stop.cancel();
    });
    requests
}

impl Args {
    async fn answer(&self, tests: &mut TestRun, request: Request) -> Result<Value, Refusal> {
        match request {
            Request::Connect { env } => return connect(tests, env.into_iter().collect()),
            Request::List { file, tests: names, whole } => tests.list(file, names, whole),
            Request::Begin { file, test, shared, partial } => {
                tests.begin(file, &test, shared, partial).await?
            }
            Request::Trace => {
                let (trace, prices) = tests.trace()?;
                let spent = Figures::of(&trace.steps, prices).spent();
                let tokens = spent.usage.map(|usage| usage.total());
                return Ok(
                    json!({ "trace": TraceView::of(&trace), "tokens": tokens, "cost_usd": spent.cost }),
                );
            }
            Request::Expect { checks, line } => {
                return Ok(
                    json!({ "failure": tests.expect(&checks, line).await?.map(|result| self.failure(result)) }),
                );
            }
            Request::End { outcome, error, blocked } => {
                let result = tests.end(outcome, error, blocked).await?;
                let is_unmeasured =
                    result.suite.variants[0].trials().any(|trial| !trial.status.is_measured());
                let failure = is_unmeasured.then(|| self.failure(result.suite.clone()));
                return Ok(json!({ "failure": failure, "result": serde_json::to_string(&result)? }));
            }
            Request::PassThrough => tests.pass_through(),
            Request::Finish { results } => {
                tests.close().await?;
                let results = results.iter().map(|result| serde_json::from_str(result));
                let mut report = Vec::new();
                let passed =
                    self.finish(&TestResults::gather(results.collect::<Result<_, _>>()?)?, &mut report)?;
                return Ok(json!({ "passed": passed, "report": plain(&String::from_utf8_lossy(&report)) }));
            }
            Request::Close => {}
        }
        Ok(json!({}))
    }

    fn failure(&self, result: SuiteResult) -> String {
        plain(&report::test_failure(&self.for_runner(RunScore::new(
            vec![(result, None)],
            Spending::default(),
            true,
        ))))
    }

    fn for_runner(&self, mut score: RunScore) -> RunScore {
        score.runner = Some(self.command.clone());
        score
    }

    /// Returns whether the run may pass.
    fn finish(&self, results: &TestResults, out: &mut Vec<u8>) -> Result<bool, Refusal> {
        results
            .notices
            .iter()
            .try_for_each(|notice| writeln!(out, "note: {}", report::text::safe(notice)))?;
        match (self.mode, results.score()) {
            (TestMode::Prune, _) => {
                let (unused, unknown) = results.unused()?;
                for file in unknown.into_iter().map(report::text::safe) {
                    writeln!(out, "Left {file} alone, as not all of its tests ran and passed.")?;
                }
                if unused.is_empty() {
                    writeln!(out, "Nothing was dropped.")?;
                }
                for plan in unused {
                    writeln!(out, "{}", prune::remove(plan)?)?;
                }
            }
            (_, None) => writeln!(out, "No test made a call through evalharness.")?,
            (TestMode::Accept, _) => {
                results.accept()?.iter().try_for_each(|file| accept::describe(file, out))?
            }
            (_, Some(score)) => {
                let mut score = self.for_runner(score);
                for (file, test) in results.silent() {
                    let accept = self
                        .command
                        .replace("{mode}", "accept")
                        .replace("{file}", &report::text::quoted(file));
                    let line = format!(
                        "{file}: {test} made no call, but the baseline has some. If that is intended: {accept}"
                    );
                    writeln!(out, "SILENT {}\n", report::text::safe(&line))?;
                    score.verdict = score.verdict.max(Verdict::Incomplete);
                }
                report::write(Format::Table, &score, out)?;
                return Ok(score.verdict == Verdict::Pass);
            }
        }
        Ok(true)
    }
}

fn connect(tests: &mut TestRun, environment: Environment) -> Result<Value, Refusal> {
    let Connection { address, endpoints, hosts, environment } = tests.connect(environment)?;
    let (keys, variables): (BTreeMap<_, _>, BTreeMap<_, _>) =
        address.variables().iter().cloned().partition(|(name, value)| *value == placeholder(name));
    let roots: BTreeMap<_, _> = address.public_roots(&environment)?.into_iter().collect();
    let built_in = Endpoints::default();
    let provider = |endpoint: &Endpoint| {
        let url = endpoint.url(&environment, "").ok()?;
        let usual =
            built_in.get(&endpoint.name).and_then(|usual| usual.url(&Environment::default(), "").ok());
        // The port that a local model usually has may be any server's.
        let is_provider = !is_loopback(&url) || usual.as_ref() != Some(&url);
        is_provider.then_some(url)
    };
    // A client that has the user's own proxy reaches any provider through it.
    let own_proxy = OwnProxy::of(&environment, |_| true).into_iter().flat_map(|own| [own.http, own.https]);
    let own_proxy = own_proxy.filter_map(|url| match url.contains("://") {
        true => Url::parse(&url).ok(),
        false => Url::parse(&format!("http://{url}")).ok(),
    });
    let place = |url: Url| {
        Some(format!("{}:{}", url.host_str()?.trim_matches(['[', ']']), url.port_or_known_default()?))
    };
    let providers: Vec<_> =
        endpoints.iter().filter_map(provider).chain(own_proxy).filter_map(place).collect();
    let reachable: Vec<_> = match address.is_closed() {
        true => THIS_MACHINE.iter().map(ToString::to_string).chain(hosts.live_places()).collect(),
        false => vec!["*".into()],
    };
    Ok(json!({
        "variables": variables, "keys": keys, "public_roots": roots, "providers": providers, "reachable": reachable,
    }))
}

fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string()
}
