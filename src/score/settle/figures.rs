//! Whether rounds, tokens or cost rose.
//!
//! A total past its tolerance is often the work of a few long trials. So the cases that rose most are
//! sampled again, until the total is back within the tolerance or the rise is beyond noise.

use super::supply::{Stock, Supply};
use super::{Evidence, Sample, Terms};
use crate::score::stats::{Change, Changes, Typical};

/// For each look at each figure. It is small because there are many, and the pass rate needs the rest.
const FALSE_ALARMS: f64 = 0.002;
/// The p-values at which a rise in most cases is real, and at which it is worth more samples.
const WIDESPREAD: f64 = 0.005;
const SUSPECT: f64 = 0.02;
/// With this many cases, how they differ from each other shows the noise, and a total within so many
/// standard deviations needs no more samples.
const MANY_CASES: usize = 12;
const UNREMARKABLE: f64 = 1.6;
/// In such a suite, a rise is dismissed when less than this share of it comes again.
const REPEATED: f64 = 0.4;
/// The most cases that one look samples.
const BATCH: usize = 4;
/// A rise is dismissed once noise explains it this well.
const DISMISSED: f64 = 0.2;
const LOOKS: usize = 10;
/// The degrees of freedom that noise is measured with. With fewer, rounds often repeat by chance.
const REPEATS: f64 = 5.5;

/// The totals are of the cases' means, before and after, where extra samples were read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RiseFinding {
    /// Within the tolerance, or no more than noise explains.
    Noise {
        totals: Option<[f64; 2]>,
    },
    InDoubt,
    Rose {
        totals: Option<[f64; 2]>,
    },
}

/// The margin keeps rounding from failing a rise of exactly the tolerance.
pub fn allowed_ratio(tolerance: f64) -> f64 {
    1.0 + tolerance + 1e-9
}

pub(super) fn settle(figure: usize, supply: &mut Supply<'_>) -> RiseFinding {
    let (cases, terms) = (supply.cases, supply.terms);
    let allowed = allowed_ratio(terms.tolerances[figure]);
    let mut depths = vec![0; cases.len()];
    let mut changes: Vec<_> = cases.iter().map(|case| change(case, figure, 0)).collect();
    let Some(typical) = Typical::of(changes.iter().flatten()) else {
        return RiseFinding::Noise { totals: None };
    };
    let is_widespread = typical.p <= WIDESPREAD * terms.share;
    let limit = FALSE_ALARMS * terms.share;
    let is_large = cases.len() >= MANY_CASES;
    for look in 0.. {
        let all = Changes::of(changes.iter().flatten());
        let totals = [all.before, all.after].map(|sum| sum + terms.unchanged[figure]);
        let settled = (look > 0).then_some(totals);
        let (cleared, rose) = (RiseFinding::Noise { totals: settled }, RiseFinding::Rose { totals: settled });
        let excess = totals[1] - totals[0] * allowed;
        let p = all.p_against_repeats().unwrap_or(f64::NAN);
        let is_measured = all.repeats() >= REPEATS;
        let again = Again::of(cases, figure, &depths, terms);
        if excess > 0.0 && (is_widespread || again.is_beyond_noise || (is_measured && p <= limit)) {
            return rose;
        }
        let is_settled = if excess <= 0.0 {
            // A few long trials in the baseline can hide a rise in most cases.
            let expected = totals[0] + all.before * (typical.ratio - 1.0);
            !is_widespread || expected <= totals[0] * allowed
        } else if look == 0 {
            is_large && typical.p > SUSPECT && all.z(typical.noise) < UNREMARKABLE
        } else {
            (is_measured && p >= DISMISSED) || (is_large && again.share < REPEATED)
        };
        if is_settled || look == LOOKS {
            return cleared;
        }
        match deepen(&mut depths, &changes, excess, supply) {
            None => return RiseFinding::InDoubt,
            Some(deepened) if deepened.is_empty() => {
                // No more can be had, so few repeats have to do.
                return if excess > 0.0 && p <= limit { rose } else { cleared };
            }
            Some(deepened) => {
                deepened.into_iter().for_each(|at| changes[at] = change(&cases[at], figure, depths[at]))
            }
        }
    }
    unreachable!("the last look returns")
}

