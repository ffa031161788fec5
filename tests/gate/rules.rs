use evalharness::chat::Rates;
use evalharness::score::Verdict::{Fail, Incomplete, Pass};
use evalharness::score::{Regression, RunScore, Spending, Standing, SuiteResult, Verdict};
use evalharness::trace::Figures;
use proptest::prelude::*;

use crate::gate::scripted::*;

fn resampled(before: &str, after: &str) -> Verdict {
    gate(&suite(cases(1, before)), suite(cases(2, after))).verdict
}

fn replayed(before: &str, after: &str) -> Verdict {
    gate(&suite(cases(1, before)), suite(cases(1, after))).verdict
}

fn standings(run: &RunScore) -> Vec<Standing> {
    run.suites[0].scores[0].cases.iter().map(|case| case.standing).collect()
}

#[test]
fn without_a_baseline_every_trial_must_pass() {
    let verdicts =
        ["+ ++", "+ +-", "+ s", "+ m", "+ e", "-s m"].map(|run| score(None, suite(cases(1, run))).verdict);
    assert_eq!(verdicts, [Pass, Fail, Incomplete, Incomplete, Incomplete, Fail]);
    assert_eq!([Pass, Fail, Incomplete].map(Verdict::exit_code), [0, 1, 3]);
}

#[test]
fn running_nothing_is_not_a_pass() {
    assert_eq!(score(None, suite(vec![case("a", 1, "")])).verdict, Incomplete);
    assert_eq!(score(None, suite(vec![])).verdict, Incomplete);
    assert_eq!(score(None, suite(vec![case("a", 1, ""), case("b", 1, "+")])).verdict, Pass);
}

#[test]
fn a_comparison_never_fails_but_may_be_incomplete() {
    let compare = |run| RunScore::new(vec![(suite(cases(1, run)), None)], Spending::default(), false).verdict;
    assert_eq!(["- -", "- s", "-m"].map(compare), [Pass, Incomplete, Incomplete]);
}

#[test]
fn with_one_trial_a_flip_fails_whatever_else_improves() {
    assert_eq!(resampled("+ - -", "- + +"), Fail);
    assert_eq!(resampled("+ -", "+ -"), Pass);
    assert_eq!(resampled("+ +", "- s"), Fail);
    assert_eq!(resampled("+ -", "+ s"), Incomplete);
    assert_eq!(resampled("+", "+ -"), Fail, "a new case must pass");
    assert_eq!(resampled("+", "---"), Fail);
    assert_eq!(resampled("+++", "-"), Fail);
}

#[test]
fn the_same_sample_must_keep_passing() {
    assert_eq!(replayed("++-", "+-+"), Fail);
    assert_eq!(replayed("+++", "-ss"), Fail);
    assert_eq!(replayed("+--", "++-"), Pass);
}

#[test]
fn several_trials_fail_only_beyond_noise() {
    assert_eq!(resampled("+++++ +++-- +----", "++++- ++--- ++---"), Pass);
    assert_eq!(resampled("++ ++", "++ --"), Pass);
    assert_eq!(resampled("+++ +++", "+++ ---"), Fail);
    assert_eq!(resampled(&"+++++ ".repeat(6), &"++++- ".repeat(6)), Fail);
    let steady = "+++-- ".repeat(3);
    let run = gate(
        &suite(cases(1, &format!("+++++ ----- {steady}"))),
        suite(cases(2, &format!("----- +++++ {steady}"))),
    );
    assert!(matches!(
        standings(&run)[..2],
        [Standing::Regressed(Regression::Collapsed(_)), Standing::Improved]
    ));
}

#[test]
fn a_critical_case_must_pass_whatever_the_baseline_says() {
    let mut result = suite(cases(1, "++-"));
    result.variants[0].cases[0].critical = true;
    assert_eq!(standings(&gate(&result.clone(), result)), [Standing::Regressed(Regression::Critical)]);
}

#[test]
fn samples_identify_a_renamed_case() {
    let renamed = |outcomes, names: [&str; 2]| {
        let mut result = suite(cases(1, outcomes));
        result.variants[0].cases.iter_mut().zip(names).for_each(|(case, name)| case.name = name.into());
        gate(&suite(cases(1, "+ -")), result)
    };
    assert_eq!(renamed("+ -", ["x", "y"]).verdict, Pass);
    assert_eq!(renamed("+ -", ["c1", "c0"]).verdict, Pass);
    assert_eq!(renamed("- -", ["c1", "c0"]).verdict, Fail);
    assert!(renamed("+ -", ["x", "y"]).suites[0].scores[0].baseline.as_ref().unwrap().removed.is_empty());

    let mut newcomer = suite(vec![case("c0", 1, "-"), case("c0", 2, "-")]);
    newcomer.variants[0].cases[0].name = "moved".into();
    let run = gate(&suite(cases(1, "-")), newcomer);
    assert_eq!(standings(&run), [Standing::KnownFailure, Standing::Regressed(Regression::New)]);
}

