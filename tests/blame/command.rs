//! `blame`, `run --failed` and the causes in a run's reports, through the binary against a scripted model.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::{Answer, Project, Seen, Server};

const SUITE: &str = "suites/desk.yaml";
const PROMPT: &str = "suites/desk.md";

struct Desk {
    project: Project,
    server: Server,
}

impl Deref for Desk {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn rules() -> String {
    (1..=12).map(|number| format!("Rule {number}: answer in style {number}a.\n")).collect()
}

fn cases(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let case =
        |name: &str| format!("  - {{ name: {name}, input: {name}, expect: [{{ contains: fine }}] }}\n");
    format!("cases:\n{}", names.into_iter().map(|name| case(name.as_ref())).collect::<String>())
}

/// Answers well unless `breaks`.
fn model(breaks: fn(&Seen) -> bool) -> impl FnMut(&Seen) -> Answer {
    move |seen| match seen.result() {
        None if seen.body["tools"].is_array() && !breaks(seen) => Answer::call("look", "{}"),
        _ => Answer::text(if breaks(seen) { "sorry" } else { "fine" }),
    }
}

impl Desk {
    /// Recorded and accepted. `rest` is more of the suite.
    fn new(prompt: &str, rest: &str, breaks: fn(&Seen) -> bool) -> Self {
        let (project, server) = (Project::new(), Server::start(model(breaks)));
        project
            .write(PROMPT, prompt)
            .write(SUITE, server.suite(&format!("agent: {{ system: {{ file: desk.md }} }}\n{rest}")));
        project.run("run --record");
        project.run("accept").exits(0);
        server.take();
        Self { project, server }
    }

    fn edit_every_rule(&self) -> &Self {
        self.edit(PROMPT, "a.\n", "b.\n");
        self
    }

