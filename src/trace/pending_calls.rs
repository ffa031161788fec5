//! The one rule that pairs a result with its tool call: by id, and then by name and arguments.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::call_identity;
use crate::chat::{Digest, Digester, Message, Role, ToolCall, ToolResult, holds};

/// Arguments that are not exactly a call's are compared with this many calls of their tool.
const MOST_COMPARED: usize = 256;

/// How well a run or a result fits a call. Better is less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It has the call's id, or its arguments.
    Same,
    /// It has more arguments, such as a function's defaults.
    Within,
    /// It has the call's values in another form, or only some of them.
    Reworded,
    /// It does not say what its arguments were.
    Unknown,
    /// It is of the same tool, with other arguments.
    Contrary,
}

/// What a run or a result says about its call. What it does not say is empty.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: Option<&'a str>,
}

impl<'a> From<&'a ToolCall> for Wanted<'a> {
    fn from(call: &'a ToolCall) -> Self {
        Self { id: &call.id, name: &call.name, arguments: Some(&call.arguments) }
    }
}

impl<'a> From<&'a ToolResult> for Wanted<'a> {
    fn from(result: &'a ToolResult) -> Self {
        Self { id: &result.id, name: &result.name, arguments: None }
    }
}

/// Tool calls that wait for their results, each with a `T` of the caller's. Among calls that fit
/// equally well, the latest reply's first one is taken.
pub struct PendingCalls<T> {
    calls: Vec<Option<Pending<T>>>,
    /// Each waiting call under each of its keys, with its reply and its place in `calls`.
    index: BTreeSet<(Digest, Reverse<usize>, usize)>,
    /// Every id so far, so that a result which is sent again takes no other call.
    ids: HashSet<Digest>,
    replies: usize,
}

struct Pending<T> {
    call: ToolCall,
    reply: usize,
    keys: [Digest; 5],
    value: T,
}

impl<T> Default for PendingCalls<T> {
    fn default() -> Self {
        Self { calls: Vec::new(), index: BTreeSet::new(), ids: HashSet::new(), replies: 0 }
    }
}

/// From the most exact to the least: id and arguments, id, arguments, name, any call.
fn keys(id: &str, name: &str, identity: Digest) -> [Digest; 5] {
    let (id, name) = (Digester::default().text("id").text(id), Digester::default().text("name").text(name));
    [id.digest(identity).finish(), id.finish(), identity, name.finish(), Digest::default()]
}

impl<T> PendingCalls<T> {
    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// Whether a call has had this id, even one that no longer waits.
    pub fn knows(&self, id: &str) -> bool {
        !id.is_empty() && self.ids.contains(&Digest::of(id))
    }

    /// Adds the calls of one reply.
    pub fn add<'a>(&mut self, calls: impl IntoIterator<Item = (&'a ToolCall, T)>) {
        self.replies += 1;
        for (call, value) in calls {
            let (reply, keys) = (self.replies, keys(&call.id, &call.name, call_identity(call)));
            self.index.extend(keys.map(|key| (key, Reverse(reply), self.calls.len())));
            self.ids.insert(Digest::of(&call.id));
            self.calls.push(Some(Pending { call: call.clone(), reply, keys, value }));
        }
    }

    /// How well the best call fits, and its place among all the calls that were added.
    pub fn find(&self, wanted: Wanted<'_>) -> Option<(Fit, usize)> {
        let given = wanted.arguments.map(|arguments| ToolCall {
            id: String::new(),
            name: wanted.name.to_owned(),
            arguments: arguments.to_owned(),
        });
        let identity = given.as_ref().map_or_else(|| Digest::of("unknown"), call_identity);
        let [exact, id, same, name, any] = keys(wanted.id, wanted.name, identity);
        let first = |key| self.under(key).next().map(|(place, _)| (Fit::Same, place));
        if self.knows(wanted.id) {
            return first(exact).or_else(|| first(id));
        }
        let mut named = self.under(if wanted.name.is_empty() { any } else { name }).take(MOST_COMPARED);
        let Some(given) = given else {
            // With no arguments to go by, another id means another call.
            let found = named.find(|(_, call)| call.id.is_empty() || wanted.id.is_empty());
            return found.map(|(place, _)| (Fit::Unknown, place));
        };
        first(same).or_else(|| {
            let given = given.arguments_value();
            let fits = named.map(|(place, call)| (fit(&given, &call.arguments_value()), place));
            fits.min_by_key(|(fit, _)| *fit)
        })
    }

    /// Takes out the call that fits best, unless it fits worse than `worst`.
    pub fn take(&mut self, wanted: Wanted<'_>, worst: Fit) -> Option<(ToolCall, T)> {
        let (_, place) = self.find(wanted).filter(|(fit, _)| *fit <= worst)?;
        self.remove(place)
    }

    pub fn remove(&mut self, place: usize) -> Option<(ToolCall, T)> {
        let Pending { call, reply, keys, value } = self.calls.get_mut(place)?.take()?;
        keys.into_iter().for_each(|key| _ = self.index.remove(&(key, Reverse(reply), place)));
        Some((call, value))
    }

    /// The earliest call that still waits.
    pub fn first(&self) -> Option<&ToolCall> {
        self.under(Digest::default()).min_by_key(|(place, _)| *place).map(|(_, call)| call)
    }

    fn under(&self, key: Digest) -> impl Iterator<Item = (usize, &ToolCall)> {
        let listed = self.index.range((key, Reverse(usize::MAX), 0)..=(key, Reverse(0), usize::MAX));
        listed.filter_map(|&(.., place)| Some((place, &self.calls[place].as_ref()?.call)))
    }
}

