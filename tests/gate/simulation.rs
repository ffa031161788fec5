//! How often the gate fails simulated suites, with and without a real change.

use evalharness::score::{Baseline, RunScore, Spending, SuiteResult, Verdict};
use fastrand::Rng;

use crate::gate::scripted::*;

#[derive(Clone, Copy, Debug)]
enum Chances {
    /// From Beta(0.64, 0.88).
    Spread,
    /// 85% of cases at 0.98, and the rest as `Spread`.
    MostlySolid,
    /// All at 0.98.
    Solid,
}

#[derive(Clone, Copy)]
enum Change {
    Nothing,
    /// The three cases most likely to pass now never do.
    ThreeBroken,
    /// Every chance shrinks by one factor, which takes ten points off their mean.
    TenPoints,
}

#[derive(Clone, Copy)]
struct Setting {
    chances: Chances,
    cases: usize,
    trials: usize,
    confirm: u32,
}

/// Jöhnk's method.
fn beta(rng: &mut Rng) -> f64 {
    loop {
        let (x, y) = (rng.f64().powf(1.0 / 0.64), rng.f64().powf(1.0 / 0.88));
        if x + y <= 1.0 {
            return x / (x + y);
        }
    }
}

fn outcomes(rng: &mut Rng, chance: f64, trials: usize) -> String {
    (0..trials).map(|_| if rng.f64() < chance { '+' } else { '-' }).collect()
}

impl Setting {
    fn sample(self, rng: &mut Rng, chances: &[f64], generation: u32) -> SuiteResult {
        let outcomes: Vec<_> = chances.iter().map(|&chance| outcomes(rng, chance, self.trials)).collect();
        let mut result =
            SuiteResult { confirm: self.confirm, ..suite(cases(generation, &outcomes.join(" "))) };
        for trial in result.variants[0].cases.iter_mut().flat_map(|case| &mut case.trials) {
            let rounds = rng.u64(2..=4);
            trial.figures = figures("small", rounds, Some(rounds * rng.u64(300..500)), Some(RATES));
        }
        result
    }

    /// Whether the gate failed, and how many trials the run took.
    fn once(self, rng: &mut Rng, change: Change) -> (bool, usize) {
        let solid = match self.chances {
            Chances::Spread => 0,
            Chances::MostlySolid => self.cases * 85 / 100,
            Chances::Solid => self.cases,
        };
        let mut chances: Vec<f64> =
            (0..self.cases).map(|at| if at < solid { 0.98 } else { beta(rng) }).collect();
        chances.sort_by(|one, other| other.total_cmp(one));
        let baseline = Baseline::accept(None, &self.sample(rng, &chances, 1)).unwrap();
        let kept = 1.0 - 0.1 * self.cases as f64 / chances.iter().sum::<f64>();
        match change {
            Change::Nothing => {}
            Change::ThreeBroken => chances[..3].fill(0.0),
            Change::TenPoints => chances.iter_mut().for_each(|chance| *chance *= kept),
        }
        let mut result = self.sample(rng, &chances, 2);
        let mut taken = self.cases * self.trials;
        for (case, &chance) in result.variants[0].cases.iter_mut().zip(&chances) {
            while case.confirmations.len() < self.confirm as usize
                && baseline.wants_confirmation(true, "", case)
            {
                case.confirmations.extend(trials("again", &outcomes(rng, chance, 1)));
                taken += 1;
            }
        }
        let run = RunScore::new(vec![(result, Some(baseline))], Spending::default(), true);
        (run.verdict == Verdict::Fail, taken)
    }

    /// The share of `runs` that failed, and the mean number of trials for a case.
    fn simulate(self, change: Change, runs: usize) -> (f64, f64) {
        let mut rng = Rng::with_seed(1);
        let (failed, taken) = (0..runs)
            .map(|_| self.once(&mut rng, change))
            .fold((0, 0), |sum, (failed, taken)| (sum.0 + usize::from(failed), sum.1 + taken));
        (failed as f64 / runs as f64, taken as f64 / (runs * self.cases) as f64)
    }
}

const USUAL: Setting = Setting { chances: Chances::Spread, cases: 50, trials: 5, confirm: 0 };

#[test]
fn noise_seldom_fails_and_real_changes_mostly_do() {
    // The bounds leave room for the error of so few runs.
    assert!(USUAL.simulate(Change::Nothing, 100).0 <= 0.1);
    assert!(USUAL.simulate(Change::ThreeBroken, 50).0 >= 0.88);
    assert!(USUAL.simulate(Change::TenPoints, 50).0 >= 0.68);
}

#[test]
fn the_stated_detectable_fall_is_what_simulation_finds() {
    let mut rng = Rng::with_seed(1);
    let chances: Vec<f64> = (0..USUAL.cases).map(|_| beta(&mut rng)).collect();
    let result = USUAL.sample(&mut rng, &chances, 1);
    let run = gate(&result.clone(), result);
    let stated = run.suites[0].scores[0].baseline.as_ref().unwrap().detectable_fall.unwrap();
    assert!((0.08..0.11).contains(&stated), "{stated}");
}

#[test]
#[ignore = "takes minutes; prints the table in docs/gate.md"]
fn the_gate_meets_its_targets() {
    let mut settings = Vec::new();
    for chances in [Chances::Spread, Chances::MostlySolid] {
        let sizes = [(50, 2), (50, 3), (50, 5), (50, 10), (200, 5)];
        settings.extend(sizes.map(|(cases, trials)| Setting { chances, cases, trials, confirm: 0 }));
    }
    settings.push(Setting { chances: Chances::Solid, cases: 300, trials: 1, confirm: 3 });
    let mut met = true;
    for setting @ Setting { chances, cases, trials, confirm } in settings {
        let [(alarms, taken), (broken, _), (fall, _)] =
            [Change::Nothing, Change::ThreeBroken, Change::TenPoints]
                .map(|change| setting.simulate(change, 2000));
        let shares = [alarms, broken, fall].map(|share| format!("{:.1}%", share * 100.0)).join(" | ");
        println!("| {chances:?} | {cases} | {taken:.2} | {shares} |");
        met &= alarms <= 0.06;
        met &= (cases, trials) != (50, 5) || (broken >= 0.95 && fall >= 0.8);
        met &= confirm == 0 || (broken >= 0.95 && taken <= 1.1);
    }
    assert!(met);
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn corpus_outcomes_give_the_published_pass_hat_k_of_tau_bench() {
    let corpus = std::path::PathBuf::from(std::env::var_os("EVALHARNESS_CORPUS").unwrap());
    let mut file =
        csv::Reader::from_path(corpus.join("published/tau-bench-gpt-4o-airline.outcomes.csv")).unwrap();
    let mut tasks = vec![String::new(); 50];
    for row in file.records().map(Result::unwrap) {
        let passed = (row[2].parse::<f64>().unwrap() - 1.0).abs() < 1e-6;
        tasks[row[0].parse::<usize>().unwrap()].push(if passed { '+' } else { '-' });
    }
    let run = score(None, suite(cases(1, &tasks.join(" "))));
    let metrics = run.suites[0].scores[0].metrics.as_ref().unwrap();
    let shown: Vec<_> = metrics.pass_hat_k.iter().map(|chance| format!("{chance:.3}")).collect();
    assert_eq!(shown, ["0.420", "0.273", "0.220", "0.200"]);
}
