use evalharness::score::{AcceptedAgent, Baseline, SuiteResult, Verdict};
use proptest::prelude::*;

use crate::gate::scripted::*;
use crate::support::Project;

fn sample() -> String {
    let mut result =
        settling(vec![case("改地址", 1, "+"), case("unknown order", 1, "+-+"), case("lookup", 1, "-")]);
    result.variants[0].cases[2].trials[0].figures = figures("large", 2, None, None);
    let earlier = accept(None, &suite(vec![case("lookup", 0, "+"), case("改地址", 0, "-+")]));
    let cases = &mut result.variants[0].cases;
    cases[0].critical = true;
    cases[1].trials[0].checks[0].score = Some(0.75);
    cases[2].confirmations = trials("again", "-+");
    cases[2].accepted_agent = AcceptedAgent::Runs;
    accept(Some(&earlier), &result).to_string()
}

fn error(text: &str) -> String {
    Baseline::parse(text, "suites/parcel.snap").unwrap_err().to_string()
}

#[test]
fn reads_well_in_a_diff() {
    insta::assert_snapshot!(sample());
}

#[test]
fn the_frozen_file_of_format_2_is_read_whole() {
    let text = include_str!("../../fixtures/format-2/every-line.snap");
    assert_eq!(Baseline::parse(text, "").unwrap().to_string(), text);
}

#[test]
fn format_1_is_left_alone_by_a_run_and_migrated_by_accept() {
    let (project, path) = (Project::new(), "fixtures/format-1/suites/protocols.snap");
    let released = project.copy("fixtures/format-1").read(path);
    let rewritten = Baseline::parse(&released, "").unwrap().to_string();
    let marked = released.replace("format 1", "format 2").replace(" rounds=", " only_rounds=true rounds=");
    assert_eq!(rewritten, marked);

    let before = project.run("run fixtures/format-1/suites --json").exits(0).json();
    assert_eq!(project.read(path), released);
    project.run("accept fixtures/format-1/suites").exits(0);
    assert!(project.read(path).contains("\n  checks \"called query_express\"="));
    assert_eq!(project.run("run fixtures/format-1/suites --json").exits(0).json(), before);
}

#[test]
fn survives_an_editor() {
    let saved = format!("\u{feff}{}\r\n\r\n", sample().replace('\n', " \r\n").replace("  ", "\t"));
    assert_eq!(Baseline::parse(&saved, "").unwrap().to_string(), sample());
}

#[test]
fn damage_is_an_error_with_its_line() {
    let text = sample();
    let damaged = [
        String::new(),
        "version https://git-lfs.github.com/spec/v1".into(),
        text.replace("format 2", "format 3"),
        text.replace("tokens=0.1", "tokens=NaN"),
        text.replace("earlier=-+", "earlier=-?"),
        text.replace("failed contains", "failed regex"),
        text.replace("case lookup", "<<<<<<< HEAD\ncase lookup"),
        text.replace("case 改地址", "case lookup"),
        text.replace("passed 2/3", "passed 1/3"),
        text.replace("passed 2/3", "passed 2/99999999999"),
        text.replace("rounds=3,3,3", "rounds=3,3"),
        text.replace("rounds=2", "rounds=two"),
        text[..text.rfind("  ids").unwrap()].into(),
    ];
    insta::assert_snapshot!(damaged.map(|text| error(&text)).join("\n"));
}

#[test]
fn what_is_not_measured_is_not_accepted() {
    let refusal = Baseline::accept(None, &suite(cases(1, "+ ss e"))).unwrap_err();
    assert_eq!(refusal.to_string(), "cannot accept parcel: some trials have no result (2 stale, 1 in error)");
}

