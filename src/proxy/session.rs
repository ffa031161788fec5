//! One trace's traffic: each call is played from the recording or bought, under one runtime.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use hyper::StatusCode;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};
use tokio_util::sync::CancellationToken;

use super::bursts::Bursts;
use super::call::Call;
use super::handover::LiveTools;
use super::logins::Logins;
use super::overlap::{self, Overlap};
use super::relay::Relay;
use super::reply;
use super::response_stream::{ResponseReceiver, ResponseSender};
use crate::chat::{self, Body, Digest, Request};
use crate::runtime::{Ask, Begun, Halt, Lease, Runtime};
use crate::trace::{Assembler, ModelCall, Step, StepId, is_lost_sample};
use crate::upstream::warn_of_failure;
use crate::wire;

/// Tells the user something at once.
pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub(super) enum Mode {
    /// A trial of a suite, which its first halt ends.
    Trial { id: Option<String> },
    /// Watches traffic, and never stands in its way.
    Record(Warn),
    /// Serves one recording to someone who is debugging.
    Replay {
        live_tools: LiveTools,
        /// The trace holds messages, but not the requests and responses as they were sent.
        is_rebuilt: bool,
        /// The recorded calls that no wrapped function reported, by round and identity.
        observed: Arc<HashSet<(StepId, Digest)>>,
        warn: Warn,
    },
}

/// The tools that a program has said it runs through the tool endpoint.
pub(super) type Wrapped = Mutex<HashSet<String>>;

/// A recorded call, with the response for its client.
pub(super) type Played = (Arc<ModelCall>, chat::Response);

pub struct Session {
    pub(super) number: u64,
    pub(super) runtime: Arc<Runtime>,
    pub(super) mode: Mode,
    state: Mutex<State>,
    halted: CancellationToken,
    closing: CancellationToken,
    /// Each call under way holds it for reading.
    busy: Arc<RwLock<()>>,
    pub(super) overlap: Overlap,
    pub(super) logins: Logins,
    bursts: Bursts<Played>,
    interrupted: std::sync::OnceLock<CancellationToken>,
}

#[derive(Default)]
pub(super) struct State {
    pub assembler: Assembler,
    /// The wrapped tools that are running, by ticket.
    pub leases: HashMap<u64, Box<Lease>>,
    /// The streams that are being bought, each with a token that is cancelled at its end.
    pub streaming: Vec<(Request, CancellationToken)>,
    unwrapped: BTreeSet<String>,
    halt: Option<Halt>,
    was_called: bool,
}

/// What a session saw that its trace does not say.
#[derive(Clone, Debug)]
pub struct Closed {
    /// The first reason that a call was refused or failed for good, even if the program got over it.
    pub halt: Option<Halt>,
    /// Whether any call to a provider came.
    pub was_called: bool,
    /// The tools that the program ran itself, unseen by the tool endpoint.
    pub unwrapped: Vec<String>,
}

