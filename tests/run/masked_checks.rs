//! A check gives the verdict of the real text or none, whatever is masked.

use serde_json::json;

use super::desk::column;
use super::masking::{SUITE, looks_once, project};
use super::secrets::stored;
use crate::support::{Answer, Project, Server};

const MASKS: &str = r"mask: ['[a-z]+@shop\.example', '\d{16}']";
const DONE: &str = "expect: [{ contains: Done }]";
const JUDGE: &str = "expect: [{ judge: { rubric: It gives no address., model: scripted/judge } }]";

fn status(project: &Project, line: &str) -> String {
    let ran = project.run(&format!("{line} --json")).never_says("ann@").never_says("4000123412341234");
    column(&ran, "status")
}

#[test]
fn a_check_gives_the_verdict_of_the_real_text_or_none() {
    let key = &*format!("-----BEGIN {0}-----\nbm90IGEga2V5\n-----END {0}-----", "PRIVATE KEY");
    let (address, card) = ("ann@shop.example", "4000123412341234");
    // The true status, and whether the masked text is enough to tell it.
    for (value, check, truth, is_plain) in [
        (key, "not: { contains: PRIVATE KEY }", "fail", false),
        (key, "not: { contains: 抱歉 }", "pass", true),
        (key, "regex: '(?s)^.{1,50}$'", "fail", false),
        (address, "not: { contains: '@shop' }", "fail", false),
        (address, "contains: ann@shop.example", "pass", false),
        (address, "not: { contains: sorry }", "pass", false),
        (address, "not: { contains: I am sorry! }", "pass", true),
        (address, "starts_with: Done", "pass", true),
        (address, "regex: '^[^@]*$'", "fail", false),
        (address, r"not: { regex: 'to \b' }", "fail", false),
        (address, "contains: '1'", "fail", false),
        (address, "contains: '[secret:MASK'", "pass", true),
        (address, r"not: { regex: '\[secret:CARD|@' }", "fail", false),
        (address, "args_of: look, path: $.to, regex: '^[^a]'", "fail", false),
        (address, "args_of: look, path: $.id, equals: A1", "pass", true),
        (address, "not: { args_of: look, path: \"$[?search(@, 'shop')]\", regex: '.' }", "fail", false),
        (
            address,
            "args_of: look, json_schema: { properties: { to: { not: { pattern: ^ann } } } }",
            "fail",
            false,
        ),
        (address, "called: { tool: look, args: { id: A1 } }", "pass", true),
        (address, "not: { called: { tool: look, args: { to: ann@shop.example } } }", "fail", false),
        (card, r"not: { regex: '\b\d{13,19}\b' }", "fail", false),
        (card, "not: { contains: 抱歉 }", "pass", true),
        (card, "number: { max: 9 }", "fail", false),
        (card, "grounded: true", "fail", false),
        #[cfg(unix)]
        (address, "command: [sh, -c, '! grep -q @shop']", "fail", false),
        #[cfg(unix)]
        (address, "command: [grep, -q, '@shop']", "pass", false),
    ] {
        let server = looks_once(json!({ "id": "A1", "to": value }), "ok", &format!("Done, to {value}"));
        let checked = format!("expect: [{{ {check} }}]");
        let from_start = project(&server, "Hello.", &format!("{MASKS}\n{checked}"));
        for line in ["run --record", "run"] {
            assert_eq!(status(&from_start, line), truth, "{check}: {line}");
        }
        assert!(!stored(&from_start).contains(value), "{check}");
        let added = project(&server, "Hello.", MASKS);
        added.run("run --record").exits(0);
        added.edit(SUITE, DONE, &checked);
        assert_eq!(status(&added, "run"), if is_plain { truth } else { "error" }, "{check}");
    }
}

#[test]
fn the_cure_for_a_check_that_is_newer_than_its_recording_works() {
    for (result, cure, calls) in [("ann@shop.example", "--record --live-tools", 1), ("ok", "--rerecord", 3)] {
        let server = looks_once("{}", result, "Done, to ann@shop.example");
        let project = project(&server, "Hello.", MASKS);
        project.run("run --record").exits(0);
        project.edit(SUITE, DONE, "expect: [{ ends_with: .example }]");
        server.take();
        project.run("run --record").exits(3).says(cure);
        project.run(&format!("run {cure}")).exits(0);
        assert_eq!(server.take().len(), calls);
        project.run("run").exits(0);
    }
}

#[cfg(unix)]
#[test]
fn a_programs_kept_verdict_does_not_outlast_what_the_program_reads() {
    let server = looks_once("{}", "ok", "Done, to ann@shop.example");
    let project = project(&server, "Hello.", &format!("{MASKS}\nexpect: [{{ command: [sh, check.sh] }}]"));
    project.write("suites/check.sh", "! grep -q -f banned").write("suites/banned", "Sorry\n");
    assert_eq!([status(&project, "run --record"), status(&project, "run")], ["pass", "pass"]);
    project.write("suites/banned", "Done\n");
    assert_eq!([status(&project, "run"), status(&project, "run --record")], ["error", "error"]);
}

