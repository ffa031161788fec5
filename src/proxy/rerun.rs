//! Serves one recording to the user's program.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use super::handover::{LiveTools, without_function};
use super::mcp::without_code;
use super::session::Mode;
use super::session_router::{Incoming, SessionRouter};
use super::{Address, Closed, Session, Warn};
use crate::chat::{Digest, Json};
use crate::matching::{Likeness, Rules};
use crate::runtime::{Budget, Recordings, Runtime, Setup};
use crate::trace::{Ending, Gap, Outcome, Step, StepId, ToolOrigin, Trace, call_identity};

pub struct RerunOptions {
    pub rules: Rules,
    /// Hand over calls to tools that the program has not wrapped.
    pub live_tools: LiveTools,
    /// Answer no round after this one.
    pub last_round: Option<usize>,
    /// The program may be started again and again, each time from the beginning.
    pub restarts: bool,
}

pub struct Rerun {
    trace: Trace,
    rules: Arc<Rules>,
    mode: Mode,
    budget: Budget,
    restarts: bool,
    without_function: HashSet<String>,
    pass: Mutex<Option<Pass>>,
}

/// One run of the program.
struct Pass {
    session: Arc<Session>,
    /// The first thing that it asked.
    opening: Digest,
}

impl Rerun {
    pub fn start(address: &Address, mut trace: Trace, options: RerunOptions, warn: Warn) -> Arc<Self> {
        let RerunOptions { mut rules, mut live_tools, last_round, restarts } = options;
        let is_rebuilt = trace.header.gaps.contains(&Gap::WireForm);
        let with_system_prompt = !trace.header.gaps.contains(&Gap::SystemPrompt);
        if is_rebuilt {
            rules.likeness = Likeness::Messages { with_system_prompt };
        }
        let without_function = without_function(&trace);
        if let LiveTools::Only(names) = &mut live_tools {
            names.extend(without_function.iter().cloned());
        }
        let observed = Arc::new(make_playable(&mut trace));
        let budget = Budget { rounds: last_round.map_or(u64::MAX, |last| last as u64), ..Budget::UNLIMITED };
        let mode = Mode::Replay { live_tools, is_rebuilt, observed, warn };
        let rerun = Arc::new(Self {
            trace,
            rules: rules.into(),
            mode,
            budget,
            restarts,
            without_function,
            pass: Mutex::default(),
        });
        address.route_to(rerun.clone());
        rerun
    }

    /// What the latest run of the program met with, and how many rounds it was played.
    pub async fn finish(&self) -> (Closed, usize) {
        let session = self.pass().take().map_or_else(|| self.new_session(), |pass| pass.session);
        let count = |steps: &[Step]| {
            steps.iter().filter_map(Step::model_call).filter(|one| one.purpose.is_round()).count()
        };
        let mut closed = session.close().await;
        closed.unwrapped.retain(|name| !self.without_function.contains(name));
        (closed, session.runtime.with_steps(count))
    }

    fn pass(&self) -> MutexGuard<'_, Option<Pass>> {
        self.pass.lock().expect("swapping does not panic")
    }

    fn new_session(&self) -> Arc<Session> {
        let (recordings, rules) = (Recordings::only(self.trace.clone()), Arc::clone(&self.rules));
        let runtime =
            Runtime::new(Setup { recordings, rules, budget: Some(self.budget), ..Setup::default() });
        Session::new(Arc::new(runtime), self.mode.clone())
    }
}

/// Lets every tool result answer a wrapped function, however it was come by. Returns the calls
/// that no such function reported.
fn make_playable(trace: &mut Trace) -> HashSet<(StepId, Digest)> {
    let mut observed = HashSet::new();
    for step in &mut trace.steps {
        if let Step::Model(call) = step
            && let Some(request) = without_code(&call.request)
        {
            Arc::make_mut(call).request = request;
        }
        let Step::Tool(run) = step else { continue };
        if !matches!(run.origin, ToolOrigin::Failed | ToolOrigin::Provider) {
            if run.is_json.is_none() {
                observed.extend(run.round.map(|round| (round, call_identity(&run.call))));
            }
            let run = Arc::make_mut(run);
            (run.origin, run.definition) = (ToolOrigin::Run, Digest::default());
        }
    }
    // It is all that there will be, so a call past its end is a difference and not a gap to record.
    trace.outcome = Some(Outcome { ending: Ending::Answered, ..Outcome::default() });
    observed
}

fn key(session: &Session, incoming: Incoming<'_>) -> Digest {
    session.runtime.with_keys(|keys| match incoming {
        Incoming::Model(request) => keys.request(request),
        Incoming::Tool { name, arguments } => Digest::of(name).then(keys.text(Json::of(arguments).as_str())),
    })
}

impl SessionRouter for Rerun {
    fn session(self: Arc<Self>, incoming: Incoming<'_>, _: Option<&str>) -> Arc<Session> {
        let mut pass = self.pass();
        // A run that was refused from its first call on is no guide to how the next one opens.
        pass.take_if(|pass| {
            self.restarts
                && pass.session.runtime.with_steps(<[Step]>::is_empty)
                && pass.session.halt().is_some()
        });
        let first = || {
            let session = self.new_session();
            Pass { opening: key(&session, incoming), session }
        };
        Arc::clone(&pass.get_or_insert_with(first).session)
    }

    fn numbered(self: Arc<Self>, _: u64) -> Option<Arc<Session>> {
        None
    }

    fn instead(&self, incoming: Incoming<'_>) -> Option<Arc<Session>> {
        let mut pass = self.pass();
        let is_opening = |pass: &&mut Pass| self.restarts && pass.opening == key(&pass.session, incoming);
        let pass = pass.as_mut().filter(is_opening)?;
        pass.session = self.new_session();
        Some(Arc::clone(&pass.session))
    }
}
