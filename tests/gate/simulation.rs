//! How often the real sampler and gate fail simulated suites, with and without a real change.

use std::sync::{Arc, Mutex};

use evalharness::chat::Digest;
use evalharness::score::{Baseline, CaseResult, RunScore, Status, SuiteResult, Trial, Verdict};
use fastrand::Rng;

use crate::gate::noisy::{Change, Draw, Kind, Task};
use crate::gate::scripted::*;
use crate::support::{Answer, Project, Server};

const CHANGES: [Change; 5] = [
    Change::Nothing,
    Change::OneBroken,
    Change::PointsDown(10),
    Change::PointsDown(20),
    Change::TokensUpByHalf,
];

const QUICK_RUNS: u32 = 50;

/// A row of the table in `docs/gate.md`.
#[derive(Clone, Copy, Debug)]
struct Setting {
    kind: Kind,
    cases: usize,
    can_rerun: bool,
    accepted_runs: usize,
}

const FLAKY: Setting = Setting { kind: Kind::Flaky, cases: 50, can_rerun: true, accepted_runs: 1 };

fn trial(Draw { passed, rounds, tokens }: Draw, sample: u128) -> Trial {
    Trial {
        number: 1,
        status: if passed { Status::Pass } else { Status::Fail },
        ending: None,
        trace: None,
        output: String::new(),
        figures: figures("small", rounds, Some(tokens), Some(RATES)),
        tools: Vec::new(),
        sample: Digest(sample),
        checks: Vec::new(),
        findings: Vec::new(),
        problem: None,
        awaits_rerecord: false,
        notes: Vec::new(),
        stderr: String::new(),
    }
}

/// One run of `tasks`, settled against the baseline that `accepted` gave. `draw` samples the task at a
/// position, and is told whether for the accepted agent.
fn run(
    cases: usize,
    baseline: Option<&Baseline>,
    can_rerun: bool,
    mut draw: impl FnMut(usize, bool) -> Trial,
) -> SuiteResult {
    let case = |at| CaseResult {
        name: format!("c{at}").into(),
        trials: vec![draw(at, false)],
        ..CaseResult::default()
    };
    let mut result = settling((0..cases).map(case).collect());
    if let Some(baseline) = baseline {
        settle(&mut result, baseline, can_rerun, draw);
    }
    result
}

fn samples(result: &SuiteResult) -> usize {
    result.variants[0].cases.iter().map(|case| case.trials.len() + case.extra_samples().count()).sum()
}

impl Setting {
    /// One suite, accepted once and then run under each of `changes`.
    fn once(self, seed: u64, changes: &[Change]) -> Vec<RunScore> {
        let rng = &mut Rng::with_seed(seed);
        let before = self.kind.tasks(rng, self.cases);
        let sample = |rng: &mut Rng, now: &[Task], baseline: Option<&Baseline>| {
            run(self.cases, baseline, self.can_rerun, |at, is_accepted| {
                trial(if is_accepted { &before } else { now }[at].draw(rng), rng.u128(..))
            })
        };
        let mut baseline = None;
        for _ in 0..self.accepted_runs {
            let result = sample(rng, &before, baseline.as_ref());
            baseline = Some(Baseline::accept(baseline.as_ref(), &result).unwrap());
        }
        let changed = changes.iter().map(|change| {
            let now = change.apply(rng, &before);
            score(baseline.as_ref(), sample(rng, &now, baseline.as_ref()))
        });
        changed.collect()
    }

    /// The percentage of red runs under each of `CHANGES`, and the samples a case of an unchanged run.
    fn simulate(self, unchanged_runs: u32, changed_runs: u32) -> ([f64; 5], f64) {
        let (mut red, mut taken) = ([0; 5], 0);
        for seed in 0..unchanged_runs {
            let scores = self.once(seed.into(), if seed < changed_runs { &CHANGES } else { &CHANGES[..1] });
            assert!(scores.iter().all(|score| score.verdict != Verdict::Incomplete));
            assert!(scores.iter().all(|score| samples(&score.suites[0].result) <= 5 * self.cases + 30));
            red.iter_mut()
                .zip(&scores)
                .for_each(|(red, score)| *red += u32::from(score.verdict == Verdict::Fail));
            taken += samples(&scores[0].suites[0].result);
        }
        let runs = |at| f64::from(if at == 0 { unchanged_runs } else { changed_runs });
        (
            std::array::from_fn(|at| f64::from(red[at]) * 100.0 / runs(at)),
            taken as f64 / runs(0) / self.cases as f64,
        )
    }

    /// `least` has the percentage for each real change. With `EVALHARNESS_RUNS`, each cell has that many
    /// runs and every limit is exact. Without it there are few, to be quick: the limit on false alarms is
    /// still exact, and the others allow for about two standard errors.
    #[track_caller]
    fn meets(self, most_alarms: f64, least: [f64; 4], most_samples: f64) {
        let runs: Option<u32> = std::env::var("EVALHARNESS_RUNS").ok().map(|runs| runs.parse().unwrap());
        let (red, samples) = self.simulate(runs.unwrap_or(200), runs.unwrap_or(QUICK_RUNS));
        let cells = red.map(|percent| format!("{percent:.1}%")).join(" | ");
        println!("| {self:?} | {cells} | {samples:.2} |");
        let errors = if runs.is_some() { 0.0 } else { 2.0 };
        let lowest = |least: f64| least - errors * (least * (100.0 - least) / f64::from(QUICK_RUNS)).sqrt();
        assert!(red[0] <= most_alarms && samples <= most_samples + errors * 0.08 * (most_samples - 1.0));
        assert!(red[1..].iter().zip(least).all(|(red, least)| *red >= lowest(least)));
    }
}

