//! The expected values come from SciPy 1.17, by the call named beside each.

use super::*;

fn passes(passes: usize, trials: usize) -> Passes {
    Passes { passes, trials }
}

fn stratum(before: (usize, usize), after: (usize, usize)) -> Stratum {
    Stratum { before: passes(before.0, before.1), after: passes(after.0, after.1) }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let is_close =
        actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(is_close, "{actual:?} is not {expected:?}");
}

fn eight_cases() -> [Passes; 8] {
    [5, 5, 4, 0, 1, 3, 5, 2].map(|count| passes(count, 5))
}

#[test]
fn one_trial_a_case_gives_the_wilson_interval() {
    // binomtest(k, 10).proportion_ci(method="wilson")
    let of = |count| interval(&(0..10).map(|at| passes(usize::from(at < count), 1)).collect::<Vec<_>>());
    assert_close(&of(7), &[0.396_778_147_461, 0.892_208_732_594]);
    assert_close(&of(10), &[0.722_467_200_137, 1.0]);
}

#[test]
fn the_trials_of_a_case_are_one_cluster() {
    // The roots of Wilson's quadratic at n = p(1 - p) / sem(rates)^2, which is 12.2 and not 40.
    assert_close(&interval(&eight_cases()), &[0.356_361_071_404, 0.833_805_958_905]);
}

#[test]
fn pass_hat_k_and_pass_at_k_are_unbiased() {
    // The means of hypergeom.pmf(k, 5, passes, k) and hypergeom.sf(0, 5, passes, k)
    assert_close(&pass_hat_k(&eight_cases()), &[0.625, 0.5, 0.4375, 0.4, 0.375]);
    assert_close(&pass_at_k(&eight_cases()), &[0.625, 0.75, 0.8125, 0.85, 0.875]);
}

#[test]
fn every_case_weighs_the_same() {
    assert_close(&pass_hat_k(&[passes(0, 1), passes(9, 9)]), &[0.5]);
}

#[test]
fn percentiles_interpolate() {
    // numpy.percentile
    let of = |fraction| percentile(&[120, 340, 560, 900, 4000, 4100], fraction).unwrap();
    assert_close(&[of(0.5), of(0.95)], &[730.0, 4075.0]);
    assert_eq!(percentile(&[], 0.5), None);
}

#[test]
fn the_stratified_test_is_exact() {
    // fisher_exact([[9, 1], [2, 6]], alternative="greater")
    assert_close(&[p_of_fall(&[stratum((9, 10), (2, 8))])], &[0.009_049_773_756]);
    // McNemar's test: binomtest(2, 12, alternative="less")
    let pairs = [vec![stratum((1, 1), (0, 1)); 10], vec![stratum((0, 1), (1, 1)); 2]].concat();
    assert_close(&[p_of_fall(&pairs)], &[0.019_287_109_375]);
    // The convolution of each stratum's hypergeom.pmf
    let mixed = [((5, 5), (3, 5)), ((4, 5), (4, 5)), ((2, 3), (1, 4)), ((0, 5), (1, 5)), ((5, 5), (2, 5))];
    assert_close(&[p_of_fall(&mixed.map(|(before, after)| stratum(before, after)))], &[0.065_476_190_476]);
}

#[test]
fn a_large_suite_is_close_to_exact() {
    let strata = [vec![stratum((4, 5), (3, 5)); 530], vec![stratum((3, 5), (4, 5)); 470]].concat();
    assert!((p_of_fall(&strata) - 0.110_953).abs() < 1e-4);
}

/// Sums the chance of every way in which the passes of four cases can lie.
#[test]
fn false_alarms_stay_within_their_limit_for_any_margins() {
    let ways = |of: usize, chosen: usize| statrs::function::factorial::binomial(of as u64, chosen as u64);
    for (trials, totals) in [(2, [2, 2, 2, 2]), (3, [3, 3, 2, 4]), (5, [5, 5, 4, 9]), (6, [6, 6, 5, 7])] {
        let mut alarms = 0.0;
        for code in 0..(trials + 1usize).pow(4) {
            let split = |at: usize| {
                let after = code / (trials + 1).pow(at as u32) % (trials + 1);
                let before = usize::checked_sub(totals[at], after).filter(|&before| before <= trials)?;
                let chance = ways(trials, after) * ways(trials, before) / ways(2 * trials, totals[at]);
                Some((stratum((before, trials), (after, trials)), chance))
            };
            let Some((strata, chances)) = (0..4).map(split).collect::<Option<(Vec<_>, Vec<_>)>>() else {
                continue;
            };
            if Fall::of(&strata) != Fall::default() {
                alarms += chances.iter().product::<f64>();
            }
        }
        assert!(alarms > 0.0 && alarms <= 0.05, "{alarms} at {trials} trials");
    }
}

#[test]
fn a_rise_in_one_case_is_welchs_test() {
    // ttest_ind(after, before, equal_var=False, alternative="greater")
    let mean = |values: &[u64]| Mean::of(values.iter().map(|&value| Some(value as f64))).unwrap();
    let mut rise = Rise::default();
    rise.add(mean(&[100, 110, 90]), mean(&[130, 170, 150, 190]));
    assert_close(&[rise.p().unwrap()], &[0.006_358_797_233]);
}

#[test]
fn shuffling_comes_near_the_exact_count() {
    // Eight cases that all fall can lie in 2^8 ways, and four samples above five in C(9, 4).
    let (pair, apart) =
        (Sides([vec![5.0], vec![4.0]]), Sides([vec![0.9, 0.8, 0.9, 0.7], vec![0.5, 0.1, 0.6, 0.2, 0.2]]));
    for (cases, ways) in [(vec![pair; 8], 256.0), (vec![apart], 126.0)] {
        assert!((Shuffle::of(&cases).p() * ways - 1.0).abs() < 0.35);
    }
    assert_close(&[Shuffle::of(&vec![Sides([vec![5.0], vec![4.0]]); 9]).z()], &[3.0]);
}
