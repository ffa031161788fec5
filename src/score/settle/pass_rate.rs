//! Whether the pass rate fell across the suite.
//!
//! The first look is at the trials. While the fall is too large to dismiss and too small to be sure of,
//! each further look adds a sample of every case that could show it.

use super::supply::{Stock, Supply};
use super::{Evidence, passes};
use crate::score::stats::{Passes, Shortfall, Stratum, p_of_fall};

/// For each look: the p-value at which the fall is real, and the z-score below which it is dismissed.
/// The simulation in the tests shows how many false alarms they raise together.
const LOOKS: [(f64, f64); 4] = [(0.006, 0.92), (0.017, 1.25), (0.02, 1.6), (0.02, f64::INFINITY)];
const SHARE_ON_RECORDS: f64 = 0.4;
/// A fall of one case is for the rule on single cases.
const LEAST_SHORTFALL: f64 = 0.75;
/// A noisy suite can dismiss a fall below this share of its cases, unless the z-score reaches `NOTABLE`.
const SMALL_FALL: f64 = 0.055;
const NOTABLE: f64 = 1.6;
/// How many fallen cases the accepted agent must fail as well before the fall is put down to drift.
const DRIFT_PROBES: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FallFinding {
    #[default]
    Steady,
    /// More samples showed noise.
    Noise,
    /// The accepted agent has fallen as far.
    Drifted,
    InDoubt,
    Fell {
        p: f64,
    },
}

pub(super) fn settle(supply: &mut Supply<'_>) -> FallFinding {
    let cases = supply.cases;
    let mut depths = vec![0; cases.len()];
    let mut has_drifted = false;
    for (look, (real, dismissed)) in LOOKS.into_iter().enumerate() {
        if look > 0 && !deepen(&mut depths, look, supply) {
            return FallFinding::InDoubt;
        }
        let mut strata = Vec::with_capacity(cases.len());
        cases
            .iter()
            .zip(&depths)
            .for_each(|(case, depth)| add_strata(case, *depth, has_drifted, &mut strata));
        let shortfall = Shortfall::of(&strata);
        // The exact test takes longer, and no smaller z-score passes it.
        let p = if shortfall.z > 1.5 { p_of_fall(&strata) } else { 1.0 };
        // Cases that are judged on their records raise more false alarms, which leaves fewer for this rule.
        let is_on_records = look > 0 && cases.iter().all(|case| case.can_rerun != Some(true));
        if p <= real * supply.terms.share * if is_on_records { SHARE_ON_RECORDS } else { 1.0 } {
            if has_drifted || !is_drift(supply) {
                return FallFinding::Fell { p };
            }
            has_drifted = true;
            if look == 0 {
                continue;
            }
            break;
        }
        let is_small = look == 0 && shortfall.z < NOTABLE && is_small_amid_noise(cases);
        if is_small || shortfall.z < dismissed || shortfall.passes < LEAST_SHORTFALL {
            if look == 0 {
                return FallFinding::Steady;
            }
            break;
        }
    }
    if has_drifted { FallFinding::Drifted } else { FallFinding::Noise }
}

/// Where no case rose, nothing shows noise, and even a small fall is worth a look.
fn is_small_amid_noise(cases: &[Evidence]) -> bool {
    let falls =
        cases.iter().map(|case| (case.unshared.before + case.earlier).rate() - case.unshared.after.rate());
    falls.clone().any(|fall| fall < 0.0) && falls.sum::<f64>() < SMALL_FALL * cases.len() as f64
}

/// Takes each case that could show a fall to `depth` extra samples. `false` while some are wanted.
fn deepen(depths: &mut [usize], depth: usize, supply: &mut Supply<'_>) -> bool {
    let mut is_bought = true;
    for (at, case) in supply.cases.iter().enumerate() {
        // New pairs are a test of their own, so cases that did not pass before can be left out. Samples that
        // join the trials cannot be chosen by those trials without bias.
        if (case.unshared.before + case.earlier).passes == 0 && supply.can_rerun(at) != Some(false) {
            is_bought &= !supply.needs[at].proof;
            continue;
        }
        match supply.extra(at, depth) {
            Stock::Bought => depths[at] = depth,
            Stock::Wanted => is_bought = false,
            Stock::Unavailable => {}
        }
    }
    is_bought
}

/// Once the model has drifted, the baseline's outcomes no longer stand for an accepted agent that can be run.
fn add_strata(case: &Evidence, depth: usize, has_drifted: bool, strata: &mut Vec<Stratum>) {
    let first = Stratum { before: case.unshared.before + case.earlier, ..case.unshared };
    let more: Passes = passes(&case.present[case.trials..][..depth]);
    if case.can_rerun != Some(true) {
        return strata.push(Stratum { after: first.after + more, ..first });
    }
    strata.extend((!has_drifted).then_some(first));
    strata.extend((depth > 0).then(|| Stratum { before: passes(&case.reruns[..depth]), after: more }));
}

/// Whether the accepted agent now fails the first few fallen cases too. Until that is shown, the fall stands.
fn is_drift(supply: &mut Supply<'_>) -> bool {
    let cases = supply.cases.iter().enumerate();
    let fallen = cases.filter(|(_, case)| case.unshared.after.rate() < case.unshared.before.rate());
    let mut failures = 0;
    for (at, case) in fallen.take(DRIFT_PROBES) {
        let is_run = supply.can_rerun(at) == Some(true) && supply.reruns(at, 1) == Stock::Bought;
        failures += usize::from(is_run && !case.reruns[0].passed);
    }
    failures == DRIFT_PROBES
}