#[test]
fn an_only_variant_is_gated_under_any_name() {
    let other =
        |outcomes| SuiteResult { variants: vec![variant("other", cases(2, outcomes))], ..suite(vec![]) };
    assert_eq!(gate(&suite(cases(1, "+ -")), other("+ -")).verdict, Pass);
    assert_eq!(gate(&suite(cases(1, "+ -")), other("- +")).verdict, Fail);
    let mut both = other("+ -");
    both.variants.push(variant("local/small", cases(1, "+ -")));
    let verdicts: Vec<_> =
        gate(&suite(cases(1, "+ -")), both).suites[0].scores.iter().map(|score| score.verdict).collect();
    assert_eq!(verdicts, [Fail, Pass]);
}

fn with(after: &str, figures: Figures) -> Verdict {
    gate(&suite(cases(1, "+ + + +")), with_figures(suite(cases(2, after)), &figures)).verdict
}

#[test]
fn figures_may_rise_up_to_the_tolerance() {
    assert_eq!(with("+ + + +", figures("small", 3, Some(1100), Some(RATES))), Pass);
    assert_eq!(with("+ + + +", figures("small", 3, Some(1101), Some(RATES))), Fail);
    assert_eq!(with("+ + + +", figures("small", 4, Some(1000), Some(RATES))), Fail);
}

#[test]
fn a_few_measured_cases_do_not_speak_for_the_rest() {
    assert_eq!(with("+ s s s", figures("small", 4, Some(1000), Some(RATES))), Incomplete);
    assert_eq!(with("+ s s s", figures("small", 9, Some(1000), Some(RATES))), Fail);
    let report = json(&score(None, suite(cases(1, "+ s"))));
    assert!(
        ["pass_rate", "mean_rounds", "cost_usd", "usage"]
            .iter()
            .all(|key| report["results"][0][key].is_null())
    );
}

#[test]
fn only_cases_on_both_sides_count_towards_a_rise() {
    let mut after = suite(cases(2, "+ +"));
    after.variants[0].cases[1].trials[0].figures = figures("small", 19, Some(90_000), Some(RATES));
    assert_eq!(gate(&suite(cases(1, "+")), after).verdict, Pass);
}

#[test]
fn a_price_change_passes_and_a_dearer_model_fails() {
    let dear = Some(Rates { input: 1.0, output: 4.0, ..RATES });
    assert_eq!(with("+ + + +", figures("small", 3, Some(1000), dear)), Pass);
    assert_eq!(with("+ + + +", figures("large", 3, Some(1000), dear)), Fail);
}

#[test]
fn a_figure_that_the_run_lacks_makes_it_incomplete() {
    assert_eq!(with("+ + + +", figures("small", 3, None, Some(RATES))), Incomplete);
    assert_eq!(with("+ + + +", figures("large", 3, Some(1000), None)), Incomplete);
    let unpriced = |generation, tokens| {
        with_figures(suite(cases(generation, "+")), &figures("large", 3, Some(tokens), None))
    };
    assert_eq!(
        [1000, 1200].map(|tokens| gate(&unpriced(1, 1000), unpriced(2, tokens)).verdict),
        [Pass, Fail]
    );
}

fn with_tokens(generation: u32, outcomes: &str, tokens: &[u64]) -> SuiteResult {
    let mut result = suite(cases(generation, outcomes));
    for (trial, &tokens) in result.variants[0].cases[0].trials.iter_mut().zip(tokens) {
        trial.figures = figures("small", 1 + tokens / 1000, Some(tokens), Some(RATES));
    }
    result
}

#[test]
fn with_several_trials_a_rise_must_also_exceed_noise() {
    let before = with_tokens(1, "++++", &[500, 1500, 800, 1200]);
    assert_eq!(gate(&before, with_tokens(2, "++++", &[700, 1900, 900, 1500])).verdict, Pass);
    assert_eq!(gate(&before, with_tokens(2, "++++", &[2700, 3900, 2900, 3500])).verdict, Fail);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_same_samples_never_trip_the_gate(
        outcomes in "[+-]{8}", tokens in prop::collection::vec(1..9000u64, 8), fewer in 1..=8usize,
    ) {
        let run = gate(&with_tokens(1, &outcomes, &tokens), with_tokens(1, &outcomes[..fewer], &tokens));
        prop_assert_eq!(run.verdict, Pass);
        prop_assert!(matches!(standings(&run)[0], Standing::Passed | Standing::KnownFailure));
    }

    #[test]
    fn what_is_not_measured_is_never_green(before in "([+-]{1,3} ){1,4}", after in "([-+]{1,3} ){0,3}[-+]?[sme]") {
        prop_assert_ne!(resampled(&before, &after), Pass);
    }
}
