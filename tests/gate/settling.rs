//! The settling rules, on scripted samples.

use evalharness::report::Format;
use evalharness::score::Verdict::{Fail, Incomplete, Pass};
use evalharness::score::{self, Baseline, Regression, RunScore, Shard, Standing, SuiteResult, Trial};
use insta::assert_snapshot;
use proptest::prelude::*;

use crate::gate::scripted::*;

/// Gives each case its extra samples from `now`, and from `accepted` for the accepted agent: a word for
/// each case, whose last outcome repeats. With no `accepted`, that agent cannot be run.
fn settled(baseline: &Baseline, mut result: SuiteResult, now: &str, accepted: Option<&str>) -> SuiteResult {
    let streams = |words: &str| -> Vec<Vec<char>> {
        words.split(' ').map(|word| word.chars().rev().collect()).collect()
    };
    let mut streams = [streams(now), streams(accepted.unwrap_or_default())];
    settle(&mut result, baseline, accepted.is_some(), |at, is_accepted| {
        let side = &mut streams[usize::from(is_accepted)];
        let last = side.len() - 1;
        let stream = &mut side[at.min(last)];
        let outcome = if stream.len() > 1 { stream.pop().unwrap() } else { stream[0] };
        trials("extra", &outcome.to_string()).remove(0)
    });
    result
}

fn run(before: &str, first: &str, now: &str, accepted: Option<&str>) -> RunScore {
    let baseline = accept(None, &settling(cases(1, before)));
    score(Some(&baseline), settled(&baseline, settling(cases(2, first)), now, accepted))
}

/// The baseline after accepting these runs in turn.
fn history(runs: &[&str]) -> Baseline {
    let accept_next = |baseline: Option<Baseline>, (generation, outcomes): (u32, &&str)| {
        let result = settling(cases(generation, outcomes));
        let result = baseline.iter().fold(result, |result, baseline| settled(baseline, result, "+", None));
        Some(accept(baseline.as_ref(), &result))
    };
    (100..).zip(runs).fold(None, accept_next).unwrap()
}

fn standing(run: &RunScore) -> Standing {
    run.suites[0].scores[0].cases[0].standing
}

fn extra_samples(run: &RunScore) -> usize {
    run.suites[0].result.variants[0].cases.iter().map(|case| case.extra_samples().count()).sum()
}

fn why(run: &RunScore) -> String {
    json(run)["results"][0]["cases"][0]["why"].as_str().unwrap().into()
}

#[test]
fn each_finding_is_told_in_plain_words() {
    let runs = [
        run("+ + +", "- + +", "-", Some("+")),
        run("+ + +", "- + +", "+", Some("+")),
        run("+ + +", "- + +", "---+", Some("+-+")),
        run("+ + +", "- + +", "-", Some("-")),
        run("+ + +", "- + +", "-", None),
        run(&"+ ".repeat(50), &format!("- {}", "+ ".repeat(49)), "-", None),
        run("+ + +", "- + +", "m", Some("m")),
        run("++ + +", "-- + +", "-", Some("+")),
        run("+ + +", "---------+ + +", "-", Some("+")),
    ];
    assert_snapshot!(runs.map(|run| format!("{:?}: {}", run.verdict, why(&run))).join("\n"));
}

#[test]
fn a_report_of_what_settling_learnt() {
    let run = run("+ + + + + + - -", "- - - + + + + +", "- -+ - + + + + +", Some("+ + - + + + - -"));
    assert_snapshot!(plain(Format::Table, &run));
}

#[test]
fn a_doubt_with_no_samples_is_incomplete_and_says_how_to_settle_it() {
    let mut run = run("+ + + +", "- - + +", "m", Some("m"));
    run.baseline_ref = Some("origin/main".into());
    assert_eq!(run.verdict, Incomplete);
    assert_snapshot!(plain(Format::Table, &run));
    let xml = styled(Format::Junit, &run);
    assert!(xml.contains("<error") && !xml.contains("<failure"));
}

#[test]
fn nothing_is_bought_without_a_doubt() {
    assert_eq!(extra_samples(&run("+ - + -", "+ + + -", "-", Some("+"))), 0);
    let mut critical = settling(cases(2, "-"));
    critical.variants[0].cases[0].critical = true;
    for strict in [critical, settling(cases(1, "-"))] {
        let baseline = accept(None, &settling(cases(1, "+")));
        assert_eq!(
            (score::wanted(&strict, &baseline).len(), score(Some(&baseline), strict).verdict),
            (0, Fail)
        );
    }
}