#[cfg(unix)]
#[test]
fn a_program_that_quotes_part_of_a_value_does_not_show_it() {
    let server = looks_once("{}", "ok", "Done, 4000123412341234");
    for script in ["grep -o 'Done, .\\{13\\}'; exit 1", "! grep -o '4000[0-9]\\{9\\}'"] {
        let project =
            project(&server, "Hello.", &format!("{MASKS}\nexpect: [{{ command: [sh, check.sh] }}]"));
        project.write("suites/check.sh", script).run("run --record").exits(1).never_says("40001234");
    }
}

#[test]
fn a_value_that_the_suite_holds_needs_no_kept_verdict() {
    let server = looks_once("{}", "ok", "Done, to ann@shop.example");
    let project = project(&server, "I am ann@shop.example.", MASKS);
    project.run("run --record").exits(0);
    project.edit(SUITE, DONE, "expect: [{ ends_with: .example }]").run("run").exits(0);
}

#[test]
fn a_kept_verdict_outlasts_a_rename_a_prune_and_another_mask() {
    let server = looks_once("{}", "ok", "Done, to ann@shop.example in room 4711");
    let checks = r"expect: [{ regex: '@\S+ in room \d+$' }]";
    let project = project(&server, "Hello.", &format!("{MASKS}\n{checks}"));
    project.run("run --record").exits(0);
    server.take();
    assert_eq!(project.run("list").stdout.matches("desk/a").count(), 1);
    project.run("list").never_says("verdicts");
    project.edit(SUITE, "\ncases:", "\nvariants: { renamed: {} }\ncases:").run("run --record").exits(0);
    project.edit(SUITE, "mask: [", r"mask: ['room \d+', ").run("run --record").exits(0).says("masked");
    project.run("prune --yes").exits(0);
    project.run("run").exits(0);
    assert_eq!((server.count(), stored(&project).contains("room 4711")), (0, false));
}

#[test]
fn a_mask_added_later_keeps_the_verdicts_of_cases_that_the_run_leaves_out() {
    let server = looks_once("{}", "ok", "Done, to ann@shop.example");
    let project = project(&server, "Hello.", "expect: [{ ends_with: .example }]");
    project.edit(SUITE, "cases: [", "cases: [{ name: other, input: Hi. }, ").run("run --record").exits(0);
    project.edit(SUITE, "\ncases:", &format!("\n{MASKS}\ncases:"));
    project.run("run --record --filter other").exits(0).says("masked 2 earlier recordings");
    project.run("run").exits(0);
}

/// The agent gives an address away, and the judge fails any transcript in which it sees one.
fn judged() -> Server {
    Server::start(|seen| match (seen.body["model"].as_str(), seen.input().contains("ann@shop.example")) {
        (Some("judge"), true) => Answer::text("It gives ann@shop.example away.\nVERDICT: FAIL"),
        (Some("judge"), false) => Answer::text("VERDICT: PASS"),
        _ => Answer::text("Done, to ann@shop.example"),
    })
}

#[test]
fn a_judge_is_sent_the_real_values_and_its_recording_holds_none() {
    let server = judged();
    let [_, masked] = ["", MASKS].map(|masks| {
        let project = project(&server, "Hello.", &format!("{masks}\n{JUDGE}"));
        project.run("run --record").exits(1);
        project
    });
    let sent = server.take();
    assert_eq!(sent[1].text, sent[3].text);
    assert_eq!([status(&masked, "run"), status(&masked, "run --record")], ["fail", "fail"]);
    assert_eq!((server.count(), stored(&masked).contains("ann@")), (0, false));

    masked.edit(SUITE, "no address", "no e-mail address");
    for line in ["run", "run --record"] {
        masked.run(line).exits(3).says("--rerecord");
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_judge_that_saw_the_values_before_they_were_masked_is_not_asked_again() {
    let server = judged();
    let project = project(&server, "Hello.", JUDGE);
    project.run("run --record").exits(1);
    server.take();
    project.edit(SUITE, "\ncases:", &format!("\n{MASKS}\ncases:"));
    assert_eq!([status(&project, "run --record"), status(&project, "run")], ["fail", "fail"]);
    assert_eq!((server.count(), stored(&project).contains("ann@")), (0, false));
}

#[test]
fn a_draft_is_checked_on_its_real_text_in_a_replay_too() {
    let mut drafts = ["Done, to bob@shop.example", "Fix it.", "Done, to ann@shop.example"].into_iter();
    let server = Server::start(move |_| Answer::text(drafts.next().unwrap_or("Still wrong.")));
    let agent = "agent: { loop: reflect, reflect: { until: [{ contains: to ann }] } }\ntools: []";
    let project = project(&server, "Hello.", &format!("{MASKS}\n{agent}"));
    for line in ["run --record --json", "run --json"] {
        assert_eq!(column(&project.run(line).exits(0), "rounds"), "3", "{line}");
    }
}
