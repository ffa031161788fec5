use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use evalharness::chat::{Digest, Rates};
use evalharness::matching::{Difference, Line, Subject, Suggestion, VolatileHint};
use evalharness::report::{self, Format};
use evalharness::score::{Problem, RunScore, Spending, SuiteResult, Verdict};
use evalharness::trace::{Ending, Note};
use insta::assert_snapshot;

use crate::gate::scripted::*;

fn parcel(generation: u32, outcomes: [&str; 5]) -> SuiteResult {
    let names = ["lookup", "查询-未知订单", "change-address", "already-dispatched", "no-order-id"];
    suite(names.iter().zip(outcomes).map(|(name, outcomes)| case(name, generation, outcomes)).collect())
}

fn accepted() -> SuiteResult {
    parcel(1, ["+", "+", "+", "-", "-"])
}

fn regressed() -> RunScore {
    let mut result =
        with_figures(parcel(2, ["+", "-", "", "-", "+"]), &figures("small", 3, Some(1250), Some(RATES)));
    result.variants[0].config.prompt = Digest::of("worse");
    result.variants[0].cases[3].trials[0].ending = Some(Ending::Repeating);
    let mut run = gate(&accepted(), result);
    run.spending.bought = figures("small", 12, Some(5000), Some(RATES)).rounds;
    run
}

fn compared() -> RunScore {
    let of = |name: &str, outcomes, tokens, input: Option<f64>| {
        let rates = input.map(|input| Rates { input, output: input * 4.0, ..RATES });
        let mut result = with_figures(parcel(1, outcomes), &figures(name, 3, Some(tokens), rates));
        result.variants[0].name = format!("local/{name}");
        result.variants.remove(0)
    };
    let variants = vec![
        of("tiny", ["+--", "---", "---", "---", "++-"], 900, Some(0.05)),
        of("unpriced", ["+++", "++-", "+++", "+--", "+++"], 800, None),
        of("wordy", ["+++", "++-", "+++", "+--", "+++"], 4000, Some(0.3)),
        of("large", ["+++", "+++", "+++", "++-", "+++"], 1200, Some(0.5)),
    ];
    RunScore::new(vec![(SuiteResult { variants, ..suite(vec![]) }, None)], Spending::default(), false)
}

/// Text that is a command or markup somewhere, in every field that users and models write.
fn awkward() -> RunScore {
    let text = "=1+1 | <b>]]> \"a\" & @team ```\n::error::x \x1b[2J\0\u{ffff}";
    let mut result = suite(vec![case(text, 1, "-"), case("b", 1, ""), case("c", 1, "e"), case("d", 1, "+")]);
    result.name = text.into();
    result.variants[0].name = text.into();
    result.variants[0].cases[1].skip = Some(text.into());
    let trial = &mut result.variants[0].cases[0].trials[0];
    (trial.output, trial.stderr, trial.findings[0].actual) = (text.into(), text.into(), text.into());
    score(None, result)
}

#[test]
fn a_passing_run() {
    assert_snapshot!(plain(Format::Table, &gate(&accepted(), accepted())));
}

#[test]
fn a_regression() {
    assert_snapshot!(plain(Format::Table, &regressed()));
}

#[test]
fn a_fall_across_the_suite() {
    let before = parcel(1, ["+++++", "+++++", "+++++", "+++--", "+++--"]);
    let mut after = parcel(2, ["-----", "++++-", "+++++", "+++--", "++---"]);
    after.variants[0].cases[0].trials[0].figures.models[0].version = Some("v2".into());
    assert_snapshot!(plain(Format::Table, &gate(&before, after)));
}

#[test]
fn a_stale_run() {
    assert_snapshot!(plain(Format::Table, &gate(&accepted(), parcel(1, ["s", "s", "s", "s", "-"]))));
}

#[test]
fn times_that_differ_are_one_cause() {
    let mut result = parcel(1, ["s"; 5]);
    let time = serde_json::json!({"Text": {"rank": 0, "kind": "Times", "shape": r"\d\d:\d\d:\d\d", "label": "It is "}});
    let time: Suggestion = serde_json::from_value(time).unwrap();
    for (case, second) in result.variants[0].cases.iter_mut().zip(1..4) {
        let Some(Problem::Stale { difference, .. }) = &mut case.trials[0].problem else { unreachable!() };
        let line =
            |added, time| Line { number: 1, added, spans: vec![(false, "It is ".into()), (true, time)] };
        *difference = Arc::new(Difference {
            subject: Subject::Other("the user's message".into()),
            lines: vec![line(false, "09:00:00".into()), line(true, format!("10:30:0{second}"))],
            volatile_hint: Some(VolatileHint { suggestions: vec![time.clone()], is_enough: true }),
        });
    }
    assert_snapshot!(plain(Format::Table, &score(None, result)));
}

#[test]
fn missing_trials_and_errors() {
    let mut run = score(None, parcel(1, ["++", "+m", "mm", "ee", "e+"]));
    run.flags = vec!["--filter".into(), "it's".into()];
    assert_snapshot!(plain(Format::Table, &run));
}

#[test]
fn notes_judges_and_a_missing_price() {
    let outcomes = ["+", "+", "+", "+", "-"];
    let mut unpriced = figures("small", 3, Some(1000), None);
    unpriced.overhead = figures("judge", 1, Some(300), Some(RATES)).rounds;
    let mut result = with_figures(parcel(1, outcomes), &unpriced);
    let notes = [("live-tool", "query_express now returns \"delivered\""), ("fault", "HTTP 429 in round 1")];
    for (case, (kind, text)) in result.variants[0].cases.iter_mut().zip([0, 1, 1, 1, 1].map(|at| notes[at])) {
        case.trials[0].notes = vec![Note { kind: kind.into(), text: text.into() }];
    }
    result.variants[0].cases[4].trials[0].ending = Some(Ending::Rounds);
    assert_snapshot!(plain(Format::Table, &gate(&result.clone(), result)));
}

