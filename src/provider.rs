//! Recording and replay for a loop that you write in Rust.

use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::chat::{Digester, Exchange, Failure, FailureKind, Prices, Request, ToolCall, ToolResult};
use crate::matching::Rules;
use crate::runtime::{Miss, Tape, TapeError};
use crate::store::{Recorder, Samples, Store, StoreError};
use crate::trace::{Ending, Outcome, Purpose, Sample, Source, Step, ToolRun, Trace};
pub use crate::upstream::{Endpoints, Environment, HttpProvider, Provider};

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
    pub fn record<P: Provider>(&self, name: &str, provider: P) -> Result<RecordingProvider<P>, TapeError> {
        let mut writer = self.writer.0.lock().expect("opening does not panic");
        if writer.is_none() {
            *writer = Some(Arc::new(Recorder::open(self.samples.store().path())?));
        }
        Ok(RecordingProvider { session: self.session(name, writer.clone())?, provider })
    }

    /// Plays the recording called `name`, and reaches nothing else.
    pub fn replay(&self, name: &str) -> Result<ReplayProvider, TapeError> {
        Ok(ReplayProvider { session: self.session(name, None)? })
    }

    fn session(&self, name: &str, recorder: Option<Arc<Recorder>>) -> Result<Session, TapeError> {
        let series = Digester::default().text("library").text(name).finish();
        let suite =
            self.samples.store().path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let generation = self.samples.generation(series);
        let sample =
            Sample { series, trial: 1, generation, suite, case: name.to_owned(), ..Sample::default() };
        let tape = Tape::of_sample(&self.samples, Source::Library, sample, &self.rules, recorder)?;
        Ok(Session { tape, failure: Mutex::default(), writer: Arc::clone(&self.writer) })
    }
}

struct Session {
    tape: Tape,
    /// The first call that the tape could not answer or keep, even if the loop swallowed the error.
    failure: Mutex<Option<Failure>>,
    writer: Arc<Writer>,
}

impl From<TapeError> for Failure {
    fn from(error: TapeError) -> Self {
        Self::new(FailureKind::Store, error.to_string())
    }
}

impl From<Miss> for Failure {
    fn from(miss: Miss) -> Self {
        Self::new(FailureKind::NotRecorded, miss.to_string())
    }
}

impl Session {
    fn remember<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.inspect_err(|failure| {
            _ = self.failure.lock().expect("nothing panics here").get_or_insert(failure.clone())
        })
    }

    /// The call as the latest round that asked for it would have it run.
    fn question(&self, call: &ToolCall) -> Arc<ToolRun> {
        let round = self.tape.with_steps(|steps| {
            let mut rounds = steps.iter().rev().filter_map(Step::model_call);
            rounds
                .find(|round| {
                    round.reply().is_some_and(|reply| reply.message.tool_calls().any(|asked| asked == call))
                })
                .map(|round| round.id)
        });
        Arc::new(ToolRun { round, call: call.clone(), ..ToolRun::default() })
    }

    fn play_tool(&self, asked: &Arc<ToolRun>) -> Result<Option<ToolResult>, TapeError> {
        Ok(self.tape.find_tool(asked)?.map(|run| {
            self.tape.keep(Step::Tool(Arc::clone(&run)));
            asked.call.result(&run.result, run.is_error)
        }))
    }

    fn finish(self, answer: &str) -> Result<Trace, Failure> {
        let failure = self.failure.into_inner().expect("nothing panics here");
        let error = self.tape.unresolved_failure();
        let ending = if error.is_some() { Ending::Error } else { Ending::Answered };
        let outcome = Outcome { ending, output: answer.to_owned(), error, ..Outcome::default() };
        let trace = self.tape.finish(failure.is_none().then_some(outcome))?;
        if let Some(mut writer) = Arc::into_inner(self.writer) {
            writer.close().map_err(TapeError::from)?;
        }
        failure.map_or(Ok(trace), Err)
    }
}

