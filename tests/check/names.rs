//! Every check gives a named result.

use evalharness::check::CheckStatus::{self, Error, Fail, Pass};
use evalharness::trace::Ending;

use super::scripted::Script;
use crate::support::Project;

#[track_caller]
fn assert_results(script: &Script, case: &str, expected: &[(&str, CheckStatus)]) {
    let checked = script.checked(case);
    let results: Vec<_> = checked.results.iter().map(|result| (&*result.name, result.status)).collect();
    assert_eq!(results, expected);
}

#[test]
fn a_check_is_named_by_its_keys_unless_the_suite_names_it() {
    let script = Script::asked("Where?").call("find", "{}", "Oslo").answer("In Oslo");
    let case = "{ turns: [{ input: x, expect: [{ contains: In }] }], expect: [
        { contains: Oslo }, { name: 礼貌, contains: please }, { contains: Bergen },
        { not: { called: refund } }, { result_of: find, equals: Oslo }, { max_cost: 1 }, no_loops ] }";
    let expected = [
        ("turn 1 contains", Pass),
        ("contains", Pass),
        ("礼貌", Fail),
        ("contains 2", Fail),
        ("not called refund", Pass),
        ("result_of find equals", Pass),
        ("max_cost", Error),
        ("no_loops", Pass),
    ];
    assert_results(&script, &case.replace('\n', ""), &expected);
    let stopped = script.ending(Ending::Rounds);
    assert_results(&stopped, "{ input: x, expect: [no_loops] }", &[("finishes", Fail), ("no_loops", Pass)]);
}

#[test]
fn a_check_that_needs_what_the_trace_lacks_is_an_error() {
    let script = Script::asked("").answer("").without_content();
    let case = "{ input: x, expect: [{ not: { contains: sorry } }, no_secrets, { not: { called: refund } }, { max_rounds: 1 }] }";
    let expected =
        [("not contains", Error), ("no_secrets", Error), ("not called refund", Error), ("max_rounds", Pass)];
    assert_results(&script, case, &expected);
}

#[test]
fn a_name_that_cannot_tell_checks_apart_is_refused() {
    let refusal = |checks: &str| {
        let project = Project::new();
        let suite = format!("model: openai/m\ncases: [{{ input: x, expect: [{checks}] }}]");
        project.write("suites/s.yaml", suite).run("run")
    };
    refusal("{ name: a, contains: x }, { name: a, contains: y }")
        .exits(2)
        .says("another check of this case is named `a`");
    refusal("{ name: ' ', contains: x }").exits(2).says("the check's name is empty");
    refusal("{ not: { name: a, contains: x } }").exits(2).says("only a whole check has a `name`");
}

#[test]
fn the_json_report_lists_passes_too_and_naming_a_check_does_not_change_it() {
    let project = Project::new();
    project.copy("fixtures/format-1");
    project.edit("fixtures/format-1/suites/protocols.yaml", "- regex:", "- name: city\n        regex:");
    let report = project.run("run fixtures/format-1/suites --json").exits(0).json();
    let result = &report["results"][0];
    let names: Vec<_> =
        result["trials"][0]["checks"].as_array().unwrap().iter().map(|check| &check["name"]).collect();
    assert_eq!(names, ["called query_express", "city"]);
    assert_eq!(result["baseline"]["changed"], serde_json::json!([]));
}
