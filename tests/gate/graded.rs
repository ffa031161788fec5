//! Tags and graded scores.

use evalharness::check::{CheckResult, CheckStatus};
use evalharness::score::{CaseResult, SuiteResult, Trial, Verdict};
use fastrand::Rng;

use crate::gate::noisy::normal;
use crate::gate::scripted::*;
use crate::support::{Answer, Project, Server};

/// Whether a suite is red when a judge of 1 to 5, with noise of 0.7, gives its cases `fall` less.
fn is_red(seed: u64, count: usize, can_rerun: bool, of_runner: bool, fall: f64) -> bool {
    let mut rng = Rng::with_seed(seed);
    let merits: Vec<f64> = (0..count).map(|_| 3.0 + 2.0 * rng.f64()).collect();
    let mut draw = |at: usize, is_accepted: bool| {
        let score = merits[at] - if is_accepted { 0.0 } else { fall } + 0.7 * normal(&mut rng);
        let score = Some(score.round().clamp(1.0, 5.0));
        let checks =
            vec![CheckResult { name: "tone".into(), status: CheckStatus::Pass, score, unscored: false }];
        Trial { checks, ..trials(&rng.u64(..).to_string(), "+").remove(0) }
    };
    let [before, mut after] = [true, false].map(|is_accepted| {
        let case = |at| CaseResult {
            name: format!("c{at}").into(),
            trials: vec![draw(at, is_accepted)],
            ..CaseResult::default()
        };
        let cases = (0..count).map(case).collect();
        if of_runner { SuiteResult { of_runner, ..suite(cases) } } else { settling(cases) }
    });
    let baseline = accept(None, &before);
    settle(&mut after, &baseline, can_rerun, draw);
    let verdict = score(Some(&baseline), after).verdict;
    assert_ne!(verdict, Verdict::Incomplete);
    verdict == Verdict::Fail
}

#[test]
fn a_noisy_judge_is_seldom_red_and_a_real_fall_mostly_is() {
    for (count, can_rerun, least_caught) in [(3, true, 4), (3, false, 0), (10, true, 7), (10, false, 5)] {
        let red = |runs, fall| (0..runs).filter(|seed| is_red(*seed, count, can_rerun, false, fall)).count();
        let (alarms, caught) = (red(200, 0.0), red(10, 1.2));
        println!("{count} cases, reruns {can_rerun}: {alarms} of 200 unchanged, {caught} of 10 fallen");
        assert!(alarms <= 4 && caught >= least_caught);
    }
}

#[test]
fn a_noisy_judge_is_seldom_red_under_a_test_runner() {
    for (count, least_caught) in [(1, 0), (2, 0), (4, 0), (5, 1), (8, 8), (20, 18)] {
        let red = |runs, fall| (0..runs).filter(|seed| is_red(*seed, count, false, true, fall)).count();
        let (alarms, caught) = (red(400, 0.0), red(20, 1.2));
        println!("{count} tests: {alarms} of 400 unchanged, {caught} of 20 fallen");
        assert!(alarms <= 20 && caught >= least_caught);
    }
}

#[test]
fn tags_and_scores_are_reported_selected_and_gated() {
    let server = Server::start(|seen| match seen.system() {
        "Be kind." => Answer::text("Gladly."),
        "Be rude." => Answer::text("No."),
        _ if seen.input().contains("Gladly") => Answer::text("SCORE: 5"),
        _ => Answer::text("SCORE: 3"),
    });
    let suite = "
agent: { system: Be kind. }
expect: [{ name: tone, judge: { rubric: Kind., model: scripted/model, scale: [1, 5] }, at_least: 2 }]
cases: [{ dataset: d.csv, name: '{{ q }}', input: '{{ q }}', tags: '{{ tags }}' }]";
    let project = Project::new();
    project
        .write("suites/s.yaml", server.suite(suite))
        .write("suites/d.csv", "q,tags\na,\"refund, zh\"\nb,refund\nc,\n");
    let result =
        project.run("run --record --json -o r.csv -o r.xml -o r.md").exits(0).json()["results"][0].take();
    assert_eq!((&result["scores"]["tone"], &result["tags"]["refund"]["cases"]), (&5.0.into(), &2.into()));
    for (file, row) in
        [("r.csv", ",zh,1,\r\n"), ("r.xml", "name=\"tag.zh\""), ("r.md", "| zh | 1/1 | 100% |")]
    {
        assert!(project.read(file).contains(row), "{}", project.read(file));
    }
    project.run("accept").exits(0);
    let whole = project.read("suites/s.snap");
    project.run("accept --tag zh").exits(0);
    assert_eq!(project.read("suites/s.snap"), whole);
    project.run("run --tag zh").exits(0).says("1 of 1 trial");
    project.run("run --tag zh --tag refnd").exits(2).says("did you mean `refund`");
    project.run("score suites/s.yaml --record").exits(0).says("mean score");

    project
        .edit("suites/s.yaml", "Be kind.", "Be rude.")
        .run("run --record")
        .exits(1)
        .says("`tone` fell from 5 to 3");
    for shard in 1..=2 {
        project.run(&format!("run --shard {shard}/2 -o {shard}.json"));
    }
    project.run("merge 1.json 2.json").exits(1).says("`tone` fell from 5 to 3");
}

