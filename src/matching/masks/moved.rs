//! Recordings that hold the real path of the checkout that made them, as those of format 1 do.
//!
//! With that path declared `volatile` they play in another checkout. Their replies must then lead the
//! program to its own files, and not to the recorder's.

use super::Masks;
use crate::chat::{Json, Request, Response};
use crate::trace::ModelCall;

impl Masks {
    /// The response of a played call with stand-ins for its paths, if it is from such a recording.
    pub fn moved_response(&mut self, asked: &Request, played: &ModelCall) -> Option<Response> {
        if self.folders.is_empty() || self.rules.volatile.patterns().next().is_none() {
            return None;
        }
        let asked = self.request(asked);
        let [now, then] = [&asked, &played.request].map(|request| {
            let fields = request.head().fields.iter().map(|(_, value)| value);
            fields.chain(request.history.items()).collect::<Vec<&Json>>()
        });
        for (now, then) in now.into_iter().zip(then).filter(|(now, then)| now != then) {
            self.folders.learn_former(now.as_str(), then.as_str());
        }
        let mut exchange = self.folders.has_moved().then(|| played.exchange.clone())?;
        self.exchange(&played.request, &mut exchange);
        exchange.response
    }
}