#[test]
fn extra_samples_do_not_move_the_pass_rate() {
    let run = run("+ + + +", "- + + +", "+", Some("+"));
    assert_eq!((run.verdict, run.suites[0].scores[0].metrics.as_ref().unwrap().pass_rate), (Pass, 0.75));
}

#[test]
fn a_fall_of_many_cases_is_red_at_once_unless_the_model_drifted() {
    let (before, after) = ("+ ".repeat(40), "- ".repeat(12) + &"+ ".repeat(28));
    let fell = run(&before, &after, "-", Some("+"));
    assert_eq!(
        (fell.verdict, standing(&fell), extra_samples(&fell)),
        (Fail, Standing::Regressed(Regression::WithSuite), 4)
    );
    let drifted = run(&before, &after, after.trim(), Some(after.trim()));
    assert_eq!((drifted.verdict, standing(&drifted)), (Pass, Standing::Drifted));
    assert!(plain(Format::Table, &drifted).contains("the pass rate fell with the accepted prompt too"));
}

#[test]
fn a_new_check_that_both_agents_fail_is_not_drift() {
    let (baseline, mut result) = (accept(None, &settling(cases(1, "+"))), settling(cases(2, "-")));
    result.variants[0].cases[0].checks[0].digest.0 += 1;
    assert_eq!(score(Some(&baseline), settled(&baseline, result, "-", Some("-"))).verdict, Fail);
}

#[test]
fn confirm_caps_the_samples_and_a_case_that_fails_them_all_is_red() {
    let baseline = accept(None, &settling(cases(1, "+")));
    let confirmed = |now| {
        let result = SuiteResult { confirm: Some(3), ..suite(cases(2, "-")) };
        let run = score(Some(&baseline), settled(&baseline, result, now, Some("-")));
        (run.verdict, extra_samples(&run))
    };
    assert_eq!(["-+", "---+", "-m"].map(confirmed), [(Pass, 2), (Fail, 3), (Incomplete, 1)]);
}

#[test]
fn an_accepted_flaky_case_stays_guarded_and_an_accepted_break_does_not() {
    let first = accept(None, &settling(cases(1, "+")));
    let verdicts = |extra, can_rerun: Option<&str>| {
        let baseline = accept(Some(&first), &settled(&first, settling(cases(2, "-")), extra, can_rerun));
        score(Some(&baseline), settled(&baseline, settling(cases(3, "-")), "-", can_rerun)).verdict
    };
    for can_rerun in [None, Some("+")] {
        assert_eq!([verdicts("+", can_rerun), verdicts("-", can_rerun)], [Fail, Pass]);
    }
}

#[test]
fn a_record_of_failures_clears_a_case_only_in_a_noisy_suite() {
    let verdict = |others: [&str; 3]| {
        let runs: Vec<_> = ["-", "-", "+"]
            .iter()
            .zip(others)
            .map(|(own, rest)| format!("{own} {}", rest.repeat(20)))
            .collect();
        let baseline = history(&runs.iter().map(String::as_str).collect::<Vec<_>>());
        let result = settling(cases(2, &format!("- {}", "+ + ".repeat(20))));
        score(Some(&baseline), settled(&baseline, result, "- +", None)).verdict
    };
    assert_eq!([verdict(["+ + "; 3]), verdict(["+ - ", "- + ", "+ + "])], [Fail, Pass]);
}

fn leaking(mut trial: Trial) -> Trial {
    trial.checks = results(&["contains", "no_secrets"]);
    trial
}

#[test]
fn a_known_failure_does_not_hide_another() {
    let baseline = accept(None, &settling(cases(1, "-")));
    let run = |generation, confirm, repeats: bool| {
        let mut result = SuiteResult { confirm, ..suite(cases(generation, "-")) };
        let trial = &mut result.variants[0].cases[0].trials[0];
        *trial = leaking(trial.clone());
        settle(&mut result, &baseline, true, |_, is_accepted| {
            let trial = trials("extra", "-").remove(0);
            if repeats && !is_accepted { leaking(trial) } else { trial }
        });
        score(Some(&baseline), result)
    };
    let verdicts = [run(2, None, true), run(2, None, false), run(2, Some(0), false), run(1, None, false)];
    assert_eq!(verdicts.each_ref().map(|run| run.verdict), [Fail, Pass, Fail, Fail]);
    assert_snapshot!(verdicts.each_ref().map(why).join("\n"));
}

#[test]
fn renaming_or_editing_a_failing_check_keeps_it_known() {
    let baseline = accept(None, &settling(cases(1, "-")));
    let (mut renamed, mut edited) = (settling(cases(1, "-")), settling(cases(1, "-")));
    let case = &mut renamed.variants[0].cases[0];
    (case.checks[0].name, case.trials[0].checks[0].name) = ("polite".into(), "polite".into());
    edited.variants[0].cases[0].checks[0].digest.0 += 1;
    assert_eq!([renamed, edited].map(|result| score(Some(&baseline), result).verdict), [Pass, Pass]);
}

