//! The plot of cost against pass rate: its cost axis, and where each variant goes.

use serde::Serialize;

use crate::chat::Usd;
use crate::report::phrases::percent;
use crate::score::SuiteScore;

/// Costs that differ by more than this factor get a logarithmic axis.
const WIDE_SPREAD: f64 = 20.0;

#[derive(Serialize)]
pub struct Plot {
    axis: &'static str,
    ticks: Vec<Tick>,
    /// The variants that have a score and a known cost, best first.
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Tick {
    /// From 0 at the axis's left end to 1 at its right.
    x: f64,
    label: String,
}

#[derive(Serialize)]
struct Point {
    x: f64,
    /// From 0.
    rank: usize,
    title: String,
    pass_rate: f64,
    interval: [f64; 2],
    frontier: bool,
}

impl Plot {
    pub fn of(suite: &SuiteScore) -> Self {
        let priced = suite.comparison.order.iter().enumerate().filter_map(|(rank, &at)| {
            let metrics = suite.scores[at].metrics.as_ref()?;
            Some((rank, at, metrics, metrics.cost_per_task?))
        });
        let axis = CostAxis::spanning(&priced.clone().map(|(.., cost)| cost.dollars()).collect::<Vec<_>>());
        let points = priced.map(|(rank, at, metrics, cost)| Point {
            x: axis.place(cost.dollars()),
            rank,
            title: format!(
                "{}: {} at {cost} a task",
                suite.result.variants[at].name,
                percent(metrics.pass_rate)
            ),
            pass_rate: metrics.pass_rate,
            interval: metrics.interval,
            frontier: suite.comparison.ranks[at].is_some_and(|rank| rank.frontier == Some(true)),
        });
        let tick = |&cost: &f64| Tick { x: axis.place(cost), label: Usd::from(cost).to_string() };
        Self {
            axis: if axis.is_logarithmic { "Cost per task (log scale)" } else { "Cost per task" },
            ticks: axis.ticks.iter().map(tick).collect(),
            points: points.collect(),
        }
    }
}

struct CostAxis {
    /// Round amounts of dollars, at least two.
    ticks: Vec<f64>,
    is_logarithmic: bool,
}

impl CostAxis {
    fn spanning(costs: &[f64]) -> Self {
        let least = costs.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let most = costs.iter().copied().reduce(f64::max).filter(|most| *most > 0.0).unwrap_or(0.01);
        if least > 0.0 && most / least > WIDE_SPREAD {
            let powers = least.log10().floor() as i32..=most.log10().ceil() as i32;
            return Self { ticks: powers.map(|power| 10f64.powi(power)).collect(), is_logarithmic: true };
        }
        let power = 10f64.powf((most / 4.0).log10().floor());
        let step =
            power * [1.0, 2.0, 5.0].into_iter().find(|times| times * power * 4.0 > most).unwrap_or(10.0);
        let ticks = (0..=(most / step) as u32 + 1).map(|at| f64::from(at) * step);
        Self { ticks: ticks.collect(), is_logarithmic: false }
    }

    fn place(&self, cost: f64) -> f64 {
        let scale = |cost: f64| if self.is_logarithmic { cost.log10() } else { cost };
        let (first, last) = (scale(self.ticks[0]), scale(self.ticks[self.ticks.len() - 1]));
        (scale(cost) - first) / (last - first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_has_round_ticks_and_holds_every_cost() {
        for (costs, labels) in [
            (&[0.02, 0.11][..], "$0.00 $0.050 $0.10 $0.15"),
            (&[0.0004, 0.03], "$0.00010 $0.0010 $0.010 $0.10"),
            (&[0.0], "$0.00 $0.0050 $0.010 $0.015"),
        ] {
            let axis = CostAxis::spanning(costs);
            let shown: Vec<_> = axis.ticks.iter().map(|tick| Usd::from(*tick).to_string()).collect();
            assert_eq!(shown.join(" "), labels);
            assert!(costs.iter().all(|cost| (0.0..=1.0).contains(&axis.place(*cost))));
        }
    }
}
