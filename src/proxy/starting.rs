//! Keeps the calls that a worker makes as it starts apart from those of its first trial.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::session::Mode;
use super::session_router::{Incoming, SessionRouter};
use super::{Address, Session};
use crate::runtime::{Halt, Runtime};

/// One start of a worker.
#[async_trait]
pub trait Start: Send + Sync {
    /// Whether the worker has yet to take its first question.
    fn is_under_way(&self) -> bool;

    /// The runtime for its calls, asked for at the first of them. `None` leaves them to the trial.
    async fn open(&self) -> Result<Option<Runtime>, Halt>;

    /// Ends that runtime's trace. `halt` is why a call was refused or failed for good.
    fn end(&self, runtime: &Runtime, halt: Option<&Halt>) -> Result<(), Halt>;

    /// A halt of the start, as its trial should report it.
    fn explain(&self, halt: Halt) -> Halt;
}

pub struct Starting {
    start: Arc<dyn Start>,
    trial: Arc<Session>,
    own: OnceLock<Arc<Session>>,
    is_over: CancellationToken,
    /// Ends any wait in [`SessionRouter::prepare`].
    is_given_up: CancellationToken,
    /// Held while the start is opened or ended. It tells whether the start has gone well so far.
    is_sound: Mutex<bool>,
}

impl Address {
    /// Sends calls to the start's own runtime while it is under way, and to `trial` from then on.
    pub fn attach_start(&self, start: Arc<dyn Start>, trial: &Arc<Session>) -> Arc<Starting> {
        let (trial, (own, is_over, is_given_up)) = (Arc::clone(trial), Default::default());
        let starting =
            Arc::new(Starting { start, trial, own, is_over, is_given_up, is_sound: Mutex::new(true) });
        self.route_to(starting.clone());
        starting
    }
}

impl Starting {
    /// Whether the worker is still starting, and has made a call or waits to.
    pub fn is_making_calls(&self) -> bool {
        self.start.is_under_way() && (self.own().is_some() || self.is_sound.try_lock().is_err())
    }

    /// Ends the start if it is not over, and tells whether it went well. If not, the trial is halted.
    pub async fn finish(&self) -> bool {
        self.is_given_up.cancel();
        let mut is_sound = self.is_sound.lock().await;
        self.end(&mut is_sound).await;
        *is_sound
    }

    async fn end(&self, is_sound: &mut bool) {
        if let Some(own) = self.own() {
            let halt = own.close().await.halt;
            if let Some(halt) = self.start.end(&own.runtime, halt.as_ref()).err().or(halt) {
                *is_sound = false;
                self.trial.stop(self.start.explain(halt));
            }
        }
        self.is_over.cancel();
    }

    async fn open(&self) -> Result<(), Halt> {
        let Some(runtime) = self.start.open().await? else {
            self.is_over.cancel();
            return Ok(());
        };
        let own =
            Arc::clone(self.own.get_or_init(|| Session::new(Arc::new(runtime), Mode::Trial { id: None })));
        let (start, trial) = (Arc::clone(&self.start), Arc::clone(&self.trial));
        // A worker may try a refused call for ever, so its trial has to hear of it at once.
        tokio::spawn(self.is_over.clone().run_until_cancelled_owned(async move {
            own.halted().await;
            own.halt().map(|halt| trial.stop(start.explain(halt)))
        }));
        Ok(())
    }

    fn own(&self) -> Option<&Arc<Session>> {
        self.own.get().filter(|_| !self.is_over.is_cancelled())
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        self.is_over.cancel();
    }
}

#[async_trait]
impl SessionRouter for Starting {
    async fn prepare(&self) {
        let mut is_sound = self.is_sound.lock().await;
        if self.is_over.is_cancelled() {
            return;
        }
        if !self.start.is_under_way() {
            // A thread may still be waiting for a call that it made in time.
            if let Some(own) = self.own() {
                self.is_given_up.run_until_cancelled(own.settled()).await;
            }
            self.end(&mut is_sound).await;
        } else if self.own().is_none()
            && let Some(Err(halt)) = self.is_given_up.run_until_cancelled(self.open()).await
        {
            *is_sound = false;
            self.trial.stop(halt);
        }
    }

    fn session(self: Arc<Self>, _: Incoming<'_>, _: Option<&str>) -> Arc<Session> {
        Arc::clone(self.own().unwrap_or(&self.trial))
    }

    fn numbered(self: Arc<Self>, number: u64) -> Option<Arc<Session>> {
        self.own().into_iter().chain([&self.trial]).find(|session| session.number == number).cloned()
    }
}
