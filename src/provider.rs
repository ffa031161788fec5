//! Recording and replay for a loop that you write in Rust.

use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::chat::{Digester, Exchange, Failure, FailureKind, Request, ToolCall, ToolResult};
use crate::matching::Rules;
use crate::runtime::{Ask, Begun, Halt, Recordings, Runtime, Setup};
pub use crate::store::StoreError;
use crate::store::{Recorder, Samples, Store};
use crate::trace::{Ending, Header, Outcome, Purpose, Sample, Source, Step, ToolRun, Trace};
pub use crate::upstream::{Endpoint, Endpoints, EnvFileError, Environment, HttpProvider, Provider};

/// A trace file, opened once for many recordings. It holds what the file held then.
#[derive(Clone)]
pub struct TraceFile {
    samples: Arc<Samples>,
    rules: Arc<Rules>,
    writer: Arc<Writer>,
}

/// Packs the file when the last recording is done with it.
#[derive(Default)]
struct Writer(Mutex<Option<Arc<Recorder>>>);

impl Writer {
    fn close(&mut self) -> Result<(), StoreError> {
        self.0.get_mut().ok().and_then(Option::take).map_or(Ok(()), |recorder| recorder.close())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // A failure leaves the journal in place, where the next open finds it.
        _ = self.close();
    }
}

impl TraceFile {
    /// Masks the keys in this process's environment, and anything shaped like a key.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let masker = Endpoints::default().masker(&Environment::of_process(), Vec::new());
        Self::with_rules(path, Rules::new(masker, Vec::new()))
    }

    /// Opens it with your own masks and volatile patterns.
    pub fn with_rules(path: impl AsRef<Path>, rules: Rules) -> Result<Self, StoreError> {
        let samples = Arc::new(Samples::read(Store::open(path.as_ref())?)?);
        Ok(Self { samples, rules: Arc::new(rules), writer: Arc::default() })
    }

    /// Plays the recording called `name` as far as it matches, and asks `provider` for the rest.
    pub fn record<P: Provider>(&self, name: &str, provider: P) -> Result<RecordingProvider<P>, StoreError> {
        let mut writer = self.writer.0.lock().expect("opening does not panic");
        if writer.is_none() {
            *writer = Some(Arc::new(Recorder::open(self.samples.store().path())?));
        }
        Ok(RecordingProvider { session: self.session(name, writer.clone())?, provider })
    }

    /// Plays the recording called `name`, and reaches nothing else.
    pub fn replay(&self, name: &str) -> Result<ReplayProvider, StoreError> {
        Ok(ReplayProvider { session: self.session(name, None)? })
    }

    fn session(&self, name: &str, recorder: Option<Arc<Recorder>>) -> Result<Session, StoreError> {
        let series = Digester::default().text("library").text(name).finish();
        let suite =
            self.samples.store().path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let generation = self.samples.generation(series);
        let sample =
            Sample { series, trial: 1, generation, suite, case: name.to_owned(), ..Sample::default() };
        let runtime = Runtime::new(Setup {
            recordings: Recordings::stored(&self.samples, sample.key())?,
            header: Header { source: Source::Library, sample: Some(sample), ..Header::default() },
            rules: Arc::clone(&self.rules),
            recorder,
            ..Setup::default()
        });
        Ok(Session { runtime, failure: Mutex::default(), writer: Arc::clone(&self.writer) })
    }
}

struct Session {
    runtime: Runtime,
    /// The first call that could not be answered or kept, even if the loop swallowed the error.
    failure: Mutex<Option<Failure>>,
    writer: Arc<Writer>,
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(FailureKind::Store, error.to_string())
    }
}

impl Session {
    fn remember(&self, halt: Halt) -> Failure {
        let failure = match halt {
            Halt::Error(message) if !self.runtime.can_buy() => Failure::new(
                FailureKind::NotRecorded,
                format!("this call failed when it was recorded: {message}"),
            ),
            Halt::Error(message) | Halt::Fatal(message) => Failure::new(FailureKind::Store, message),
            miss => Failure::new(FailureKind::NotRecorded, miss.to_string()),
        };
        self.failure.lock().expect("nothing panics here").get_or_insert_with(|| failure.clone());
        failure
    }

