//! One trial of a program: gives it each turn, and ends it when the trial must end.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use super::lines::{Answer, InputLine, chat_messages, content_parts};
use super::start::WorkerStart;
use super::warm::ForkServer;
use super::worker::Worker;
use super::{Host, Io, Launch};
use crate::agent::Task;
use crate::agent::conversation::Respond;
use crate::chat::Message;
use crate::proxy::{Address, Closed, Session, Starting, Visit};
use crate::runtime::{Halt, Runtime, WorkingFolder};
use crate::tool::process::{self, Exit, Limits};
use crate::tool::{StartError, Tool};
use crate::trace::{Ending, Outcome, Step, new_trace_id};

/// How long a program whose call was refused gets to wind down by itself.
const GRACE: Duration = Duration::from_secs(2);

/// How often a replay looks whether it has reached the point where its recording timed out.
const TICK: Duration = Duration::from_millis(50);

const SLOW_START: &str = "the worker had not finished its start-up calls within `budget.seconds`; raise that";

const NO_ANSWER: &str =
    "[evalharness] The worker wrote no answer line in time; it must flush stdout after each.\n";

pub(super) struct ProgramTrial<'a> {
    host: &'a Host,
    launch: &'a Launch<'a>,
    runtime: &'a Runtime,
    address: Address,
    session: Arc<Session>,
    /// The worker, while it is ready for the next turn.
    worker: Option<Worker>,
    folder: Option<Arc<WorkingFolder>>,
    fork_server: Option<ForkServer>,
    trial: String,
    turn: usize,
    history: Vec<Value>,
    deadline: Instant,
    /// When the program read the input of this turn. What it did before is its start.
    read_at: Instant,
}

impl<'a> ProgramTrial<'a> {
    pub async fn begin(
        host: &'a Host,
        launch: &'a Launch<'a>,
        task: &Task,
        runtime: &'a Arc<Runtime>,
    ) -> Result<Self, Halt> {
        let (worker, address) = host.take(launch, runtime).await.unzip();
        let (fork_server, warm_address) = host.warm_starts.take(launch, runtime).unzip();
        let address = address.or(warm_address).map_or_else(|| host.address(launch, runtime), Ok)?;
        let folder = runtime.tools().open_folder(worker.as_ref().and_then(|worker| worker.folder.clone()))?;
        let folders = launch.folders.clone().with_workspace(folder.as_deref().map(WorkingFolder::path));
        runtime.with_masks(|masks| masks.map_folders(folders));
        runtime.tools().prepare().await?;
        let trial = format!("trial-{}", new_trace_id());
        let session = address.attach(Arc::clone(runtime), Some(trial.clone()));
        let history = task.history.iter().flat_map(chat_messages).collect();
        let deadline = Instant::now() + runtime.time_limit();
        Ok(Self {
            host,
            launch,
            runtime,
            address,
            session,
            worker,
            folder,
            fork_server,
            trial,
            turn: 0,
            history,
            deadline,
            read_at: Instant::now(),
        })
    }

    pub fn has_wrapped_tools(&self) -> bool {
        self.address.has_wrapped_tools()
    }

    pub fn take_visits(&self) -> Vec<Visit> {
        self.address.take_visits()
    }

    /// Waits for the calls that are under way, and hands a worker on to the next trial.
    pub async fn end(self) -> Closed {
        let closed = self.session.close().await;
        self.address.add_introductions(self.runtime);
        if let Some(worker) = self.worker {
            self.host.keep(self.launch, worker, self.address);
        } else if let Some(server) = self.fork_server {
            self.host.warm_starts.keep(self.launch, server, self.address);
        }
        closed
    }

    fn process(&self, launch: &Launch<'_>) -> process::Program {
        let folder = self.folder.as_deref().map(WorkingFolder::path);
        self.host.with_compile_cache(launch.process(self.runtime.services(), &self.address, folder))
    }

    async fn run_once(&mut self, input: &str) -> Result<Outcome, Halt> {
        let (host, mut server) = (self.host, self.fork_server.take());
        let process = |launch: &Launch<'_>| self.process(launch);
        let limits = Limits { time: self.deadline.duration_since(Instant::now()), ..self.limits() };
        let finished = tokio::select! {
            biased;
            halt = self.halted() => Err(halt),
            finished = host.warm_starts.run(&mut server, self.launch, process, input.as_bytes(), limits) => {
                finished.map_err(unstarted)
            }
        };
        self.fork_server = server;
        let finished = finished?;
        self.read_at = finished.read_at;
        match finished.exit {
            Exit::TimedOut => Ok(self.timed_out(finished.stderr)),
            exit if exit.success() => Ok(answered(finished.stdout.trim_end().into(), finished.stderr)),
            exit => Ok(crashed(finished.stderr, &format!("The program {}.", exit.describe(limits)))),
        }
    }

    fn start_worker(&self) -> Result<(Worker, Arc<Starting>), Halt> {
        let mut program = self.process(self.launch);
        let input = Arc::new(program.watch_input().map_err(unstarted)?);
        let start = WorkerStart {
            starts: Arc::clone(self.launch.starts),
            launch: self.launch.way_to_start,
            input: Arc::clone(&input),
            folders: self
                .launch
                .program
                .folders
                .clone()
                .with_workspace(self.folder.as_deref().map(WorkingFolder::path)),
            can_buy: self.runtime.can_buy(),
            of_trial: self.runtime.recording(),
            held: Default::default(),
        };
        let starting = self.address.attach_start(Arc::new(start), &self.session);
        Ok((Worker::start(program, input, self.folder.clone()).map_err(unstarted)?, starting))
    }