/// Wraps a provider and keeps each of its answers, buying only what the recording lacks.
pub struct RecordingProvider<P> {
    session: Session,
    provider: P,
}

impl<P: Provider> RecordingProvider<P> {
    /// Records under `name` in the trace file at `path`.
    pub fn open(path: impl AsRef<Path>, name: &str, provider: P) -> Result<Self, TapeError> {
        TraceFile::open(path)?.record(name, provider)
    }

    /// The call's recorded result, or else that of `run`, which is then recorded. An `Err` from `run`
    /// is a result too: the model sees it.
    pub async fn tool(
        &self,
        call: &ToolCall,
        run: impl AsyncFnOnce() -> Result<String, String>,
    ) -> Result<ToolResult, Failure> {
        let Session { tape, .. } = &self.session;
        let asked = self.session.question(call);
        if let Some(result) = self.session.remember(self.session.play_tool(&asked).map_err(Failure::from))? {
            return Ok(result);
        }
        let at_ms = tape.elapsed_ms();
        let (result, is_error) = run().await.map_or_else(|error| (error, true), |result| (result, false));
        let (at_ms, latency_ms) = (Some(at_ms), Some(tape.elapsed_ms() - at_ms));
        let answer = call.result(&result, is_error);
        let ran = ToolRun { result, is_error, at_ms, latency_ms, ..Arc::unwrap_or_clone(asked) };
        self.session.remember(tape.record(Step::Tool(Arc::new(ran))).map_err(Failure::from))?;
        Ok(answer)
    }

    /// Ends the trace with the loop's answer.
    pub fn finish(self, answer: &str) -> Result<Trace, Failure> {
        self.session.finish(answer)
    }

    async fn exchange(&self, request: &Request) -> Result<Exchange, Failure> {
        let tape = &self.session.tape;
        if let Some(round) = tape.play_round(request)? {
            return Ok(round.exchange.clone());
        }
        let round = tape.buy(Purpose::Agent, request, &self.provider, &Prices::default()).await?;
        let exchange = round.exchange.clone();
        if round.replays() {
            tape.record_round(round)?;
        } else if !exchange.was_unsent() {
            tape.record_attempt(round);
        }
        Ok(exchange)
    }
}

#[async_trait]
impl<P: Provider> Provider for RecordingProvider<P> {
    async fn send(&self, request: &Request) -> Exchange {
        self.session.remember(self.exchange(request).await).unwrap_or_else(Exchange::from)
    }
}

/// Answers from a recording alone. A request that it does not hold fails, with what differs.
pub struct ReplayProvider {
    session: Session,
}

impl ReplayProvider {
    /// Plays the recording called `name` in the trace file at `path`.
    pub fn open(path: impl AsRef<Path>, name: &str) -> Result<Self, TapeError> {
        TraceFile::open(path)?.replay(name)
    }

    /// The call's recorded result.
    pub fn tool(&self, call: &ToolCall) -> Result<ToolResult, Failure> {
        let asked = self.session.question(call);
        let play = || match self.session.play_tool(&asked)? {
            Some(result) => Ok(result),
            None => Err(self.session.tape.explain_tool(&asked, &Prices::default())?.into()),
        };
        self.session.remember(play())
    }

    /// The trace as played. Fails if any call missed, even one whose error the loop swallowed.
    pub fn finish(self, answer: &str) -> Result<Trace, Failure> {
        self.session.finish(answer)
    }
}

#[async_trait]
impl Provider for ReplayProvider {
    async fn send(&self, request: &Request) -> Exchange {
        let tape = &self.session.tape;
        let play = || match tape.play_round(request)? {
            Some(round) => Ok(round.exchange.clone()),
            None => Err(tape.explain_round(Purpose::Agent, request, &Prices::default())?.into()),
        };
        self.session.remember(play()).unwrap_or_else(Exchange::from)
    }
}