#[test]
fn a_partial_run_or_a_skip_leaves_other_entries_alone() {
    let before = accept(None, &suite(cases(1, "+ + +")));
    let whole = suite(vec![case("c0", 2, "-"), case("c1", 1, "+"), case("c2", 1, "+")]);
    let expected = accept(Some(&before), &whole).to_string();
    let partial = SuiteResult { partial: true, ..suite(cases(2, "-")) };
    assert_eq!(accept(Some(&before), &partial).to_string(), expected);
    let skipping = suite(vec![case("c0", 2, "-"), case("c1", 2, ""), case("c2", 2, "")]);
    assert_eq!(accept(Some(&before), &skipping).to_string(), expected);
    assert_eq!(accept(Some(&before), &suite(cases(2, "-"))).traces().count(), 1);
}

#[test]
fn a_model_from_the_command_line_joins_the_others() {
    let before = accept(None, &suite(cases(1, "+ -")));
    let mut other = SuiteResult { variants: vec![variant("other", cases(2, "+"))], ..suite(vec![]) };
    assert!(!accept(Some(&before), &other).to_string().contains("variant local/small"));
    other.models_overridden = true;
    assert!(accept(Some(&before), &other).to_string().starts_with(&before.to_string()));
}

#[test]
fn a_partial_accept_under_a_new_model_keeps_the_rest_gated() {
    let before = accept(None, &suite(cases(1, "+ -")));
    let renamed = |outcomes, partial| SuiteResult {
        variants: vec![variant("other", cases(2, outcomes))],
        partial,
        ..suite(vec![])
    };
    let after = accept(Some(&before), &renamed("+", true));
    assert_eq!(score(Some(&after), renamed("+ -", false)).verdict, Verdict::Pass);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_name_round_trips(name in "(.|[ \n\r\t\"#=\\\\\u{85}\u{3000}包]){0,12}") {
        let mut result = suite(vec![case(&name, 1, "-")]);
        result.variants[0].name.clone_from(&name);
        result.variants[0].cases[0].trials[0].tools = vec![name.as_str().into(); 2];
        result.variants[0].cases[0].checks[0].name = name.as_str().into();
        result.variants[0].cases[0].trials[0].checks[0].name = name.as_str().into();
        result.variants[0].cases[0].trials[0].checks[0].score = Some(-0.1);
        let baseline = accept(None, &with_figures(result.clone(), &figures(&name, 3, Some(1000), Some(RATES))));
        prop_assert_eq!(Baseline::parse(&baseline.to_string(), "").unwrap().to_string(), baseline.to_string());
        result.variants[0].cases[0].trials = trials("anew", "-");
        result.variants[0].cases[0].trials[0].checks[0].name = name.as_str().into();
        prop_assert_eq!(score(Some(&baseline), result).verdict, Verdict::Pass);
    }

    #[test]
    fn accepting_through_the_text_loses_nothing(
        runs in prop::collection::vec(("[+-]{1,3}", "[+-]{0,3}", any::<bool>(), 0..9000u64), 1..12),
    ) {
        let (mut held, mut reread) = (None, None);
        for (generation, (outcomes, extra, critical, tokens)) in (1..).zip(runs) {
            let figures = figures("small", 2, Some(tokens).filter(|tokens| tokens % 7 > 0), Some(RATES));
            let mut result = with_figures(suite(cases(generation, &outcomes)), &figures);
            result.variants[0].cases[0].confirmations = trials("again", &extra);
            result.variants[0].cases[0].critical = critical;
            let next = Baseline::accept(held.as_ref(), &result).unwrap();
            let read = accept(reread.as_ref(), &result);
            prop_assert_eq!(format!("{next:?}"), format!("{read:?}"));
            prop_assert_eq!(accept(Some(&read), &result).to_string(), read.to_string(), "accepting twice");
            (held, reread) = (Some(next), Some(read));
        }
    }

    #[test]
    fn a_cut_never_panics(from in 0..1300usize, length in 1..40usize) {
        let text: String = sample().chars().enumerate().filter(|(at, _)| !(from..from + length).contains(at)).map(|(_, c)| c).collect();
        match Baseline::parse(&text, "x") {
            Ok(baseline) => prop_assert!(Baseline::parse(&baseline.to_string(), "x").is_ok()),
            Err(error) => prop_assert!(error.to_string().starts_with("x:")),
        }
    }
}
