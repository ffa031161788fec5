//! What a program is given of the values that its recording masks.

use crate::program::shop::*;
use crate::support::{Answer, Seen};

const CASE: &str = "mask: ['[a-z]+@shop\\.example']
cases: [{ name: mail, input: hello, expect: [{ equals: done }] }]";

const UNWRAPPED: &str = r#"mail() { echo "$1" >> sent; }"#;

const WRAPPED: &str = r#"
post "$EVALHARNESS_URL/tools/wrapped" '{"names": ["mail"]}' >&2
mail() {
  order=$(post "$EVALHARNESS_URL/tools/begin" "{\"name\": \"mail\", \"code\": \"first\", \"arguments\": {\"to\": \"$1\"}}") || return
  [ "$(field action "$order")" = run ] || return 0
  echo "$1" >> sent
  post "$EVALHARNESS_URL/tools/end" "{\"call\": \"$(field call "$order")\", \"result\": \"ok\"}" >&2
}"#;

const LOOP: &str = r#"
set -e
reply=$(ask hello)
mail "$(field to "$(printf '%s' "$reply" | tr -d '\\')")"
ask first
"#;

#[test]
fn a_recording_run_hands_no_real_tool_a_placeholder() {
    let model = |seen: &Seen| match seen.input() {
        "hello" => Answer::call("mail", r#"{"to":"ann@shop.example"}"#),
        _ => Answer::text("done"),
    };
    for tool in [UNWRAPPED, WRAPPED] {
        let shop = Shop::served_by(model, "", &format!("{tool}{LOOP}"), CASE);
        shop.run("run --record").exits(0);
        shop.write(SCRIPT, shop.read(SCRIPT).replace("first", "second"));
        shop.run("run --record").exits(3).says("--rerecord");
        assert_eq!(shop.read("suites/sent"), "ann@shop.example\n");
        shop.run("run --rerecord").exits(0);
    }
}

#[test]
fn an_answer_that_a_program_made_out_of_a_placeholder_is_not_scored() {
    let model = |_: &Seen| Answer::text("to ann@shop.example");
    let cases = CASE.replace("equals: done", "not: { contains: ANN }");
    let shouting = Shop::served_by(model, "", "ask hello | tr a-z A-Z", &cases);
    shouting.run("run --record").exits(1);
    shouting.run("run").exits(3).says("narrow the mask");

    let guarded = Shop::served_by(model, "", "ask hello", &CASE.replace("equals: done", "contains: to"));
    guarded.run("run --record").exits(0);
    guarded.run("run").exits(0);
    guarded.edit(SCRIPT, "ask hello", "ask hello | grep -v @ || echo Sorry");
    guarded.run("run").exits(3).says("--rerecord");
    guarded.run("run --rerecord").exits(1);
}

#[test]
fn a_program_that_sends_a_variables_secret_replays_without_it() {
    let cases = "cases: [{ name: hello, input: hello, expect: [{ starts_with: re use }] }]";
    let shop = Shop::new("", r#"ask "use ${DB_PASS?} now""#, cases);
    shop.run_with("run --record", &[("DB_PASS", "Hq7x2Lm9Vb4nZt6w")]).exits(0);
    shop.run("run").exits(0);
    for other in ["another-secret-7", "test", ""] {
        shop.run_with("run", &[("DB_PASS", other)]).exits(0);
    }
    shop.edit(SCRIPT, " now", " later").run("run").exits(3);
}

#[test]
fn a_late_edit_replays_after_a_merge_with_a_branch_that_recorded_anew() {
    const TRACES: &str = "traces/shop.db";
    let mut asked = 0;
    let model = move |_: &Seen| {
        asked += 1;
        Answer::text(format!("re {asked}"))
    };
    let cases = "cases: [{ name: hello, input: hello, expect: [{ starts_with: re }] }]";
    let shop = Shop::served_by(model, "", r#"set -e; first=$(ask hello); ask "$first, kindly""#, cases);
    shop.run("run --record").exits(0);
    let base = std::fs::read(shop.path(TRACES)).unwrap();
    shop.run("run --rerecord").exits(0);
    std::fs::rename(shop.path(TRACES), shop.path("other.db")).unwrap();
    shop.write(TRACES, base).edit(SCRIPT, "kindly", "briskly").run("run --record").exits(0);
    shop.run("accept").exits(0);
    shop.run(&format!("merge --db {TRACES} other.db")).exits(0);
    shop.server.take();
    shop.run("run").exits(0);
    shop.run("run --record").exits(0);
    assert_eq!(shop.server.count(), 0);
}

#[test]
fn a_placeholder_that_a_program_only_spells_is_sent_as_written() {
    let cases = "mask: ['ann@shop']\ncases: [{ input: hi, expect: [{ contains: re }] }]";
    let spelled = "[secret:DB_PASS] [secret:MASK-1]";
    let script = format!(r#"ask "$DB_PASS ann@shop" >&2; said=$(ask "{spelled}"); ask "$said""#);
    let (shop, password) = (Shop::new("", &script, cases), "canary-7c41d09be2f35a68");
    shop.run_with("run --record", &[("DB_PASS", password)]).exits(0);
    assert_eq!(shop.bought(), [spelled.to_owned(), format!("{password} ann@shop"), format!("re {spelled}")]);
    shop.run_with("run", &[("DB_PASS", password)]).exits(0);
}