    async fn send(&self, request: &Request, provider: Option<&dyn Provider>) -> Exchange {
        match self.runtime.obtain(Ask::new(Purpose::Agent, request), provider).await {
            Ok(call) => call.exchange.clone(),
            Err(halt) => self.remember(halt).into(),
        }
    }

    /// Begins the call as part of the latest round that asked for it.
    fn begin_tool(&self, call: &ToolCall) -> Result<Begun<ToolResult>, Failure> {
        let round = self.runtime.with_steps(|steps| {
            let mut rounds = steps.iter().rev().filter_map(Step::model_call);
            rounds
                .find(|round| {
                    round.reply().is_some_and(|reply| reply.message.tool_calls().any(|asked| asked == call))
                })
                .map(|round| round.id)
        });
        let begun =
            self.runtime.begin_tool(ToolRun { round, call: call.clone(), ..ToolRun::default() }, false);
        Ok(begun.map_err(|halt| self.remember(halt))?.map(|run| call.result(&run.result, run.is_error)))
    }

    fn finish(self, answer: &str) -> Result<Trace, Failure> {
        let failure = self.failure.lock().expect("nothing panics here").take();
        let error = self.runtime.unresolved_failure();
        let ending = if error.is_some() { Ending::Error } else { Ending::Answered };
        let outcome = Outcome { ending, output: answer.to_owned(), error, ..Outcome::default() };
        let finished =
            self.runtime.end(failure.is_none().then_some(outcome)).map_err(|halt| self.remember(halt))?;
        if let Some(mut writer) = Arc::into_inner(self.writer) {
            writer.close()?;
        }
        failure.map_or(Ok(finished.trace), Err)
    }
}

/// Wraps a provider and keeps each of its answers, buying only what the recording lacks.
pub struct RecordingProvider<P> {
    session: Session,
    provider: P,
}

impl<P: Provider> RecordingProvider<P> {
    /// Records under `name` in the trace file at `path`.
    pub fn open(path: impl AsRef<Path>, name: &str, provider: P) -> Result<Self, StoreError> {
        TraceFile::open(path)?.record(name, provider)
    }

    /// The call's recorded result, or else that of `run`, which is then recorded. An `Err` from `run`
    /// is a result too: the model sees it.
    pub async fn tool(
        &self,
        call: &ToolCall,
        run: impl AsyncFnOnce() -> Result<String, String>,
    ) -> Result<ToolResult, Failure> {
        let lease = match self.session.begin_tool(call)? {
            Begun::Played(result) => return Ok(result),
            Begun::Live(lease) => lease,
        };
        let (result, is_error) = run().await.map_or_else(|error| (error, true), |result| (result, false));
        let answer = call.result(&result, is_error);
        let ran = ToolRun { result, is_error, ..ToolRun::clone(lease.tool()) };
        self.session.runtime.finish_tool(&lease, ran).map_err(|halt| self.session.remember(halt))?;
        Ok(answer)
    }

    /// Ends the trace with the loop's answer.
    pub fn finish(self, answer: &str) -> Result<Trace, Failure> {
        self.session.finish(answer)
    }
}

#[async_trait]
impl<P: Provider> Provider for RecordingProvider<P> {
    async fn send(&self, request: &Request) -> Exchange {
        self.session.send(request, Some(&self.provider)).await
    }
}

/// Answers from a recording alone. A request that it does not hold fails, with what differs.
pub struct ReplayProvider {
    session: Session,
}

impl ReplayProvider {
    /// Plays the recording called `name` in the trace file at `path`.
    pub fn open(path: impl AsRef<Path>, name: &str) -> Result<Self, StoreError> {
        TraceFile::open(path)?.replay(name)
    }

    /// The call's recorded result.
    pub fn tool(&self, call: &ToolCall) -> Result<ToolResult, Failure> {
        match self.session.begin_tool(call)? {
            Begun::Played(result) => Ok(result),
            Begun::Live(_) => unreachable!("a replay has no recorder, so it runs nothing"),
        }
    }

    /// The trace as played. Fails if any call missed, even one whose error the loop swallowed.
    pub fn finish(self, answer: &str) -> Result<Trace, Failure> {
        self.session.finish(answer)
    }
}

#[async_trait]
impl Provider for ReplayProvider {
    async fn send(&self, request: &Request) -> Exchange {
        self.session.send(request, None).await
    }
}
