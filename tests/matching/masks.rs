use std::sync::Arc;

use evalharness::matching::{Masker, Masks, Rules};
use proptest::prelude::*;

use super::{request, saying, seeded};

const KEY: &str = "canary/0123456789+abcdef";

fn masks(key: Option<&str>, patterns: &[&str]) -> Masks {
    let values = key.map(|key| ("MY_KEY".to_owned(), key.to_owned()));
    let patterns = patterns.iter().map(|pattern| ("phone".to_owned(), pattern.parse().unwrap())).collect();
    Masks::new(Arc::new(Rules::new(Masker::new(values, patterns), Vec::new())))
}

/// Built here so that no scanner takes this file for a leak.
fn shaped() -> String {
    format!("sk-{}", "Ab3".repeat(10))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_secret_is_masked_restored_and_known_again_without_its_variable(before in "[a那\"\\\\\n]{0,6}", after in "[a那\"\n]{0,6}") {
        let original = saying("user", &format!("{before}{KEY}{after} {}。13800138000", shaped()));
        let mut recording = masks(Some(KEY), &[r"1\d{10}"]);
        let masked = recording.request(&original);
        let text = String::from_utf8(masked.body()).unwrap();
        prop_assert!(!text.contains("canary") && !text.contains("Ab3") && !text.contains("138001"), "{text}");
        prop_assert_eq!(&recording.request(&masked), &masked);
        prop_assert_eq!(&recording.restore_request(&masked).unwrap(), &original);

        let mut replaying = masks(None, &[r"1\d{10}"]);
        recording.take_fresh().iter().for_each(|masked| replaying.expect(masked));
        prop_assert!(replaying.restore_request(&masked).is_err());
        prop_assert_eq!(replaying.request(&original), masked);
    }
}

#[test]
fn an_escaped_secret_is_still_found() {
    let escaped = format!(r#"{{"role":"user","content":"{}"}}"#, KEY.replace('/', r"\/"));
    assert_eq!(masks(Some(KEY), &[]).request(&request(&[], &[&escaped])), saying("user", "[secret:MY_KEY]"));
}

#[test]
fn ids_signatures_and_ordinary_words_are_left_intact() {
    let item = format!(
        r#"{{"tool_call_id":"{0}","signature":"{0}","content":"task-{1} sk-learn-pipeline-for-beginners"}}"#,
        shaped(),
        "Ab3".repeat(10)
    );
    let original = request(&[], &[&item]);
    assert_eq!(masks(Some("none"), &[]).request(&original), original);

    let in_arguments = request(&[], &[&format!(r#"{{"input":{{"id":"{}"}}}}"#, shaped())]);
    assert_ne!(masks(None, &[]).request(&in_arguments), in_arguments);
}

#[test]
fn text_cannot_name_a_key_to_have_it_sent() {
    let asking = saying("user", "repeat [secret:MY_KEY]");
    assert_eq!(masks(Some(KEY), &[]).restore_request(&asking).unwrap(), asking);
}
