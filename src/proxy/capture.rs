//! Records whatever passes through an address, as one trace or as a trace per conversation.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::conversation_index::ConversationIndex;
use super::session::Mode;
use super::session_router::{Incoming, SessionRouter};
use super::{Address, Session, Warn};
use crate::chat::{Model, Prices, Protocol, Reply, Request};
use crate::matching::Rules;
use crate::runtime::{Halt, Runtime, Services, Setup};
use crate::store::Recorder;
use crate::trace::{Ending, Header, ModelCall, Outcome, Source, Step, Tally, now_ms};
use crate::upstream::quote;

/// Past this many open conversations, those unused for longest are finished early.
const MOST_OPEN: usize = 2000;
/// A conversation that never rests goes on in a new trace after this many steps.
const MOST_STEPS: usize = 5000;
/// How long calls that are already paid for get to come back at the end.
const GRACE: Duration = Duration::from_secs(2);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Grouping {
    OneTrace,
    /// A trace per conversation, finished once it has been idle for this long.
    Conversations {
        idle: Duration,
    },
}

/// What has been recorded.
#[derive(Clone, Debug, Default)]
pub struct Captured {
    pub traces: u64,
    pub last_trace: Option<String>,
    pub calls: Tally,
    /// How many of them ended in a failure.
    pub failed: usize,
    /// The tools that the program ran itself, unseen by the tool endpoint.
    pub unwrapped: BTreeSet<String>,
    /// Whether something went through that is not in the trace file.
    pub has_lost: bool,
}

pub struct Capture {
    recorder: Arc<Recorder>,
    rules: Arc<Rules>,
    services: Arc<Services>,
    grouping: Grouping,
    warn: Warn,
    sessions: Mutex<OpenSessions>,
    /// Held while traces are being finished.
    captured: tokio::sync::Mutex<Captured>,
}

#[derive(Default)]
struct OpenSessions {
    open: HashMap<u64, Open>,
    /// By the application's own id. `None` gathers the calls that belong to no conversation.
    labelled: HashMap<Option<String>, u64>,
    index: ConversationIndex,
}

struct Open {
    session: Arc<Session>,
    is_labelled: bool,
    used: Instant,
}

impl Capture {
    pub fn start(
        address: &Address,
        recorder: Arc<Recorder>,
        rules: Rules,
        grouping: Grouping,
        warn: Warn,
    ) -> Arc<Self> {
        let (rules, services, sessions, captured) =
            (rules.into(), Arc::default(), Mutex::default(), Default::default());
        let capture = Arc::new(Self { recorder, rules, services, grouping, warn, sessions, captured });
        address.route_to(capture.clone());
        // The price catalogue is slow to load, and the first call should not wait for it.
        let unlisted = Model::new("openai", "", Protocol::OpenaiChat);
        std::thread::spawn(move || quote(&unlisted, &Reply::default(), &Prices::default(), now_ms()));
        if let Grouping::Conversations { idle } = grouping {
            tokio::spawn(sweep(Arc::downgrade(&capture), idle));
        }
        capture
    }

    /// Waits for the calls under way, and says so if there are any.
    pub async fn wait_for_calls(&self, tell: impl Fn(String)) {
        self.services.spend_limit.wait_for_calls(tell).await;
    }

    /// Finishes every trace. `has_crashed` is whether the program that made them failed.
    pub async fn finish(&self, has_crashed: bool) -> Captured {
        let mut captured = self.captured.lock().await;
        let mut open: Vec<_> = std::mem::take(&mut *self.sessions()).open.into_values().collect();
        open.sort_by_key(|open| open.used);
        _ = tokio::time::timeout(GRACE, join_all(open.iter().map(|open| open.session.settled()))).await;
        for open in open {
            self.conclude(&open.session, has_crashed, &mut captured).await;
        }
        captured.clone()
    }

