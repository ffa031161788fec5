//! The real search against seeded, made-up agents.

use evalharness::experiment::{Change, Culprit, Edits, Finding, Sample, Search, Suspect};
use fastrand::Rng;

/// About what settling leaves of a broken case, on each side.
const SETTLED: usize = 5;

#[derive(Clone, Copy)]
struct World {
    edits: usize,
    /// How often a case passes without its culprit, and with it.
    rates: (f64, f64),
    /// The samples of each agent that are there before the search.
    given: usize,
    change: Change,
}

const QUIET: World = World { edits: 16, rates: (0.95, 0.05), given: 0, change: Change::Broke };
const NOISY: World = World { rates: (0.8, 0.2), ..QUIET };
const EXACT: World = World { rates: (1.0, 0.0), ..QUIET };

/// Shares of the cases, and trials a run.
#[derive(Debug, Default)]
struct Figures {
    right: f64,
    elsewhere: f64,
    /// Of the runs: some edit was named that breaks no case.
    innocent: f64,
    trials: f64,
    most_trials: usize,
}

fn runs(usual: u64) -> u64 {
    std::env::var("EVALHARNESS_RUNS").map_or(usual, |runs| runs.parse().unwrap())
}

/// `truth` gives each case's culprit from the edits in a random order. A case with none never recovers.
fn simulate(
    name: &str,
    world: World,
    runs: u64,
    truth: impl Fn(&[usize]) -> Vec<Option<Culprit>>,
) -> Figures {
    let mut figures = Figures::default();
    for seed in 0..runs {
        let mut rng = Rng::with_seed(seed);
        let edits: Vec<usize> = (0..world.edits).collect();
        let mut shuffled = edits.clone();
        rng.shuffle(&mut shuffled);
        let truth = truth(&shuffled);
        let mut draw = |case: usize, undone: Edits| {
            let is_sound = truth[case].as_ref().is_some_and(|culprit| culprit.is_undone_by(&undone));
            Sample { is_good: rng.f64() < if is_sound { world.rates.0 } else { world.rates.1 }, undone }
        };
        let suspect = |case| {
            let sides = (0..world.given).flat_map(|_| [Edits::new(), edits.iter().copied().collect()]);
            let samples: Vec<_> = sides.map(|undone| draw(case, undone)).collect();
            Suspect {
                edits: edits.clone(),
                given: samples.len(),
                samples,
                change: world.change,
                earlier: None,
            }
        };
        let (mut search, mut trials) = (Search::new((0..truth.len()).map(suspect)), 0);
        while let batch @ [_, ..] = &search.wanted()[..] {
            trials += batch.len();
            for (case, undo) in batch {
                search.suspect_mut(*case).samples.push(draw(*case, undo.clone()));
            }
        }

        let findings = search.findings();
        let stored = (0..truth.len()).map(|case| search.suspect(case).clone());
        assert!(seed > 3 || Search::new(stored).findings() == findings, "a replay must find the same");
        let guilty: Edits = truth.iter().flatten().flat_map(|culprit| culprit.edits.clone()).collect();
        let share = 1.0 / (runs as usize * truth.len()) as f64;
        let mut has_innocent = false;
        for (finding, truth) in findings.iter().zip(&truth) {
            if let Finding::Named(named) = finding {
                figures.right += if Some(named) == truth.as_ref() { share } else { 0.0 };
                has_innocent |= !named.edits.is_subset(&guilty);
            }
            figures.elsewhere += if *finding == Finding::Elsewhere { share } else { 0.0 };
        }
        figures.innocent += f64::from(u8::from(has_innocent)) / runs as f64;
        figures.trials += trials as f64 / runs as f64;
        figures.most_trials = figures.most_trials.max(trials);
    }
    println!("{name}, {} edits, {:?}, {} given: {figures:.3?}", world.edits, world.rates, world.given);
    figures
}

fn together(edits: &[usize]) -> Option<Culprit> {
    Some(Culprit { edits: edits.iter().copied().collect(), is_each: false })
}

fn each(edits: &[usize]) -> Option<Culprit> {
    Some(Culprit { is_each: true, ..together(edits)? })
}

/// With no samples to start from, and with settling's.
fn both(world: World) -> [World; 2] {
    [world, World { given: SETTLED, ..world }]
}

#[test]
fn one_guilty_edit_among_sixteen_is_found_in_a_dozen_trials() {
    for world in both(QUIET) {
        let found = simulate("one", world, runs(200), |edits| vec![together(&edits[..1])]);
        assert!(found.right >= 0.97 && found.innocent <= 0.01 && found.trials <= 12.0);
    }
}

#[test]
fn it_is_found_through_heavy_noise() {
    for world in both(NOISY) {
        let found = simulate("one", world, runs(200), |edits| vec![together(&edits[..1])]);
        assert!(found.right >= 0.9 && found.innocent <= 0.01 && found.trials <= 25.0);
    }
}

#[test]
fn twenty_cases_with_one_cause_cost_at_most_seventy_trials() {
    for world in both(EXACT).into_iter().chain(both(QUIET)) {
        let world = World { edits: 12, ..world };
        let found = simulate("twenty", world, runs(5), |edits| vec![together(&edits[..1]); 20]);
        assert!(found.right >= 0.97 && found.innocent <= 0.01 && found.trials <= 70.0);
    }
}

#[test]
fn edits_that_interact_are_all_named() {
    for (name, culprit) in [("together", together as fn(&[usize]) -> _), ("each", each)] {
        for size in [2, 3] {
            let (name, truth) = (format!("{size} {name}"), |edits: &[usize]| vec![culprit(&edits[..size])]);
            assert!(simulate(&name, EXACT, runs(4), truth).right > 0.999);
            let found = simulate(&name, World { given: SETTLED, ..QUIET }, runs(15), truth);
            assert!(found.right >= 0.85 && found.innocent <= 0.01);
        }
    }
}

#[test]
fn each_case_gets_its_own_cause() {
    let truth = |edits: &[usize]| {
        let kinds = [together(&edits[..1]), together(&edits[1..2]), together(&edits[2..4]), None];
        kinds.into_iter().cycle().take(12).collect()
    };
    assert!(simulate("several", EXACT, runs(2), truth).right > 0.749);
    let found = simulate("several", World { given: SETTLED, ..QUIET }, runs(5), truth);
    assert!(found.right >= 0.7 && found.elsewhere >= 0.2 && found.innocent <= 0.01);
}

#[test]
fn no_edit_is_named_for_a_cause_that_lies_elsewhere() {
    for world in both(QUIET) {
        let found = simulate("elsewhere", world, runs(40), |_| vec![None]);
        assert!(found.elsewhere >= 0.99 && found.innocent == 0.0);
    }
    let coin = World { rates: (0.5, 0.5), ..QUIET };
    let doubtful = World { change: Change::MayHaveBroken, ..coin };
    assert!(simulate("a flaky case", doubtful, runs(30), |_| vec![None]).innocent <= 0.02);
    assert!(
        simulate("a flaky case that is taken for broken", coin, runs(15), |_| vec![None]).innocent <= 0.15
    );
    let too_many = simulate("6 each", EXACT, runs(2), |edits| vec![each(&edits[..6])]);
    assert!(too_many.innocent == 0.0 && too_many.elsewhere == 0.0);
}

#[test]
fn a_rewritten_prompt_costs_only_a_few_trials_more() {
    let found = simulate("one", World { edits: 200, ..EXACT }, runs(3), |edits| vec![together(&edits[..1])]);
    assert!(found.right > 0.999 && found.trials <= 20.0);
}