    async fn ask_worker(&mut self, message: &Message) -> Result<Outcome, Halt> {
        let (input, parts) = (&message.text(), content_parts(message));
        loop {
            let has_served = self.worker.is_some() && self.turn == 1;
            let (mut worker, starting) = match self.worker.take() {
                Some(worker) => (worker, None),
                None => self.start_worker().map(|(worker, starting)| (worker, Some(starting)))?,
            };
            let question = InputLine {
                trial: &self.trial,
                turn: self.turn,
                input,
                content: parts.as_ref(),
                history: &self.history,
            };
            let (unread, mut read_at) = (Arc::clone(&worker.input), Instant::now());
            let heard = tokio::select! {
                biased;
                halt = self.halted() => Err(halt),
                heard = worker.ask(&question) => Ok(Some(heard)),
                () = sleep_until(self.deadline) => Ok(None),
                never = unread.follow(&mut read_at) => never,
            };
            self.read_at = read_at;
            let is_starting = starting.as_ref().is_some_and(|starting| starting.is_making_calls());
            let has_started = match starting {
                Some(starting) => starting.finish().await,
                None => true,
            };
            let log = worker.take_log();
            let exit = match heard? {
                None if is_starting => return Err(Halt::Missing(Some(SLOW_START.into()))),
                None => return Ok(self.timed_out(ended(log) + NO_ANSWER)),
                Some(Ok(answer)) => {
                    // One that went on after a refused call may lack what it was to start with.
                    self.worker = has_started.then_some(worker);
                    return Ok(match answer {
                        Answer::Output(output) => answered(output, log),
                        Answer::Error(error) => Outcome {
                            ending: Ending::Crashed,
                            stderr: ended(log) + &error,
                            ..Outcome::default()
                        },
                    });
                }
                Some(Err(exit)) => exit,
            };
            // A worker that exited after an earlier trial does not fail this one.
            if !has_served || self.has_acted() {
                let what = exit.map_or("closed its stdout".into(), |exit| exit.describe(self.limits()));
                return Ok(crashed(log, &format!("The worker {what} before it answered.")));
            }
        }
    }

    fn has_acted(&self) -> bool {
        self.session.halt().is_some()
            || self.runtime.with_steps(|steps| steps.iter().any(|step| !matches!(step, Step::Turn(_))))
    }

    fn limits(&self) -> Limits {
        Limits { time: self.runtime.time_limit(), stdout_bytes: Tool::MAX_OUTPUT_BYTES }
    }

    /// Resolves when the program should be ended for another reason than its own slowness.
    async fn halted(&self) -> Halt {
        let refused = async {
            self.session.halted().await;
            sleep(GRACE).await;
            self.session.halt()
        };
        let replayed = async {
            loop {
                sleep(TICK).await;
                if let Err(halt) = self.runtime.check_recorded_timeout() {
                    break halt;
                }
            }
        };
        // Time spent retrying a provider that is down says nothing about the agent.
        let provider_down = async {
            sleep_until(self.deadline).await;
            self.session.halt().or_else(|| self.runtime.unresolved_failure().map(Halt::Error))
        };
        tokio::select! {
            Some(halt) = refused => halt,
            Some(halt) = provider_down => halt,
            halt = replayed => halt,
        }
    }

    fn timed_out(&self, stderr: String) -> Outcome {
        let timeout_ms = Some(self.runtime.time_limit().as_millis() as u64);
        Outcome { ending: Ending::Seconds, timeout_ms, stderr, ..Outcome::default() }
    }

    /// Takes out what differs from run to run: the proxy's address and the trial's id.
    fn steady(&self, stderr: &str) -> String {
        stderr.replace(&self.trial, "[trial]").replace(self.address.url(), "[proxy]")
    }
}

impl Respond for ProgramTrial<'_> {
    async fn respond(&mut self, input: Option<&Message>) -> Result<Outcome, Halt> {
        self.turn += 1;
        let (asked_at, asked_ms) = (Instant::now(), self.runtime.clock_ms());
        let outcome = match (self.launch.program.io, input) {
            (Io::Jsonl, Some(input)) => self.ask_worker(input).await,
            (Io::Text, Some(input)) if self.turn == 1 => self.run_once(&input.text()).await,
            _ => return Err(Halt::Error("this program cannot be given such a case".into())),
        };
        self.runtime.add_work(asked_ms + self.read_at.duration_since(asked_at).as_millis() as u64);
        self.runtime.tools().note_files();
        let mut outcome = outcome?;
        if outcome.timeout_ms.is_none() {
            // What the program printed after a refused call is not scored.
            self.session.halt().map_or(Ok(()), Err)?;
            self.runtime.check_recorded_timeout()?;
        }
        outcome.stderr = self.steady(&outcome.stderr);
        let answer = Message::assistant(&outcome.output);
        self.history.extend(input.into_iter().chain([&answer]).flat_map(chat_messages));
        Ok(outcome)
    }
}

fn answered(output: String, stderr: String) -> Outcome {
    Outcome { output, stderr, ..Outcome::default() }
}

fn crashed(stderr: String, how: &str) -> Outcome {
    Outcome {
        ending: Ending::Crashed,
        stderr: format!("{}[evalharness] {how}\n", ended(stderr)),
        ..Outcome::default()
    }
}

/// The text with its last line ended.
fn ended(text: String) -> String {
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}

fn unstarted(error: StartError) -> Halt {
    Halt::Error(error.0)
}