    fn sessions(&self) -> MutexGuard<'_, OpenSessions> {
        self.sessions.lock().expect("routing does not panic")
    }

    fn open(&self, sessions: &mut OpenSessions, label: Option<&str>, is_labelled: bool) -> u64 {
        let header =
            Header { source: Source::Proxy, conversation: label.map(String::from), ..Header::default() };
        let runtime = Runtime::new(Setup {
            header,
            rules: Arc::clone(&self.rules),
            recorder: Some(Arc::clone(&self.recorder)),
            services: Arc::clone(&self.services),
            ..Setup::default()
        });
        let session = Session::new(Arc::new(runtime), Mode::Record(Arc::clone(&self.warn)));
        let number = session.number;
        sessions.open.insert(number, Open { session, is_labelled, used: Instant::now() });
        number
    }

    fn labelled(&self, sessions: &mut OpenSessions, label: Option<&str>) -> u64 {
        let key = label.map(String::from);
        sessions.labelled.get(&key).copied().unwrap_or_else(|| {
            let number = self.open(sessions, label, true);
            sessions.labelled.insert(key, number);
            number
        })
    }

    async fn conclude(&self, session: &Session, has_crashed: bool, captured: &mut Captured) {
        captured.unwrapped.extend(session.close().await.unwrapped);
        captured.has_lost |= matches!(session.halt(), Some(Halt::Fatal(_)));
        let runtime = &session.runtime;
        // If the steps cannot be written, ending the trace fails too, and says so.
        let mut outcome = runtime.mark_turns().unwrap_or_else(|halt| Outcome::error(halt.to_string()));
        // A failure that the program got over, with another model say, is not how it ended.
        if let Some(failure) =
            runtime.unresolved_failure().filter(|_| outcome.ending == Ending::Unanswered || has_crashed)
        {
            outcome = Outcome::error(failure);
        }
        if has_crashed && outcome.ending != Ending::Error {
            outcome.ending = Ending::Crashed;
        }
        match runtime.end(Some(outcome)).map(|finished| finished.trace) {
            Ok(trace) if trace.id().is_empty() => {}
            Ok(trace) => {
                let calls = trace.exchanges().map(|round| Tally::of(round, &Prices::default()));
                captured.calls = calls.fold(captured.calls, |all, call| all + call);
                captured.failed += trace.exchanges().filter(|call| call.went_wrong()).count();
                captured.traces += 1;
                captured.last_trace = Some(trace.header.id);
            }
            Err(error) => {
                captured.has_lost = true;
                (self.warn)(&format!("a trace was NOT recorded in full: {error}"));
            }
        }
    }
}

impl OpenSessions {
    /// The conversation that waits for a tool call most like this one.
    fn expecting(&self, name: &str, arguments: &serde_json::Value) -> Option<u64> {
        let arguments = arguments.to_string();
        let fits = self.open.iter().filter_map(|(number, open)| {
            Some((
                open.session.state().assembler.fit(name, &arguments)?,
                std::cmp::Reverse(open.used),
                *number,
            ))
        });
        fits.min().map(|(_, _, number)| number)
    }

    /// Takes out the conversations that are over, or that there is no room for.
    fn retire(&mut self, idle: Duration) -> Vec<Arc<Session>> {
        let excess = self.open.len().saturating_sub(MOST_OPEN);
        let is_quiet = |open: &&Open| Arc::strong_count(&open.session) == 1;
        let mut quiet: Vec<&Open> = self.open.values().filter(is_quiet).collect();
        quiet.sort_by_key(|open| open.used);
        let is_due = |(rank, open): &(usize, &Open)| {
            let is_full = || open.session.runtime.with_steps(<[Step]>::len) >= MOST_STEPS;
            open.used.elapsed() >= idle
                || (*rank < excess || is_full()) && open.session.state().leases.is_empty()
        };
        let due: Vec<_> =
            quiet.into_iter().enumerate().filter(is_due).map(|(_, open)| Arc::clone(&open.session)).collect();
        for session in &due {
            self.open.remove(&session.number);
            self.index.forget(session.number);
        }
        self.labelled.retain(|_, number| self.open.contains_key(number));
        due
    }

    fn touch(&mut self, number: u64) -> Option<&Open> {
        let open = self.open.get_mut(&number)?;
        open.used = Instant::now();
        Some(open)
    }
}

async fn sweep(capture: Weak<Capture>, idle: Duration) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(capture) = capture.upgrade() else { return };
        let mut captured = capture.captured.lock().await;
        let due = capture.sessions().retire(idle);
        for session in due {
            capture.conclude(&session, false, &mut captured).await;
        }
    }
}

impl SessionRouter for Capture {
    fn session(self: Arc<Self>, incoming: Incoming<'_>, label: Option<&str>) -> Arc<Session> {
        let sessions = &mut *self.sessions();
        let number = match (self.grouping, label, incoming) {
            (Grouping::OneTrace, ..) => {
                sessions.open.keys().next().copied().unwrap_or_else(|| self.labelled(sessions, label))
            }
            (_, None, Incoming::Model(request)) if request.head().history_field.is_some() => {
                sessions.index.take_up(request).unwrap_or_else(|| self.open(sessions, None, false))
            }
            (_, None, Incoming::Model(request)) => {
                sessions.index.fetched_by(request).unwrap_or_else(|| self.labelled(sessions, None))
            }
            (_, None, Incoming::Tool { name, arguments }) => {
                sessions.expecting(name, arguments).unwrap_or_else(|| self.labelled(sessions, None))
            }
            _ => self.labelled(sessions, label),
        };
        Arc::clone(&sessions.touch(number).expect("only open conversations are listed").session)
    }

    fn numbered(self: Arc<Self>, number: u64) -> Option<Arc<Session>> {
        self.sessions().touch(number).map(|open| Arc::clone(&open.session))
    }

    fn bought(&self, session: &Session, request: &Request, round: &ModelCall) {
        let mut sessions = self.sessions();
        if sessions.touch(session.number).is_some_and(|open| !open.is_labelled) && round.purpose.is_round() {
            sessions.index.expect(session.number, request, round);
        }
    }
}