impl Session {
    pub(super) fn new(runtime: Arc<Runtime>, mode: Mode) -> Arc<Self> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let (state, halted, closing, busy, overlap, interrupted) = Default::default();
        let number = OPENED.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self {
            number,
            runtime,
            mode,
            state,
            halted,
            closing,
            busy,
            overlap,
            logins: Logins::default(),
            bursts: Bursts::default(),
            interrupted,
        })
    }

    /// For a program that Ctrl-C reaches directly: once this is cancelled, a call outlasts its client.
    pub fn keep_calls_after(&self, interrupted: CancellationToken) {
        _ = self.interrupted.set(interrupted);
    }

    /// The first reason that a call was refused, so far.
    pub fn halt(&self) -> Option<Halt> {
        self.state().halt.clone()
    }

    /// That, or else a call that has failed and that the program has not got over so far.
    pub fn halt_or_failure(&self) -> Option<Halt> {
        let is_needed = |call: &Arc<ModelCall>| !self.runtime.with_steps(|steps| is_lost_sample(steps, call));
        self.halt().or_else(|| {
            Some(Halt::Error(
                self.runtime.unresolved().into_iter().find(is_needed)?.failure()?.message.clone(),
            ))
        })
    }

    /// Waits until a call is refused.
    pub async fn halted(&self) {
        self.halted.cancelled().await;
    }

    /// Takes no more calls. Those under way are cut short, and in the trace when this returns.
    pub async fn close(&self) -> Closed {
        self.closing.cancel();
        self.settled().await;
        let running = std::mem::take(&mut self.state().leases);
        let cut_off: Vec<Halt> =
            running.into_values().map(|lease| self.runtime.abandon_tool(&lease)).collect();
        let halt = self.halt_or_failure().or_else(|| cut_off.into_iter().next());
        let is_stale = || matches!(halt, Some(Halt::Stale(_))) || self.runtime.near_miss(None).is_some();
        if !self.bursts.is_empty() && is_stale() {
            let text =
                "if their answers only changed places, send each with its own `x-evalharness-agent` header";
            self.runtime.note("identical-requests", text.into());
        }
        let state = self.state();
        Closed { halt, was_called: state.was_called, unwrapped: state.unwrapped.iter().cloned().collect() }
    }

    /// Waits for the calls under way, and turns new ones away meanwhile.
    pub async fn settled(&self) {
        drop(self.busy.write().await);
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a session does not panic")
    }

    /// Whether a worker's call is a late one of an earlier trial.
    pub(super) fn is_foreign(&self, label: &str) -> bool {
        matches!(&self.mode, Mode::Trial { id: Some(id) } if label.starts_with("trial-") && label != id)
    }

    /// Keeps the session from closing while the guard lives.
    pub(super) fn hold(&self) -> Result<OwnedRwLockReadGuard<()>, Halt> {
        let guard = Arc::clone(&self.busy).try_read_owned().ok().filter(|_| !self.closing.is_cancelled());
        guard.ok_or_else(|| Halt::Error("this call came after its trace had ended".into()))
    }

    /// Lets a new call in, unless its trial has halted.
    pub(super) fn enter(&self) -> Result<OwnedRwLockReadGuard<()>, Halt> {
        let guard = self.hold()?;
        match (&self.mode, self.halt()) {
            (Mode::Trial { .. }, Some(halt)) => Err(halt),
            _ => Ok(guard),
        }
    }

    /// Remembers why a call is refused, or could not be kept.
    pub(super) fn stop(&self, halt: Halt) -> Halt {
        // A straggler says nothing about the trace.
        if self.closing.is_cancelled() && matches!(halt, Halt::Error(_)) {
            return halt;
        }
        match &self.mode {
            Mode::Trial { .. } => {}
            Mode::Replay { .. } if matches!(halt, Halt::Brake(_)) => {}
            Mode::Record(warn) | Mode::Replay { warn, .. } => warn(&halt.to_string()),
        }
        self.state().halt.get_or_insert_with(|| halt.clone());
        self.halted.cancel();
        halt
    }

    /// A step that is not kept ends a trial, but must not cost the user's own traffic anything.
    pub(super) fn tolerate(&self, halt: Halt) -> Result<(), Halt> {
        match self.mode {
            Mode::Record(_) => {
                self.stop(Halt::Fatal(format!("a call went through but was NOT recorded: {halt}")));
                Ok(())
            }
            _ => Err(halt),
        }
    }

    /// The recorded response to a call, or a lease to buy one.
    pub(super) fn begin(&self, call: &Call, wrapped: &Wrapped) -> Result<Begun<Played>, Halt> {
        self.receive(call)?;
        self.find(call, wrapped)
    }

    /// Holds a played answer until its turn. A cancelled call gets none, so if its client is still waiting
    /// after the recorded time, the call is begun anew.
    pub(super) async fn deliver(
        &self,
        call: &Call,
        mut begun: Begun<Played>,
        wrapped: &Wrapped,
    ) -> Result<Begun<reply::Response>, Halt> {
        loop {
            let (round, response) = match begun {
                Begun::Played(played) => self.by_connection(call, played).await,
                Begun::Live(lease) => {
                    self.overlap.diverge();
                    return Ok(Begun::Live(lease));
                }
            };
            if !matches!(self.mode, Mode::Trial { .. }) {
                return Ok(Begun::Played(reply::recorded(response)));
            }
            let was_due = self.wait_turn(&Step::Model(Arc::clone(&round))).await;
            if !(was_due && round.is_cancelled()) {
                let answer = if round.is_retryable() { reply::retryable } else { reply::recorded };
                return Ok(Begun::Played(answer(response)));
            }
            begun = self.find(call, wrapped)?;
        }
    }

    /// The answer that is this request's own, if it is one of several identical ones.
    async fn by_connection(&self, call: &Call, played: Played) -> Played {
        let (id, step) = (played.0.id, Step::Model(Arc::clone(&played.0)));
        let burst = self.runtime.overlapping(&step).burst;
        let Some(connection) = call.original.connection.filter(|_| !burst.is_empty()) else { return played };
        let waited = tokio::time::timeout(overlap::patience(&step), self.overlap.diverged());
        let given_up = self.closing.run_until_cancelled(self.halted.run_until_cancelled(waited));
        self.bursts.trade(&burst, id, connection, played, given_up).await
    }

    /// Holds a played step until its turn. `false` if the trial ended first.
    pub(super) async fn wait_turn(&self, step: &Step) -> bool {
        let held = async {
            // Someone who is debugging sets their own pace.
            if matches!(self.mode, Mode::Trial { .. }) {
                self.overlap.wait_turn(step, &self.runtime).await;
            }
            if step.model_call().is_some_and(|call| call.is_cancelled()) {
                tokio::time::sleep(overlap::patience(step)).await;
            }
        };
        self.closing.run_until_cancelled(self.halted.run_until_cancelled(held)).await.flatten().is_some()
    }

    fn find(&self, call: &Call, wrapped: &Wrapped) -> Result<Begun<Played>, Halt> {
        // Someone who is debugging wants to see the program meet the recorded failure.
        let survives_failure = matches!(self.mode, Mode::Replay { .. });
        let round = match self.runtime.begin_model(Ask {
            survives_failure,
            meets_attempts: matches!(self.mode, Mode::Trial { .. }),
            agent: call.agent(),
            connection: call.original.connection,
            ..Ask::new(call.purpose(), &call.request)
        })? {
            Begun::Played(round) => round,
            Begun::Live(lease) => return Ok(Begun::Live(lease)),
        };
        let is_wrapped = |name: &str| wrapped.lock().expect("a set does not panic").contains(name);
        for call in round.tool_calls().filter(|call| !is_wrapped(&call.name)) {
            self.runtime.tools().check_unwrapped(call)?;
        }
        self.hand_over(&round, wrapped)?;
        let moved = self.runtime.with_masks(|masks| masks.moved_response(&call.request, &round));
        let mut response = moved.unwrap_or_else(|| self.response(&call.request, &round));
        // The program works with the values that were masked, and may pass them to real tools.
        if let Body::Text(text) = &mut response.body
            && let Cow::Owned(restored) = self.runtime.with_masks(|masks| masks.reveal(text))
        {
            *text = restored;
        }
        Ok(Begun::Played((round, response)))
    }

    /// Takes from a request all that it tells.
    fn receive(&self, call: &Call) -> Result<(), Halt> {
        let (runtime, mut state) = (&self.runtime, self.state());
        state.was_called = true;
        runtime.with_masks(|masks| {
            call.credentials.iter().for_each(|(name, key)| masks.add(name, key));
            masks.note_written(&call.request);
        });
        if !call.purpose().is_round() || runtime.awaits_retry(&call.request) {
            return Ok(());
        }
        for (_, run) in state.assembler.request(&wire::input(&call.request)) {
            state.unwrapped.insert(run.call.name.clone());
            runtime.add(Step::Tool(Arc::new(run)));
            self.runtime.reserve_tool_call()?;
        }
        Ok(())
    }

    fn response(&self, asked: &Request, round: &ModelCall) -> chat::Response {
        let is_as_sent = !matches!(self.mode, Mode::Replay { is_rebuilt: true, .. });
        match (&round.exchange.response, &round.exchange.result) {
            (Some(response), result) if is_as_sent || result.is_err() => response.clone(),
            (_, Ok(reply)) => wire::encode_response(asked, reply),
            (_, Err(failure)) => {
                let message = format!("this call failed when it was recorded: {failure}");
                reply::error(asked.model().protocol, StatusCode::BAD_REQUEST, &message)
            }
        }
    }

    /// Checks that the program may be given the tool calls in a round.
    fn hand_over(&self, round: &ModelCall, wrapped: &Wrapped) -> Result<(), Halt> {
        let completed = self.runtime.complete(round).or_else(|halt| self.tolerate(halt).map(|()| None))?;
        let round = completed.as_deref().unwrap_or(round);
        if let Some(halt) = round.tool_calls().find_map(|call| self.objection(&call.name, wrapped)) {
            return Err(halt);
        }
        self.state().assembler.reply(round);
        Ok(())
    }

    /// Why the program must not be asked to run this tool.
    fn objection(&self, name: &str, wrapped: &Wrapped) -> Option<Halt> {
        let replacements = self.runtime.tools().get(name).and_then(|tool| match tool.responses.is_empty() {
            false => Some("canned responses"),
            true => tool.faults.map(|_| "faults"),
        });
        let is_wrapped = || wrapped.lock().expect("a set does not panic").contains(name);
        match (&self.mode, replacements) {
            (Mode::Trial { .. }, Some(replacements)) if !is_wrapped() => Some(Halt::Error(format!(
                "the case has {replacements} for `{name}`, but the program has not wrapped that tool, so \
                 the call was withheld rather than run for real"
            ))),
            (Mode::Replay { live_tools, .. }, _) if !is_wrapped() && !live_tools.allows(name) => {
                Some(Halt::Error(format!(
                    "stopped before a call to `{name}`, which the program has not wrapped and so would run for \
                 real; wrap it, or allow that with --live-tools={name}"
                )))
            }
            _ => None,
        }
    }

    /// The way to the client for a call that is about to be bought.
    pub(super) fn sender(&self, wrapped: &Wrapped) -> (ResponseSender, ResponseReceiver) {
        let mut tools = self.runtime.tools().schemas().iter();
        let may_withhold = tools.any(|tool| self.objection(&tool.name, wrapped).is_some());
        let (sender, receiver) = ResponseSender::new(self.closing.child_token(), may_withhold);
        match self.interrupted.get() {
            Some(interrupted) => (sender, receiver.outlasting(interrupted.clone())),
            None => (sender, receiver),
        }
    }

    /// Sends a call on and records it. An error means that the client must not have the reply.
    pub(super) async fn buy(
        &self,
        lease: &Lease,
        relay: &Relay<'_>,
        wrapped: &Wrapped,
    ) -> Result<Arc<ModelCall>, Halt> {
        let _streaming = wire::is_streamed(&relay.call.request).then(|| {
            let (ended, streaming) = (CancellationToken::new(), &mut self.state().streaming);
            streaming.retain(|(_, ended)| !ended.is_cancelled());
            streaming.push((relay.call.request.clone(), ended.clone()));
            ended.drop_guard()
        });
        let made = self.runtime.send(lease, relay).await?;
        if let Some(failure) = made.failure().filter(|_| made.exchange.was_unsent()) {
            return Err(failure.into());
        }
        let unkept = Arc::new(made.clone());
        let round =
            self.runtime.finish_model(lease, made).or_else(|halt| self.tolerate(halt).map(|()| unkept))?;
        self.tell_of_failure(&round);
        self.hand_over(&round, wrapped)?;
        Ok(round)
    }

    /// A program may swallow a failure or wait long to retry it, so the user hears of it at once.
    fn tell_of_failure(&self, call: &ModelCall) {
        let Some(failure) = call.failure().filter(|_| call.went_wrong()) else { return };
        match &self.mode {
            Mode::Record(warn) => {
                let line = format!("a call to {} failed: {failure}", call.request.model());
                warn(&self.runtime.with_masks(|masks| masks.text(&line).into_owned()));
            }
            _ if call.is_retryable() => warn_of_failure(call.request.model(), &call.exchange),
            _ => {}
        }
    }
}
