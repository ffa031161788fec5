use std::sync::Arc;

use evalharness::chat::Request;
use evalharness::matching::{Keys, Masker, Rules};
use proptest::prelude::*;
use serde_json::Value;

use super::{request, saying, seeded};

fn keys(volatile: &[&str]) -> Keys {
    Keys::new(Arc::new(Rules::new(
        Masker::default(),
        volatile.iter().map(|pattern| pattern.parse().unwrap()).collect(),
    )))
}

fn same(a: &Request, b: &Request) -> bool {
    let mut keys = keys(&[]);
    let is_same = keys.request(a) == keys.request(b);
    assert_eq!(is_same, keys.compare(a, b).is_none(), "a request that does not match must have a diff");
    is_same
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (0..3).prop_map(Value::from),
        "[a1那\"]{0,2}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("[ab]", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn requests_match_exactly_when_their_values_are_equal(a in values(), b in values()) {
        let written = |value: &Value| request(&[("x", &value.to_string())], &[]);
        prop_assert_eq!(same(&written(&a), &written(&b)), a == b);

        let mut sorted = a.clone();
        sorted.sort_all_objects();
        let respelled = format!("{sorted:#}").replace('那', "\\u90a3");
        prop_assert!(same(&request(&[], &[&a.to_string()]), &request(&[], &[&respelled])));
    }

    #[test]
    fn any_change_to_a_prompt_shows_a_changed_line(before in "[ab 那\n]{1,30}", after in "[ab 那\n]{1,30}") {
        let difference = keys(&[]).compare(&saying("system", &before), &saying("system", &after));
        prop_assert_eq!(difference.is_some_and(|difference| !difference.lines.is_empty()), before != after);
    }
}

#[test]
fn numbers_count_by_value_however_long() {
    let with = |number| request(&[("seed", number)], &[]);
    assert!(same(&with("0"), &with("0.0")) && same(&with("0.50"), &with("0.5")));
    assert!(!same(&with("10"), &with("1")) && !same(&with("1"), &with("\"1\"")));
    assert!(!same(&with("123456789012345678901234567890"), &with("123456789012345678901234567891")));
}

#[test]
fn bookkeeping_does_not_count_and_unknown_fields_do() {
    assert!(same(&request(&[("user", "\"a\"")], &[]), &request(&[("metadata", "{}")], &[])));
    assert!(!same(&request(&[], &[]), &request(&[("brand_new", "null")], &[])));
}

#[test]
fn one_word_is_found_inside_a_long_line() {
    let prompt = |tone: &str| {
        format!(
            "{0}You are a {tone} agent. {0}\n先查询订单，再{1}地址。",
            "Check the order first. ".repeat(110),
            if tone == "careful" { "修改" } else { "删除" }
        )
    };
    let difference = keys(&[])
        .compare(&saying("system", &prompt("careful")), &saying("system", &prompt("friendly")))
        .unwrap();
    let changed: Vec<&str> = difference
        .lines
        .iter()
        .flat_map(|line| &line.spans)
        .filter(|span| span.0)
        .map(|span| span.1.as_str())
        .collect();
    assert_eq!(changed, ["careful", "修改", "friendly", "删除"]);
    insta::assert_snapshot!(difference);
}

#[test]
fn a_date_counts_until_it_is_declared_volatile() {
    let (monday, tuesday) = (saying("user", "Today is 2027-01-04."), saying("user", "Today is 2027-01-05."));
    assert!(!same(&monday, &tuesday));
    let hint = r"\d{4}-\d\d-\d\d";
    let mut declared = keys(&[hint]);
    assert_eq!(declared.request(&monday), declared.request(&tuesday));
    assert!(declared.check_volatile(&monday).is_ok());
    assert!(keys(&["Today.*"]).check_volatile(&monday).is_err());
    assert!(keys(&[hint]).check_volatile(&saying("tool", "2027-01-04")).is_ok());
}