#[test]
fn a_comparison() {
    assert_snapshot!(plain(Format::Compare, &compared()));
}

#[test]
fn files_of_a_regression() {
    for (name, format) in [("json", Format::Json), ("junit", Format::Junit), ("markdown", Format::Markdown)] {
        assert_snapshot!(name, styled(format, &regressed()));
    }
    assert_snapshot!("csv", styled(Format::Csv, &regressed()).strip_prefix('\u{feff}').unwrap());
}

#[test]
fn annotations_point_at_the_suite_line() {
    let mut run = regressed();
    run.suites[0].result.path = "./backend/suites/parcel.yaml".into();
    let mut out = Vec::new();
    report::github_annotations(&run, &mut out).unwrap();
    assert_snapshot!(String::from_utf8(out).unwrap());
}

#[test]
fn annotations_fit_the_ten_that_github_keeps_and_count_the_rest() {
    for (failing, last) in
        [(10, "title=parcel › case-9::"), (11, "::2 more errors"), (60, "::51 more errors")]
    {
        let cases = (0..failing).map(|number| case(&format!("case-{number}"), 1, "-")).collect();
        let mut out = Vec::new();
        report::github_annotations(&score(None, suite(cases)), &mut out).unwrap();
        let out = String::from_utf8(out).unwrap();
        assert_eq!(out.lines().count(), 10, "{out}");
        assert!(out.lines().last().unwrap().contains(last), "{out}");
    }
}

#[test]
fn text_stays_text() {
    let run = awkward();
    let terminal = styled(Format::Table, &run);
    assert!(!terminal.contains("\x1b[2J") && !terminal.contains('\0'));
    assert!(plain(Format::Table, &run).lines().all(|line| !line.trim_start().starts_with("::")));
    let csv = styled(Format::Csv, &run);
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 4);
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with('=')));
    assert_snapshot!(styled(Format::Markdown, &run).replace('\u{ffff}', ""));
}

#[test]
fn long_lists_are_capped() {
    let run = score(None, suite(cases(1, &"- ".repeat(3000))));
    assert!(plain(Format::Table, &run).lines().count() < 130);
    let many = RunScore::new(vec![(suite(cases(1, &"- ".repeat(60))), None); 30], Spending::default(), true);
    assert!(styled(Format::Markdown, &many).len() < 65_536);
}

fn every_kind_of_run() -> [RunScore; 6] {
    let stale = gate(&accepted(), parcel(1, ["s", "+", "+", "-", "-"]));
    [gate(&accepted(), accepted()), regressed(), compared(), awkward(), stale, score(None, suite(vec![]))]
}

#[test]
fn junit_agrees_with_the_exit_code() {
    for run in every_kind_of_run() {
        let xml = styled(Format::Junit, &run);
        assert_eq!(xml.contains("<failure"), run.verdict == Verdict::Fail);
        assert_eq!(xml.contains("<failure") || xml.contains("<error"), run.verdict != Verdict::Pass);
    }
}

#[test]
#[ignore = "needs EVALHARNESS_CORPUS"]
fn junit_is_valid_against_the_corpus_schema() {
    let schema = PathBuf::from(std::env::var_os("EVALHARNESS_CORPUS").unwrap()).join("junit/junit-10.xsd");
    let file = tempfile::NamedTempFile::new().unwrap();
    for run in every_kind_of_run() {
        std::fs::write(&file, styled(Format::Junit, &run)).unwrap();
        let lint = Command::new("xmllint")
            .args(["--noout", "--schema"])
            .arg(&schema)
            .arg(file.path())
            .output()
            .unwrap();
        assert!(lint.status.success(), "{}", String::from_utf8_lossy(&lint.stderr));
    }
}

#[test]
fn the_extension_picks_the_format() {
    assert_eq!(Format::of_path(Path::new("out/Report.XML")), Ok(Format::Junit));
    assert!(Format::of_path(Path::new("report")).unwrap_err().starts_with("report: the extension"));
}

#[test]
fn every_report_counts_what_it_leaves_out() {
    let mut result = suite(vec![case("often", 1, &"-".repeat(13))]);
    let lines = |count| (1..=count).map(|line| format!("line {line}\n")).collect::<String>();
    let trial = &mut result.variants[0].cases[0].trials[0];
    (trial.findings, trial.stderr) = (vec![trial.findings[0].clone(); 7], lines(40));
    let run = score(None, result);
    let mut annotations = Vec::new();
    report::github_annotations(&run, &mut annotations).unwrap();
    assert!(String::from_utf8(annotations).unwrap().contains("(2 more checks; --json has it all)"));
    assert!(styled(Format::Junit, &run).contains("(3 more trials; --json has it all)"));
    assert!(plain(Format::Table, &run).contains(" earlier lines in --json)"));

    let mut result = suite(vec![case("broken", 1, "e")]);
    result.variants[0].cases[0].trials[0].problem = Some(Problem::Error(lines(14)));
    let run = score(None, result);
    for format in [Format::Table, Format::Markdown] {
        assert!(plain(format, &run).contains("(4 more lines; --json has it all)"));
    }
    assert!(plain(Format::Json, &run).contains("line 14"));
}
