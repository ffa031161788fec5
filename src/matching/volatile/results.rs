//! Empties the results of the tools that a suite names in `result_of`, before requests are compared.

use std::collections::HashMap;

use super::Volatile;
use crate::chat::{Digest, History, Json, Message, Protocol, Request, ToolCall};
use crate::wire;

#[derive(Clone, Default)]
pub struct Results {
    /// Each history without those results, by the digest that it had with them.
    emptied: HashMap<Digest, History>,
    /// The tool of each call that was played, by id. A provider that keeps the history is not sent the call again.
    played: HashMap<String, String>,
}

impl Results {
    pub fn note(&mut self, call: &ToolCall) {
        self.played.insert(call.id.clone(), call.name.clone());
    }

    pub fn emptied(&mut self, request: &Request, volatile: &Volatile) -> Request {
        if volatile.tools().next().is_none() {
            return request.clone();
        }
        let protocol = request.model().protocol;
        let (start, added) = request.history.since(|start| self.emptied.contains_key(&start.digest()));
        let (mut exact, mut history) =
            (start.digest(), self.emptied.get(&start.digest()).cloned().unwrap_or_default());
        for item in added {
            let is_ignored = |id: &str, name: &str| {
                let tool = match name {
                    "" => tool_of(id, &history, protocol).or_else(|| self.played.get(id).cloned()),
                    name => Some(name.to_owned()),
                };
                tool.is_some_and(|tool| volatile.tools().any(|ignored| ignored == tool))
            };
            let emptied = wire::without_results(item, is_ignored);
            history.push(emptied.unwrap_or_else(|| item.clone()));
            exact = exact.then(item.digest());
            self.emptied.insert(exact, history.clone());
        }
        request.with_history(history)
    }
}

/// The tool of the latest calls with this id, if they agree. Some providers give every call the same id.
fn tool_of(id: &str, earlier: &History, protocol: Protocol) -> Option<String> {
    let mut items = std::iter::successors(earlier.split_last(), |(_, earlier)| earlier.split_last());
    let names = |item: &Json| {
        let said = wire::decode_items(protocol, &[item]);
        let calls = said.iter().flat_map(Message::tool_calls).filter(|call| call.id == id);
        calls.map(|call| call.name.clone()).reduce(|one, next| if one == next { one } else { String::new() })
    };
    items.find_map(|(item, _)| names(item))
}
