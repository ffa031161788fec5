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
    /// Cases that no edit breaks. Those that fall or rise by chance join the search, as they do in a real run.
    others: usize,
}

const QUIET: World = World { edits: 16, rates: (0.95, 0.05), given: 0, change: Change::Broke, others: 0 };
const NOISY: World = World { rates: (0.8, 0.2), ..QUIET };
const EXACT: World = World { rates: (1.0, 0.0), ..QUIET };

/// Shares of the cases, and trials a run.
#[derive(Debug, Default)]
struct Figures {
    right: f64,
    elsewhere: f64,
    /// Of the runs: some edit was named that breaks no case.
    innocent: f64,
    /// Cases a run that no edit breaks, listed under a cause.
    misplaced: f64,
    trials: f64,
    most_trials: usize,
    /// The trials a run, less those of the cases that changed by chance.
    own_trials: f64,
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

fn runs(usual: u64) -> u64 {
    setting("EVALHARNESS_RUNS", usual)
}

/// `truth` gives each case's culprit from the edits in a random order. A case with none never recovers.
fn simulate(
    name: &str,
    world: World,
    runs: u64,
    truth: impl Fn(&[usize]) -> Vec<Option<Culprit>>,
) -> Figures {
    let mut figures = Figures::default();
    for run in 0..runs {
        let mut rng = Rng::with_seed(setting("EVALHARNESS_SEED", 0) + run);
        let edits: Vec<usize> = (0..world.edits).collect();
        let mut shuffled = edits.clone();
        rng.shuffle(&mut shuffled);
        let truth = truth(&shuffled);
        let turns = world.rates.0 * (1.0 - world.rates.0);
        let [unlucky, lucky] = [(); 2].map(|()| (0..world.others).filter(|_| rng.f64() < turns).count());
        // Past the truth come the cases that fell by chance, and then those that rose.
        let fell = truth.len() + unlucky;
        let mut cases: Vec<usize> = (0..fell + lucky).collect();
        rng.shuffle(&mut cases);
        let mut draw = |case: usize, undone: Edits| {
            let is_repaired =
                |truth: &Option<Culprit>| truth.as_ref().is_some_and(|one| one.is_undone_by(&undone));
            let is_sound = truth.get(cases[case]).is_none_or(is_repaired);
            let passes = rng.f64() < if is_sound { world.rates.0 } else { world.rates.1 };
            Sample { is_good: passes == (cases[case] < fell), undone }
        };
        let suspect = |case: usize| {
            let sides = (0..world.given).flat_map(|_| [Edits::new(), edits.iter().copied().collect()]);
            let samples: Vec<_> = sides.map(|undone| draw(case, undone)).collect();
            Suspect {
                edits: edits.clone(),
                given: samples.len(),
                samples,
                change: match world.others {
                    _ if cases[case] >= fell => Change::Gained,
                    1.. if world.given == 0 => Change::unconfirmed(fell, lucky),
                    _ => world.change,
                },
                earlier: None,
            }
        };
        let (mut search, mut trials) = (Search::new((0..cases.len()).map(suspect)), 0);
        while let batch @ [_, ..] = &search.wanted()[..] {
            trials += batch.len();
            for (case, undo) in batch {
                figures.own_trials += f64::from(u8::from(cases[*case] < truth.len())) / runs as f64;
                search.suspect_mut(*case).samples.push(draw(*case, undo.clone()));
            }
        }

        let findings = search.findings();
        let stored = (0..cases.len()).map(|case| search.suspect(case).clone());
        assert!(run > 3 || Search::new(stored).findings() == findings, "a replay must find the same");
        let guilty: Edits = truth.iter().flatten().flat_map(|culprit| culprit.edits.clone()).collect();
        let share = 1.0 / (runs as usize * truth.len()) as f64;
        let mut has_innocent = false;
        for (finding, case) in findings.iter().zip(cases) {
            let is_elsewhere = *finding == Finding::Elsewhere && case < truth.len();
            let truth = truth.get(case).and_then(Option::as_ref);
            if let Finding::Named(named) = finding {
                figures.right += if Some(named) == truth { share } else { 0.0 };
                figures.misplaced += f64::from(u8::from(truth.is_none())) / runs as f64;
                has_innocent |= !named.edits.is_subset(&guilty);
            }
            figures.elsewhere += if is_elsewhere { share } else { 0.0 };
        }
        figures.innocent += f64::from(u8::from(has_innocent)) / runs as f64;
        figures.trials += trials as f64 / runs as f64;
        figures.most_trials = figures.most_trials.max(trials);
    }
    let World { edits, rates, given, others, .. } = world;
    println!("{name}, {edits} edits, {rates:?}, {given} given, {others} others: {figures:.3?}");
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
        let world = World { edits: 12, others: 80, ..world };
        let found = simulate("twenty", world, runs(10), |edits| vec![together(&edits[..1]); 20]);
        assert!(
            found.right >= 0.97 && found.innocent <= 0.01 && found.own_trials <= 70.0 && found.trials <= 85.0
        );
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
        simulate("a flaky case that is taken for broken", coin, runs(15), |_| vec![None]).innocent <= 0.2
    );
    let too_many = simulate("6 each", EXACT, runs(2), |edits| vec![each(&edits[..6])]);
    assert!(too_many.innocent == 0.0 && too_many.elsewhere == 0.0);
}

#[test]
fn a_rewritten_prompt_costs_only_a_few_trials_more() {
    let found = simulate("one", World { edits: 200, ..EXACT }, runs(3), |edits| vec![together(&edits[..1])]);
    assert!(found.right > 0.999 && found.trials <= 20.0);
}
