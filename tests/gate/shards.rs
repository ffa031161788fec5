use evalharness::report::Format;
use evalharness::score::{self, Shard, SuiteResult, Verdict};

use crate::gate::scripted::*;

const BEFORE: &str = "+++++ +++++ +++++ +++++ +++++ +++++ ++--- + +";
const AFTER: &str = "++++- ++++- ++++- ++++- ++++- ++++- +---- s";

fn shard(index: u32, count: u32, before: &str) -> (String, String) {
    let mut part = SuiteResult { partial: true, ..suite(cases(2, AFTER)) };
    part.shard = Some(Shard { index, count, selected: part.variants[0].cases.len(), filtered: false });
    part.variants[0].cases.retain(|case| case.position as u32 % count + 1 == index);
    let run = gate(&suite(cases(1, before)), part);
    assert_ne!(run.verdict, Verdict::Fail, "no shard sees the fall by itself");
    (format!("{index}-of-{count}.json"), styled(Format::Json, &run))
}

#[test]
fn three_shards_give_the_report_of_one_run() {
    let whole = gate(&suite(cases(1, BEFORE)), suite(cases(2, AFTER)));
    let merged = score::merge(&[3, 1, 2].map(|index| shard(index, 3, BEFORE))).unwrap();
    assert_eq!(merged.verdict, Verdict::Fail);
    for format in [Format::Table, Format::Json, Format::Junit, Format::Markdown, Format::Csv] {
        assert_eq!(styled(format, &merged), styled(format, &whole));
    }
    assert!(json(&whole).get("shard").is_none());
}

#[test]
fn shards_that_do_not_make_one_run_are_refused() {
    let of_three = |index| shard(index, 3, BEFORE);
    let unsharded = ("whole.json".to_owned(), styled(Format::Json, &score(None, suite(cases(1, "+")))));
    let (name, text) = of_three(3);
    let attempts = [
        vec![of_three(1), of_three(3)],
        vec![of_three(1), of_three(2), of_three(2)],
        vec![of_three(1), shard(2, 4, BEFORE)],
        vec![of_three(1), of_three(2), shard(3, 3, &BEFORE[..BEFORE.len() - 2])],
        vec![of_three(1), of_three(2), (name, text.replace("\"position\":2", "\"position\":1"))],
        vec![unsharded],
        vec![("cut.json".into(), text[..20].into())],
    ];
    insta::assert_snapshot!(
        attempts.map(|reports| score::merge(&reports).unwrap_err().to_string()).join("\n")
    );
}
