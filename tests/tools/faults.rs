use crate::support::{Answer, Seen};
use crate::tools::scripted::{CASE, SUITE, ScriptedCalls};

fn flaky() -> ScriptedCalls {
    let suite = "
trials: 30
tools:
  - name: look
    url: $SERVER/look
    timeout: 5m
    faults: { timeout: 20%, error: 20%, bad_output: 20% }
cases: [{ name: c, input: Go., expect: [{ result_of: look, equals: found }] }]
";
    ScriptedCalls::with_others(suite, &[("look", "{}")], |_| Answer::raw(200, "found"))
}

fn statuses(scripted: &ScriptedCalls, line: &str) -> Vec<bool> {
    let report = scripted.project.run(line).exits(1).json();
    report["results"][0]["trials"].as_array().unwrap().iter().map(|trial| trial["status"] == "pass").collect()
}

#[test]
fn the_same_calls_meet_faults_at_any_jobs_and_only_a_seed_changes_them() {
    let (one, other) = (flaky(), flaky());
    let passed = statuses(&one, "run --record --json -j 1");
    assert_eq!(passed, statuses(&other, "run --record --json -j 8"));
    other.project.edit(SUITE, "faults: {", "faults: { seed: 1,");
    assert_ne!(passed, statuses(&other, "run --record --json"));

    let seen = one.server.take();
    let reached = seen.iter().filter(|seen| !seen.is_chat()).count();
    assert_eq!(reached, passed.iter().filter(|passed| **passed).count());
    let told: std::collections::BTreeSet<_> = seen.iter().filter_map(Seen::result).collect();
    let report = one.replay("run").exits(1).stdout;
    let note: Vec<_> = report.lines().take_while(|line| !line.is_empty()).collect();
    insta::assert_debug_snapshot!((told, note));
}

#[test]
fn shares_past_the_whole_are_refused() {
    let scripted = ScriptedCalls::new(
        &format!("tools: [{{ name: look, faults: {{ timeout: 60%, error: 0.5 }} }}]\n{CASE}"),
        &[],
    );
    scripted.replay("run").exits(2).says("more than 100% of the calls");
}