/// A suite of one case that took 1,000 tokens, then `now` in turn.
fn tokens(now: &[u64], can_rerun: bool) -> RunScore {
    let baseline = accept(None, &settling(cases(1, "+")));
    let mut now = now.iter().cycle();
    let mut draw = |_, is_accepted| {
        let tokens = if is_accepted { 1000 } else { *now.next().unwrap() };
        Trial { figures: figures("small", 3, Some(tokens), Some(RATES)), ..trials("new", "+").remove(0) }
    };
    let mut result = settling(cases(2, "+"));
    result.variants[0].cases[0].trials = vec![draw(0, false)];
    settle(&mut result, &baseline, can_rerun, draw);
    score(Some(&baseline), result)
}

#[test]
fn a_rise_is_red_when_it_repeats_even_in_one_case() {
    for can_rerun in [true, false] {
        let runs = [&[1100][..], &[1200], &[3000, 2500, 3600], &[1900, 700, 900, 800]]
            .map(|now| tokens(now, can_rerun));
        assert_eq!(runs.each_ref().map(|run| run.verdict), [Pass, Fail, Fail, Pass]);
        assert_eq!(extra_samples(&runs[0]), 0);
        assert!(plain(Format::Table, &runs[3]).contains("the rise in tokens is within noise"));
    }
    let unsettled = with_figures(settling(cases(2, "+")), &figures("small", 3, Some(1200), Some(RATES)));
    assert_eq!(gate(&settling(cases(1, "+")), unsettled).verdict, Incomplete);
}

#[test]
fn a_change_says_when_it_covers_fewer_cases_than_its_figure() {
    let report = plain(Format::Table, &gate(&suite(cases(1, "+ +")), suite(cases(1, "+ + - -"))));
    assert!(
        report.contains("(±0 on 2 of 4 cases)")
            && report.contains("Their pass rate was 100%, and is now 100%."),
        "{report}"
    );
}

#[test]
fn shards_that_each_settle_their_own_cases_raise_few_false_alarms() {
    use crate::gate::noisy::Kind;

    let (runs, mut alarms) = (100, 0);
    for seed in 0..runs {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let tasks = Kind::Flaky.tasks(rng, 48);
        let mut outcome = |at: usize| if tasks[at].draw(rng).passed { "+" } else { "-" };
        let [before, after] = [(); 2].map(|()| (0..48).map(&mut outcome).collect::<Vec<_>>().join(" "));
        let baseline = accept(None, &settling(cases(1, &before)));
        let shards = [1, 2, 3, 4].map(|index| {
            let shard = Some(Shard { index, count: 4, selected: 48, filtered: false });
            let mut part = SuiteResult { partial: true, shard, ..settling(cases(2, &after)) };
            part.variants[0].cases.retain(|case| case.position as u32 % 4 + 1 == index);
            settle(&mut part, &baseline, true, |at, _| trials("extra", outcome(at)).remove(0));
            score(Some(&baseline), part)
        });
        let merged =
            score::merge(&shards.each_ref().map(|run| ("shard", styled(Format::Json, run)))).unwrap();
        let worst = shards.iter().chain([&merged]).map(|run| run.verdict).max().unwrap();
        // A doubt about the whole suite is left open, for a run of all its cases to settle.
        assert!(shards.iter().all(|shard| shard.verdict != Incomplete));
        alarms += u64::from(worst == Fail);
    }
    assert!(alarms * 20 <= runs, "{alarms}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn raising_trials_does_not_clear_a_broken_case(now in "-{1,12}[+-]{8}", trials in 2..9usize, can_rerun: bool) {
        let with = |trials: usize| run("+", &now[..trials], &now[trials..], can_rerun.then_some("+")).verdict;
        prop_assert!(with(1) != Fail || with(trials) == Fail);
    }

    #[test]
    fn settling_ends_in_a_verdict_within_its_ceiling(
        cases in prop::collection::vec(["[+-]{1,2}", "[+-]{1,2}", "[+-]{1,9}", "[+-]{1,9}"], 1..12), can_rerun: bool,
    ) {
        let [before, first, now, accepted] = [0, 1, 2, 3].map(|at| cases.iter().map(|case| &*case[at]).collect::<Vec<_>>().join(" "));
        let run = run(&before, &first, &now, can_rerun.then_some(&accepted));
        prop_assert!(run.verdict != Incomplete && extra_samples(&run) <= score::ceiling(cases.len()));
    }
}
