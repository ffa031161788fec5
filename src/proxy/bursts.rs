//! Gives identical requests that come at once the answers that their senders had when recorded.
//!
//! The order in which such requests are read is chance. But a client opens and reuses its connections in
//! the order of its tasks, so the requests are ranked by their connections, here as in the recording.

use std::collections::HashMap;

use tokio::sync::watch;

use crate::trace::StepId;

/// The requests that have come, by the recorded call that each took: its connection and that answer.
pub(super) struct Bursts<T>(watch::Sender<HashMap<StepId, (u64, T)>>);

impl<T> Default for Bursts<T> {
    fn default() -> Self {
        Self(watch::Sender::default())
    }
}

impl<T: Clone> Bursts<T> {
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Waits for all of `burst`, and trades the answer that this request took for the one of its rank.
    /// If the wait is `given_up`, every request keeps what it took.
    pub async fn trade(
        &self,
        burst: &[StepId],
        id: StepId,
        connection: u64,
        taken: T,
        given_up: impl Future,
    ) -> T {
        // A retry takes the rest of the call whose failed attempt it was given.
        let is_first_try = self.0.send_if_modified(|come| {
            !come.contains_key(&id) && come.insert(id, (connection, taken.clone())).is_none()
        });
        if !is_first_try {
            return taken;
        }
        let is_whole = |come: &HashMap<StepId, (u64, T)>| burst.iter().all(|id| come.contains_key(id));
        let mut come = self.0.subscribe();
        tokio::select! {
            () = async { _ = come.wait_for(is_whole).await } => {}
            _ = given_up => {}
        }
        let mut own = taken;
        self.0.send_if_modified(|come| {
            if is_whole(come) {
                let rank = burst.iter().filter(|other| (come[*other].0, **other) < (connection, id)).count();
                own = come[&burst[rank]].1.clone();
            } else {
                come.remove(&id);
            }
            false
        });
        own
    }
}
