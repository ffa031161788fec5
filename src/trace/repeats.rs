//! Finds an agent going round in circles.

use crate::chat::{Digest, Json, ToolCall};

/// A run of calls that is made over and over, back to back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycle {
    /// The number of calls in one lap; 1 for the same call again.
    pub length: usize,
    /// How many times it has gone round: 2 or more.
    pub laps: usize,
}

/// Longer laps are not looked for.
const LONGEST_LAP: usize = 8;

/// Equal for calls of one tool with the same arguments, whatever their spacing or key order.
pub fn call_identity(call: &ToolCall) -> Digest {
    let mut arguments = call.arguments_value();
    arguments.sort_all_objects();
    Digest::of(&call.name).then(Json::of(&arguments).digest())
}

/// The cycle with the most laps (then the shortest) that `calls` end in.
pub fn closing_cycle<T: PartialEq>(calls: &[T]) -> Option<Cycle> {
    let cycle = |length| {
        let mut laps = calls.rchunks_exact(length);
        let last = laps.next()?;
        Some(Cycle { length, laps: 1 + laps.take_while(|lap| *lap == last).count() })
    };
    (1..=LONGEST_LAP).rev().filter_map(cycle).filter(|cycle| cycle.laps > 1).max_by_key(|cycle| cycle.laps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_cycle_at_the_end() {
        let cycle = |calls: &str| closing_cycle(calls.as_bytes()).map(|cycle| (cycle.length, cycle.laps));
        assert_eq!(cycle(""), None);
        assert_eq!(cycle("aab"), None);
        assert_eq!(cycle("aba"), None);
        assert_eq!(cycle("baaaa"), Some((1, 4)));
        assert_eq!(cycle("xababab"), Some((2, 3)));
        assert_eq!(cycle("abbabbabb"), Some((3, 3)));
    }

    #[test]
    fn spacing_key_order_and_ids_do_not_count() {
        let identity = |id: &str, arguments: &str| {
            call_identity(&ToolCall { id: id.into(), name: "find".into(), arguments: arguments.into() })
        };
        assert_eq!(
            identity("1", r#"{"a":1,"b":{"c":2,"d":3}}"#),
            identity("2", r#"{"b": {"d":3, "c":2}, "a": 1}"#)
        );
        assert_ne!(identity("1", r#"{"a":1}"#), identity("1", r#"{"a":2}"#));
    }
}