#[test]
fn table_flaky_50() {
    FLAKY.meets(5.0, [95.0, 55.0, 95.0, 95.0], 1.6);
}

#[test]
fn table_flaky_127() {
    Setting { cases: 127, ..FLAKY }.meets(5.0, [95.0, 80.0, 99.0, 95.0], 1.4);
}

#[test]
fn table_mostly_solid_50() {
    Setting { kind: Kind::MostlySolid, ..FLAKY }.meets(5.0, [95.0, 60.0, 95.0, 95.0], 1.8);
}

#[test]
fn table_deterministic_50() {
    Setting { kind: Kind::Deterministic, ..FLAKY }.meets(0.0, [100.0, 95.0, 100.0, 100.0], 1.0);
}

#[test]
fn table_flaky_50_on_its_record() {
    Setting { can_rerun: false, accepted_runs: 3, ..FLAKY }.meets(5.0, [93.0, 0.0, 75.0, 95.0], 1.6);
}

#[test]
#[ignore = "prints the row of docs/gate.md that shows the limit of a thin record"]
fn table_flaky_50_on_a_record_of_one_run() {
    Setting { can_rerun: false, ..FLAKY }.meets(13.0, [95.0, 0.0, 75.0, 95.0], 1.8);
}

#[test]
fn the_stated_detectable_fall_is_caught_about_four_times_in_five() {
    let stated =
        |seed| FLAKY.once(seed, &[Change::Nothing])[0].suites[0].scores[0].baseline.as_ref()?.detectable_fall;
    let points = ((0..20).map(|seed| stated(seed).unwrap()).sum::<f64>() * 5.0).round() as u8;
    let is_red = |seed: &u64| FLAKY.once(*seed, &[Change::PointsDown(points)])[0].verdict == Verdict::Fail;
    let caught = (0..100).filter(is_red).count();
    assert!((70..=92).contains(&caught), "{points} points are caught in {caught} of 100 runs");
}

/// Each case and prompt has its own stream of draws, so the order of requests cannot change them.
struct Streams {
    tasks: [Vec<Task>; 2],
    rngs: Vec<Rng>,
}

impl Streams {
    fn new(seed: u64, cases: usize, change: Change) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let before = Kind::Flaky.tasks(rng, cases);
        let now = change.apply(rng, &before);
        Self { tasks: [now, before], rngs: (0..2 * cases).map(|_| rng.fork()).collect() }
    }

    fn draw(&mut self, at: usize, is_accepted: bool) -> Draw {
        let side = usize::from(is_accepted);
        Draw { rounds: 1, ..self.tasks[side][at].draw(&mut self.rngs[2 * at + side]) }
    }
}

#[test]
fn the_binary_takes_the_same_samples_and_comes_to_the_same_verdict() {
    const CASES: usize = 30;
    let mut verdicts = Vec::new();
    for (seed, change) in (1..).zip(CHANGES) {
        let (mut streams, mut id) = (Streams::new(seed, CASES, change), 0..);
        let mut draw = |at, is_accepted| trial(streams.draw(at, is_accepted), id.next().unwrap());
        let baseline = accept(None, &run(CASES, None, true, |at, _| draw(at, true)));
        let expected = score(Some(&baseline), run(CASES, Some(&baseline), true, draw));

        let streams = Arc::new(Mutex::new(Streams::new(seed, CASES, change)));
        let server = Server::start(move |seen| {
            let at = seen.input().parse().unwrap();
            let Draw { passed, tokens, .. } = streams.lock().unwrap().draw(at, seen.system() == "Be brief.");
            Answer::text(if passed { "done" } else { "no" }).usage(tokens - tokens / 10, tokens / 10)
        });
        let cases: String = (0..CASES).map(|at| format!("  - {{ name: c{at}, input: '{at}' }}\n")).collect();
        let suite =
            format!("agent: {{ system: Be brief. }}\nexpect: [{{ contains: done }}]\ncases:\n{cases}");
        let project = Project::new();
        project.write("suites/s.yaml", server.suite(&suite)).run("run --record");
        project.run("accept").exits(0);
        project.edit("suites/s.yaml", "Be brief.", "Be kind.");
        let code = i32::from(expected.verdict.exit_code());
        let recorded = project.run("run --record --json --jobs 1").exits(code).json();
        assert_eq!(recorded["live_calls"], samples(&expected.suites[0].result), "{change:?}");
        let replayed = project.run("run --json --jobs 7").exits(code).json();
        assert_eq!((&replayed["results"], &replayed["live_calls"]), (&recorded["results"], &0.into()));

        for shard in 1..=3 {
            project.run(&format!("run --shard {shard}/3 -o {shard}.json"));
        }
        project.run("merge 1.json 2.json 3.json").exits(code);
        verdicts.push(expected.verdict);
    }
    assert!(verdicts.contains(&Verdict::Pass) && verdicts.contains(&Verdict::Fail));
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