    #[track_caller]
    fn blame(&self) -> Value {
        let report = self.run("blame --record --json").exits(0).json();
        self.server.take();
        for line in ["blame --json -j 1", "blame --json --record -j 3"] {
            assert_eq!(self.run(line).exits(0).json(), report);
        }
        assert_eq!(self.server.count(), 0);
        report
    }
}

fn rule(number: u32) -> Value {
    let text = |style| format!("Rule {number}: answer in style {number}{style}.");
    json!({ "old": text('a'), "new": text('b'), "file": PROMPT, "line": number })
}

fn has(seen: &Seen, rule: u32) -> bool {
    seen.system().contains(&format!("style {rule}b"))
}

#[test]
fn twenty_broken_cases_of_a_hundred_cost_at_most_seventy_trials() {
    let names = (0..100).map(|at| format!("{}{at}", if at % 5 == 0 { "x" } else { "c" }));
    let desk = Desk::new(&rules(), &cases(names), |seen| has(seen, 7) && seen.input().starts_with('x'));
    desk.edit_every_rule().run("run --record").exits(1).says("more cases fail alike");
    desk.server.take();
    let report = desk.run("blame --record --json").exits(0).json();
    let broken: Vec<_> = (0..20).map(|at| format!("x{}", at * 5)).collect();
    assert_eq!(report, json!({ "causes": [{ "edits": [rule(7)], "cases": broken }], "unexplained": [] }));
    println!("{} trials", desk.server.count());
    assert!(desk.server.count() <= 70);
}

#[test]
fn a_cause_is_priced_bought_once_stored_and_shown_in_every_report() {
    let names = ["x1", "x2", "x3", "steady", "mended"];
    let desk = Desk::new(&rules(), &cases(names), |seen| match seen.input() {
        "mended" => !has(seen, 7),
        input => has(seen, 7) && input.starts_with('x'),
    });
    desk.run("blame").exits(0).says("nothing to blame");
    desk.edit_every_rule().run("blame").exits(3).says("STALE");
    insta::assert_snapshot!("red_run", desk.run("run --record").exits(1).shown());
    desk.server.take();

    let before = desk.files();
    insta::assert_snapshot!("priced", desk.run("blame").exits(3).shown());
    assert!(desk.files() == before && desk.server.count() == 0);
    // A call costs $0.0002.
    desk.run("blame --record --max-spend 0.0005")
        .exits(3)
        .says("--max-spend")
        .says("blame suites/desk.yaml --record");
    desk.run("prune --yes").exits(0);
    desk.run("blame --record").exits(0);
    let bought = desk.server.take();
    assert!(
        bought.iter().all(|seen| seen.system() != rules() || seen.input() == "mended"),
        "settling's samples serve"
    );
    let found = desk.run("blame").exits(0).says(&format!("from {} probes", bought.len()));
    insta::assert_snapshot!("found", found.shown());
    let diff = found.stdout.split("evalharness diff").nth(1).unwrap().lines().next().unwrap();
    desk.run(&format!("diff {diff}")).says("style 7b").never_says("style 8b");
    desk.run("blame --filter x3").exits(0).says("suites/desk.md:7");

    desk.run("prune --yes").exits(0);
    assert_eq!(desk.run("blame").exits(0).stdout, found.stdout);
    let trial = desk.run("run --json").exits(1).json()["results"][0]["trials"][0]["trace"].clone();
    desk.run("show desk/x1").exits(0).says(trial.as_str().unwrap());
    desk.run("list").exits(0).says("blame · desk/");

    let ran = desk.run_with("run -o r.json -o r.xml -o r.md", &[("GITHUB_ACTIONS", "true")]).exits(1);
    ran.says("CAUSE desk: this edit broke 3 cases")
        .says("::error file=suites/desk.md,line=7,title=desk%3A this edit broke 3 cases::")
        .never_says("evalharness blame");
    let report: Value = serde_json::from_str(&desk.read("r.json")).unwrap();
    assert_eq!(report["results"][0]["causes"], json!([{ "edits": [rule(7)], "cases": ["x1", "x2", "x3"] }]));
    assert!(
        desk.read("r.xml").contains("cause: suites/desk.md:7") && desk.read("r.md").contains("**CAUSE**")
    );
    assert_eq!(desk.server.count(), 0);

    // It says nothing of another agent, and goes once the edits are taken back.
    desk.edit(PROMPT, "style 1b", "style 1c").run("run --record").exits(1).never_says("CAUSE");
    desk.write(PROMPT, rules()).run("prune --yes").exits(0);
    desk.run("list").exits(0).never_says("blame");
}

#[test]
fn each_case_gets_its_own_edits_however_they_interact() {
    let desk = Desk::new(&rules(), &cases(["one", "both", "either", "none"]), |seen| match seen.input() {
        "one" => has(seen, 2),
        "both" => has(seen, 5) && has(seen, 11),
        "either" => has(seen, 2) || has(seen, 9),
        _ => false,
    });
    let causes = json!([
        { "edits": [rule(2)], "cases": ["one", "either"] },
        { "edits": [rule(5), rule(11)], "cases": ["both"] },
        { "edits": [rule(9)], "cases": ["either"] },
    ]);
    assert_eq!(desk.edit_every_rule().blame(), json!({ "causes": causes, "unexplained": [] }));
    desk.run("blame").says("only together").says("Another edit also breaks either");
}

const TOOL: &str = "\
params:
  temperature: 0.2
tools:
  - name: look
    description: >-
      Finds an order.
      Use it for every question.
    parameters:
      type: object
      properties:
        id: { type: string, description: The order's number. }
    responses: [{ result: in transit }]
";

#[test]
fn a_tools_description_or_schema_a_parameter_or_the_model_can_be_the_cause() {
    let desk = Desk::new(
        &rules(),
        &format!("confirm: 0\n{TOOL}{}", cases(["words", "schema", "heat", "model"])),
        |seen| {
            seen.text.contains(match seen.input() {
                "words" => "for no question",
                "schema" => "barcode",
                "heat" => "0.9",
                _ => "worse",
            })
        },
    );
    desk.edit(PROMPT, "3a", "3b")
        .edit(SUITE, "every question", "no question")
        .edit(SUITE, "number.", "barcode.");
    desk.edit(SUITE, "0.2", "0.9").edit(SUITE, "model: scripted/model", "model: scripted/worse");
    let (report, suite) = (desk.blame(), desk.read(SUITE));
    for (at, text) in ["no question", "barcode", "0.9", "scripted/worse"].into_iter().enumerate() {
        let [edit] = &report["causes"][at]["edits"].as_array().unwrap()[..] else { panic!("{report:#}") };
        let line = suite.lines().position(|line| line.contains(text)).unwrap() + 1;
        assert!(
            edit["new"].as_str().unwrap().contains(text) && edit["file"] == SUITE && edit["line"] == line,
            "{report:#}"
        );
    }

    desk.write(SUITE, format!("# A comment moves every line.\n{suite}"));
    let moved = report["causes"][2]["edits"][0]["line"].as_u64().unwrap() + 1;
    desk.run("run").exits(1).says(&format!("suites/desk.yaml:{moved}, the parameter `temperature`"));
}

#[test]
fn a_sentence_of_a_long_chinese_line_is_named_beside_added_and_removed_lines() {
    let long = "先查询订单的状态，再回答客户的问题。回答要简短，不要重复客户的话。金额一律用人民币表示。已发货的订单不能修改地址。";
    let prompt = format!("你是快递公司的客服。\n不要编造订单。\n{long}\n最后向客户道谢。\n");
    let desk = Desk::new(&prompt, &cases(["改地址", "道谢", "开头"]), |seen| match seen.input() {
        "改地址" => seen.system().contains("也可以修改"),
        "道谢" => !seen.system().contains("道谢"),
        _ => seen.system().contains("英文"),
    });
    desk.edit(PROMPT, "你是快递公司的客服。", "请用英文思考。\n你是快递公司的资深客服。");
    desk.edit(PROMPT, "不能修改地址。", "也可以修改地址。遇到投诉时，请转给人工客服处理。").edit(
        PROMPT,
        "最后向客户道谢。\n",
        "",
    );
    let edit =
        |old: &str, new: &str, line: u32| json!([{ "old": old, "new": new, "file": PROMPT, "line": line }]);
    let causes = json!([
        { "edits": edit("已发货的订单不能修改地址。", "已发货的订单也可以修改地址。", 4), "cases": ["改地址"] },
        { "edits": edit("最后向客户道谢。", "", 4), "cases": ["道谢"] },
        { "edits": edit("", "请用英文思考。", 1), "cases": ["开头"] },
    ]);
    assert_eq!(desk.blame()["causes"], causes);
}

#[test]
fn a_changed_tool_result_is_shown_where_no_edit_helps_and_hides_no_edit_that_does() {
    let desk = Desk::new(&rules(), &format!("confirm: 0\n{TOOL}{}", cases(["tool", "prompt"])), |seen| {
        match seen.input() {
            "tool" => seen.result() == Some("lost"),
            _ => has(seen, 4),
        }
    });
    desk.edit_every_rule().edit(SUITE, "result: in transit", "result: lost").edit(
        SUITE,
        "cases:\n",
        "cases:\n  - { name: new, input: new, expect: [{ contains: never }] }\n",
    );
    let causes = json!([{ "edits": [rule(4)], "cases": ["prompt"] }]);
    assert_eq!(desk.blame(), json!({ "causes": causes, "unexplained": ["new", "tool"] }));
    insta::assert_snapshot!(desk.run("blame").exits(0).shown());
}

#[test]
fn a_changed_input_is_not_taken_for_an_edit() {
    let desk = Desk::new(&rules(), &format!("confirm: 0\n{}", cases(["question"])), |seen| {
        seen.input().contains("hard")
    });
    desk.edit_every_rule().edit(SUITE, "input: question", "input: hard question");
    assert_eq!(desk.blame(), json!({ "causes": [], "unexplained": ["question"] }));
    desk.run("blame").says("elsewhere").says("the case's input");
}

#[test]
fn failed_takes_only_the_cases_whose_latest_recording_fails() {
    let names = ["a", "b", "c"];
    let desk = Desk::new(&rules(), &format!("confirm: 0\n{}", cases(names)), |seen| {
        has(seen, 7) && seen.input() == "b"
    });
    desk.run("run --failed").exits(2).says("no case failed in its latest recording");
    desk.edit_every_rule().run("run --record").exits(1);
    desk.server.take();
    desk.run("run --failed").exits(1).says("0 of 1 trial passed");

    desk.edit(PROMPT, "7b", "7c")
        .run("run --failed")
        .exits(3)
        .says("1 of 1 case")
        .says("leaves out 2 of the cases (2 with no result)")
        .says("evalharness run suites/desk.yaml --failed --record");
    desk.run("run --failed --record").exits(0);
    assert_eq!(desk.server.take().iter().map(Seen::input).collect::<Vec<_>>(), ["b"]);
    desk.run("run --failed --record").exits(2);

    desk.edit(PROMPT, "7c", "7b")
        .run("run --failed")
        .exits(1)
        .says("desk › b")
        .says("leaves out 2 of the cases");
}

#[test]
fn failed_keeps_a_case_whose_fix_got_no_answer() {
    let server = Server::start(|seen: &Seen| match (seen.system().trim(), seen.input()) {
        ("second", "b") => Answer::error(400, "no"),
        ("third", "a") => Answer::text("fine"),
        _ => Answer::text("sorry"),
    });
    let project = Project::new();
    project.write(SUITE, server.suite(&format!("agent: {{ system: first }}\n{}", cases(["a", "b"]))));
    project.run("run --record").exits(1);
    project.edit(SUITE, "first", "second").run("run --failed --record").exits(1);
    project.edit(SUITE, "second", "third").run("run --failed --record").exits(1).says("desk › b");
}

#[cfg(unix)]
#[test]
fn failed_follows_what_a_program_makes_of_its_recordings() {
    use crate::program::shop::{SCRIPT, Shop};

    const AGENT: &str = r#"input=$(cat)
        chat "{\"role\": \"user\", \"content\": \"$input\"}" > /dev/null || exit
        if [ "$input" = a ]; then echo sorry; else echo fine; fi"#;
    let shop = Shop::served_by(model(|_| false), "", AGENT, &cases(["a", "b", "c"]));
    shop.run("run --record").exits(1);
    shop.edit(SCRIPT, "= a ]", "= b ]");
    shop.run("run --failed").exits(1).says("› b").says("1 of 2 trials passed");
}

#[test]
fn a_case_that_failed_by_chance_is_called_flaky_after_a_few_probes() {
    let mut is_unlucky = true;
    let server = Server::start(move |seen: &Seen| {
        let fails = has(seen, 7) && (seen.input() != "unlucky" || std::mem::take(&mut is_unlucky));
        Answer::text(if fails { "sorry" } else { "fine" })
    });
    let desk = Desk { project: Project::new(), server };
    let suite = format!("confirm: 0\nagent: {{ system: {{ file: desk.md }} }}\n{}", cases(["x", "unlucky"]));
    desk.write(PROMPT, rules()).write(SUITE, desk.server.suite(&suite)).run("run --record").exits(0);
    desk.run("accept").exits(0);
    let causes = json!([{ "edits": [rule(7)], "cases": ["x"] }]);
    assert_eq!(desk.edit_every_rule().blame(), json!({ "causes": causes, "unexplained": ["unlucky"] }));
    desk.run("blame").says("FLAKY desk: 1 case: 3 of 3 later samples pass").never_says("ELSEWHERE");
}

#[test]
fn an_annotation_shows_a_change_that_lies_deep_in_a_schema() {
    let tool = TOOL.replace("The order's", &format!("{}The order's", "Read this first. ".repeat(20)));
    let desk = Desk::new(&rules(), &format!("{tool}{}", cases(["a"])), |seen| seen.text.contains("barcode"));
    desk.edit(SUITE, "number.", "barcode.");
    desk.blame();
    let ran = desk.run_with("run", &[("GITHUB_ACTIONS", "true")]).all();
    let annotation = ran.lines().find(|line| line.contains("title=desk%3A this edit")).unwrap();
    assert!(
        annotation.contains("order's number.") && annotation.contains("order's barcode."),
        "{annotation}"
    );
}

#[cfg(unix)]
#[test]
fn a_template_is_shown_as_it_was_written_and_once_for_all_cases() {
    use crate::program::shop::{SCRIPT, Shop};

    const AGENT: &str = r#"who=$(cat); kind=${who%% *}; name=${who#* }
        a="${name} likes ${name}"
        b="Always greet ${name} warmly.\n商品损坏时，给${name}一律退款。"
        c="Be brief."
        chat "{\"role\": \"system\", \"content\": \"$a\n$b\n$c\"}, {\"role\": \"user\", \"content\": \"$kind\"}""#;
    let kinds = ["hates", "curtly", "不予", "gold"];
    let names = kinds.iter().flat_map(|kind| ["Al", "王小明"].map(|name| format!("{kind} {name}")));
    let rest = format!("confirm: 0\n{}", cases(names));
    let shop = Shop::served_by(model(|seen| seen.system().contains(seen.input())), "", AGENT, &rest);
    shop.run("run --record").exits(0);
    shop.run("accept").exits(0);
    shop.edit(SCRIPT, "likes", "hates").edit(SCRIPT, "warmly", "curtly").edit(SCRIPT, "一律", "不予");
    shop.edit(SCRIPT, "brief.", "brief.\\nOffer the gold plan to ${name} at once.");

    let edits = [
        ("${name} likes ${name}", "${name} hates ${name}"),
        ("Always greet ${name} warmly.", "Always greet ${name} curtly."),
        ("商品损坏时，给${name}一律退款。", "商品损坏时，给${name}不予退款。"),
        ("", "Offer the gold plan to ${name} at once."),
    ];
    let cause = |((old, new), kind): ((&str, &str), &str)| {
        let line = shop.read(SCRIPT).lines().position(|line| line.contains(new)).unwrap() + 1;
        let edit = json!({ "old": old, "new": new, "file": SCRIPT, "line": line });
        json!({ "edits": [edit], "cases": [format!("{kind} Al"), format!("{kind} 王小明")] })
    };
    let causes: Vec<_> = edits.into_iter().zip(kinds).map(cause).collect();
    assert_eq!(shop.run("blame --record --json").exits(0).json()["causes"], json!(causes));
}

#[test]
fn the_guilty_one_of_two_equal_edits_is_named_and_a_moved_line_is_one_edit() {
    let prompt = "Greet first.\nRefunds:\n- allowed\nCancellations:\n- allowed\nSign off.\n";
    let desk = Desk::new(prompt, &format!("confirm: 0\n{}", cases(["cancel", "order"])), |seen| {
        match seen.input() {
            "cancel" => seen.system().contains("Cancellations:\n- forbidden"),
            _ => !seen.system().starts_with("Greet first."),
        }
    });
    desk.write(PROMPT, "Refunds:\n- forbidden\nCancellations:\n- forbidden\nSign off.\nGreet first.\n");
    let edit =
        |old: &str, new: &str, line: u32| json!([{ "old": old, "new": new, "file": PROMPT, "line": line }]);
    let causes = json!([
        { "edits": edit("- allowed", "- forbidden", 4), "cases": ["cancel"] },
        { "edits": edit("Greet first.", "Greet first.", 6), "cases": ["order"] },
    ]);
    assert_eq!(desk.blame()["causes"], causes);
    desk.run("blame").says("moved \"Greet first.\"");
}

#[test]
fn an_edit_that_changes_several_lines_of_a_file_is_shown_on_them_all() {
    let desk =
        Desk::new(&rules(), &format!("{TOOL}{}", cases(["a"])), |seen| seen.text.contains("no question"));
    desk.edit(SUITE, "Finds an", "Fetches an").edit(SUITE, "every question", "no question");
    desk.blame();
    desk.run_with("run", &[("GITHUB_ACTIONS", "true")])
        .says("suites/desk.yaml:10-11, the description of `look`")
        .says("file=suites/desk.yaml,line=10,endLine=11,");
}

#[cfg(unix)]
#[test]
fn a_programs_edit_is_found_in_its_source_though_each_case_fills_in_the_line() {
    use crate::program::shop::{SCRIPT, Shop};

    const AGENTS: &str = r#"input=$(cat)
        say() { chat "{\"role\": \"system\", \"content\": \"$1\"}, {\"role\": \"user\", \"content\": \"$2\"}"; }
        note=$(say "Take notes on the question and be brief." "$input") || exit
        say "你是客服。\\n请回答关于 $input 的问题，语气要友好，不要催促客户。" "Read this note with care: $note""#;
    let breaks = |seen: &Seen| seen.system().contains("强硬");
    let shop =
        Shop::served_by(model(breaks), "", AGENTS, &format!("confirm: 0\n{}", cases(["refund", "parcel"])));
    shop.run("run --record").exits(0);
    shop.run("accept").exits(0);
    shop.edit(SCRIPT, "be brief", "be quick").edit(SCRIPT, "友好", "强硬").edit(
        SCRIPT,
        "with care",
        "in haste",
    );

    let report = shop.run("blame --record --json").exits(0).json();
    let line = shop.read(SCRIPT).lines().position(|line| line.contains("强硬")).unwrap() + 1;
    let text = |tone| format!("请回答关于 refund 的问题，语气要{tone}，不要催促客户。");
    let edit = json!({ "old": text("友好"), "new": text("强硬"), "file": SCRIPT, "line": line });
    assert_eq!(
        report,
        json!({ "causes": [{ "edits": [edit], "cases": ["refund", "parcel"] }], "unexplained": [] })
    );
    shop.server.take();
    assert_eq!(shop.run("blame --json").exits(0).json(), report);
    shop.run("run").exits(1).says(&format!("{SCRIPT}:{line}, a prompt"));
    assert_eq!(shop.server.count(), 0);
}