#[cfg(unix)]
#[test]
fn a_missing_or_unreadable_score_is_no_pass() {
    let (server, project) = (Server::start(|_| Answer::text("Hi.")), Project::new());
    let suite = server.suite("cases: [{ input: a, expect: [{ name: fit, command: [sh, fit.sh] }] }]");
    let run = |printed: &str| project.write("suites/fit.sh", format!("echo '{printed}'")).run("run --record");
    project.write("suites/s.yaml", &suite);
    run(r#"{"score": 0.8}"#).exits(0);
    project.run("accept").exits(0);
    for (printed, code) in
        [(r#"{"score": 0.5}"#, 1), (r#"{"score": NaN}"#, 3), (r#"{"score": "1"}"#, 3), ("fine", 3)]
    {
        run(printed).exits(code);
    }
}

/// GitLab shows only the first of several tests with one name.
#[cfg(unix)]
#[test]
fn junit_has_one_test_for_all_the_unknown_scores() {
    let (server, project) = (Server::start(|_| Answer::text("Hi.")), Project::new());
    let checks = "[{ name: fit, command: [sh, fit.sh] }, { name: tone, command: [sh, fit.sh] }]";
    project.write("suites/s.yaml", server.suite(&format!("cases: [{{ input: a, expect: {checks} }}]")));
    project.write("suites/fit.sh", r#"echo '{"score": 0.8}'"#).run("run --record").exits(0);
    project.run("accept").exits(0);
    project.write("suites/fit.sh", "echo fine").run("run -o r.xml").exits(3);
    let xml = project.read("r.xml");
    let [_, test] = xml.split("[gate] scores").collect::<Vec<_>>()[..] else { panic!("{xml}") };
    let test = test.split("</testcase>").next().unwrap();
    assert!(test.contains("fit") && test.contains("tone"), "{xml}");
}

#[cfg(unix)]
#[test]
fn scores_of_masked_text_are_replayed_compared_and_held_to_their_tolerance() {
    let server =
        Server::start(|seen| Answer::text(if seen.system() == "kind" { "ORD-12" } else { "ORD-34" }));
    let cases: Vec<_> = (0..8).map(|at| format!("{{ input: q{at} }}")).collect();
    let suite = format!(
        "agent: {{ system: kind }}\nmask: ['ORD-\\d+']\nexpect: [{{ name: fit, command: [sh, fit.sh] }}]\ncases: [{}]\n",
        cases.join(", ")
    );
    let project = Project::new();
    project.write("suites/fit.sh", r#"grep -q ORD-12 && score=1 || score=0.6; echo "{\"score\": $score}""#);
    let write =
        |suite: &str, more: &str| project.write("suites/s.yaml", server.suite(&format!("{suite}{more}")));
    write(&suite, "").run("run --record").exits(0);
    assert_eq!(project.run("run --json").exits(0).json()["results"][0]["scores"]["fit"], 1.0);
    project.run("accept").exits(0);
    for (tolerance, code) in [("40%", 0), ("{ fit: 40% }", 0), ("{ fit: 39% }", 1), ("{ fti: 40% }", 2)] {
        write(&suite.replace("kind", "rude"), &format!("tolerance: {{ scores: {tolerance} }}"))
            .run("run --record")
            .exits(code);
    }
    write(&suite, "variants: { a: { agent: { system: rude } }, b: { agent: { system: kind } } }\n")
        .run("compare --record")
        .exits(0)
        .says("a scores worse than the best on fit");
}