fn fit(given: &Value, asked: &Value) -> Fit {
    match (holds(given, asked), holds(asked, given)) {
        (true, true) => Fit::Same,
        (true, false) => Fit::Within,
        (false, true) => Fit::Reworded,
        _ => {
            let mut words = Vec::new();
            values(given, &mut words);
            let mut wanted = Vec::new();
            values(asked, &mut wanted);
            let is_given = |value: &String| words.iter().any(|text| mentions(text, value));
            if wanted.iter().all(is_given) { Fit::Reworded } else { Fit::Contrary }
        }
    }
}

/// Every string, number and truth value within `value`, in lower case.
fn values(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| values(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| values(field, found)),
        Value::String(text) => found.push(text.to_lowercase()),
        other => found.push(other.to_string()),
    }
}

/// Whether `text` holds `value` whole, as Python's `{'id': 12}` holds `12` but not `1`.
fn mentions(text: &str, value: &str) -> bool {
    let is_inside_word = |next: Option<char>| next.is_some_and(char::is_alphanumeric);
    text.match_indices(value).any(|(at, _)| {
        !is_inside_word(text[..at].chars().next_back())
            && !is_inside_word(text[at + value.len()..].chars().next())
    })
}

/// The calls and results that some messages hold, in order. Either of a pair may be missing.
pub fn pairs_in(messages: &[Message]) -> Vec<(Option<&ToolCall>, Option<&ToolResult>)> {
    let (mut pairs, mut pending) = (Vec::new(), PendingCalls::default());
    for message in messages {
        if message.role == Role::Assistant {
            let start = pairs.len();
            pairs.extend(message.tool_calls().map(|call| (Some(call), None)));
            pending.add(message.tool_calls().zip(start..));
        }
        for result in message.tool_results() {
            match pending.take(result.into(), Fit::Unknown) {
                Some((_, place)) => pairs[place].1 = Some(result),
                None => pairs.push((None, Some(result))),
            }
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pending(replies: &[&[(&str, &str)]]) -> PendingCalls<()> {
        let mut pending = PendingCalls::default();
        for reply in replies {
            let call = |&(id, city): &(&str, &str)| ToolCall {
                id: id.into(),
                name: "weather".into(),
                arguments: format!(r#"{{"city": "{city}"}}"#),
            };
            pending.add(reply.iter().map(call).collect::<Vec<_>>().iter().map(|call| (call, ())));
        }
        pending
    }

    #[test]
    fn arguments_decide_where_ids_cannot() {
        let pending = pending(&[&[("c", "Oslo"), ("", "北京")], &[("c", "Rome"), ("", "Lima")]]);
        let find = |id, arguments| pending.find(Wanted { id, name: "weather", arguments });
        assert_eq!(find("c", None), Some((Fit::Same, 2)));
        assert_eq!(find("c", Some(r#"{"city":"Oslo"}"#)), Some((Fit::Same, 0)));
        assert_eq!(find("made-up", Some(r#"{"city":"北京"}"#)), Some((Fit::Same, 1)));
        assert_eq!(find("", Some(r#"{"city":"Lima","unit":"C"}"#)), Some((Fit::Within, 3)));
        assert_eq!(find("", Some("{'city': 'oslo'}")), Some((Fit::Reworded, 0)));
        assert_eq!(find("", Some("Limassol")), Some((Fit::Contrary, 2)));
        assert_eq!(find("", None), Some((Fit::Unknown, 2)));
    }

    #[test]
    fn a_result_that_is_sent_again_takes_no_other_call() {
        let mut pending = pending(&[&[("a", "Oslo")], &[("b", "Oslo")]]);
        let wanted = Wanted { id: "a", name: "weather", arguments: Some(r#"{"city":"Oslo"}"#) };
        assert_eq!(pending.take(wanted, Fit::Unknown).unwrap().0.id, "a");
        assert!(pending.take(wanted, Fit::Contrary).is_none());
    }
}