/// What the new samples show by themselves. They can prove a rise in a few cases that the noise of all
/// the others would hide in the total.
struct Again {
    /// How much of those cases' first rise came again.
    share: f64,
    is_beyond_noise: bool,
}

impl Again {
    fn of(cases: &[Evidence], figure: usize, depths: &[usize], terms: &Terms) -> Self {
        let is_real = |changes: Changes, limit: f64| {
            changes.repeats() >= REPEATS && changes.p_against_repeats().is_some_and(|p| p <= limit)
        };
        let (mut first, mut pairs, mut lone) = (Vec::new(), Vec::new(), Vec::new());
        for (case, &depth) in cases.iter().zip(depths).filter(|(_, depth)| **depth > 0) {
            let (before, kind) = match case.can_rerun {
                Some(true) => (&case.reruns[..depth], &mut pairs),
                _ => (&case.accepted[..], &mut lone),
            };
            let [before, after] =
                [before, &case.present[case.trials..][..depth]].map(|side| values(side, figure));
            if !before.is_empty() && !after.is_empty() {
                kind.push(Change::of(&before, &after));
                first.extend(change(case, figure, 0));
            }
        }
        let [first, again] = [Changes::of(&first), Changes::of(pairs.iter().chain(&lone))];
        Self {
            share: (again.after - again.before) / (first.after - first.before),
            // A case may have been chosen for a short accepted trial, so against that trial it has to
            // stand out among all the cases.
            is_beyond_noise: is_real(Changes::of(&pairs), FALSE_ALARMS * terms.share)
                || lone
                    .iter()
                    .any(|case| is_real(Changes::of([case]), 2.0 * FALSE_ALARMS / terms.cases as f64)),
        }
    }
}

fn values(samples: &[Sample], figure: usize) -> Vec<f64> {
    samples.iter().filter_map(|sample| sample.figures[figure]).collect()
}

/// `None` when a trial lacks the figure.
fn change(case: &Evidence, figure: usize, depth: usize) -> Option<Change> {
    let side = |trials: &[Sample], more: &[Sample]| {
        let mut all: Vec<f64> = trials.iter().map(|sample| sample.figures[figure]).collect::<Option<_>>()?;
        all.extend(values(&more[..depth.min(more.len())], figure));
        Some(all)
    };
    let (trials, more) = case.present.split_at(case.trials);
    Some(Change::of(&side(&case.accepted, &case.reruns)?, &side(trials, more)?))
}

/// Adds a sample to the fewest cases that could undo `excess`, of either sign, if their change were noise.
/// `None` while some are wanted.
fn deepen(
    depths: &mut [usize],
    changes: &[Option<Change>],
    excess: f64,
    supply: &mut Supply<'_>,
) -> Option<Vec<usize>> {
    let sign = if excess > 0.0 { 1.0 } else { -1.0 };
    let undone =
        |(at, change): (usize, &Option<Change>)| Some((at, change.as_ref()?.undone_by_one_more() * sign));
    let mut risen: Vec<_> =
        changes.iter().enumerate().filter_map(undone).filter(|(_, part)| *part > 0.0).collect();
    risen.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    let (mut left, mut deepened, mut is_bought) = (excess.abs(), Vec::new(), true);
    for (at, part) in risen {
        match supply.extra(at, depths[at] + 1) {
            Stock::Unavailable => continue,
            stock => is_bought &= stock == Stock::Bought,
        }
        depths[at] += 1;
        deepened.push(at);
        left -= part;
        if left < 0.0 || deepened.len() == BATCH {
            break;
        }
    }
    is_bought.then_some(deepened)
}
