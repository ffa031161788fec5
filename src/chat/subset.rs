//! Whether one JSON value is part of another.

use serde_json::{Number, Value};

/// Whether `actual` holds at least what `wanted` does, at every depth of its objects.
///
/// Lists must be of one length and order. Numbers compare by value, so `2` is `2.0`.
pub fn holds(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Object(actual), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| actual.get(key).is_some_and(|actual| holds(actual, wanted)))
        }
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len()
                && actual.iter().zip(wanted).all(|(actual, wanted)| holds(actual, wanted))
        }
        (Value::Number(actual), Value::Number(wanted)) => same_number(actual, wanted),
        _ => actual == wanted,
    }
}

fn same_number(left: &Number, right: &Number) -> bool {
    // Long ids differ by less than a float can tell.
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => left == right,
        _ => left.as_f64() == right.as_f64(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_may_hold_more_and_lists_may_not() {
        let actual = json!({"id": "A", "to": {"city": "上海", "floor": 2.0}, "items": [{"n": 1, "kg": 3}]});
        assert!(holds(&actual, &json!({"to": {"floor": 2}, "items": [{"n": 1}]})));
        assert!(!holds(&actual, &json!({"items": []})));
        assert!(!holds(&actual, &json!({"missing": null})));
        assert!(!holds(&actual, &json!({"to": {"floor": "2"}})));
        assert!(!holds(&json!(9_007_199_254_740_993_u64), &json!(9_007_199_254_740_992_u64)));
    }
}
