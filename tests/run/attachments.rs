//! Images and PDFs in cases.

use serde_json::{Value, json};

use crate::support::{Answer, Project, Seen, Server};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
const PNG_URL: &str = "data:image/png;base64,iVBORw0KGgo=";
const OTHER_PNG: &[u8] = b"\x89PNG\r\n\x1a\nother";
const PDF: &[u8] = b"%PDF-1.4";
const PDF_URL: &str = "data:application/pdf;base64,JVBERi0xLjQ=";
const CASE: &str = "
cases:
  - name: label
    input: [Which shelf?, { image: label.png }, { file: invoice.pdf }]
    expect: [{ contains: B12 }]
";

fn shop(rest: &str) -> (Server, Project) {
    let server = Server::start(|seen| match seen.system() {
        system if system.starts_with("You grade") => Answer::text("VERDICT: PASS"),
        system if system.contains("plan") => Answer::text(r#"{"steps": ["Read it"]}"#),
        "Be rude." => Answer::text("No."),
        _ => Answer::text("B12"),
    });
    let project = Project::new();
    project
        .write("suites/s.yaml", server.suite(rest))
        .write("suites/label.png", PNG)
        .write("suites/invoice.pdf", PDF);
    (server, project)
}

fn last_content(seen: &Seen) -> &Value {
    &seen.body["messages"].as_array().unwrap().last().unwrap()["content"]
}

#[test]
fn each_protocol_gets_them_in_its_own_form() {
    let (server, project) = shop(CASE);
    let (suite, mut sent) = (project.read("suites/s.yaml"), String::new());
    for (protocol, field) in [
        ("openai-chat", "messages"),
        ("openai-responses", "input"),
        ("anthropic", "messages"),
        ("gemini", "contents"),
    ] {
        project.write("suites/s.yaml", suite.replace("openai-chat", protocol)).run("run --record");
        sent += &format!("{protocol}\n{}\n", server.take()[0].body[field]);
    }
    insta::assert_snapshot!(sent);
}

#[test]
fn a_changed_file_is_stale_and_is_no_edit_of_the_prompt() {
    let (server, project) = shop(&format!("agent: {{ system: Be kind. }}{CASE}"));
    project.run("run --record").exits(0);
    project.run("accept").exits(0);
    for (file, was, other) in [("suites/label.png", PNG, OTHER_PNG), ("suites/invoice.pdf", PDF, b"%PDF-1.5")]
    {
        project.write(file, other).run("run").exits(3).says("STALE");
        project.write(file, was).run("run").exits(0);
    }
    server.take();
    project.write("suites/label.png", OTHER_PNG).edit("suites/s.yaml", "Be kind.", "Be rude.");
    project.run("run --record").exits(1).says("the accepted agent cannot be run");
    assert!(server.take().iter().all(|seen| !seen.text.contains(PNG_URL)));
}

#[test]
fn turns_history_and_a_plans_steps_show_them() {
    let cases = "
cases:
  - history: [{ role: user, content: [{ image: label.png }] }, { role: assistant, content: Seen. }]
    turns: [[And this?, { file: invoice.pdf }], { input: { image: label.png } }]
    expect: [{ contains: B12 }]
";
    let (server, project) = shop(cases);
    project.run("run --record").exits(0);
    let last = server.take().pop().unwrap().text;
    assert_eq!([PNG_URL, PDF_URL].map(|url| last.matches(url).count()), [2, 1]);

    let (server, project) = shop(&format!("agent: {{ loop: plan }}{CASE}"));
    project.run("run --record").exits(0);
    let sent = server.take();
    assert!(sent[0].text.contains("User shows a PDF.") && sent[1].text.contains(PNG_URL));
}

#[test]
fn a_judge_is_shown_them_in_a_suite_and_on_a_stored_trace() {
    let (server, project) =
        shop(&format!("expect: [{{ judge: {{ rubric: Right., model: scripted/model }} }}]{CASE}"));
    for line in ["run --record", "score suites/s.yaml --record"] {
        project.run(line).exits(0);
        let question = server.take().pop().unwrap().text;
        assert!([PNG_URL, PDF_URL, "attachment 2"].iter().all(|part| question.contains(part)), "{question}");
    }
    project.edit("suites/s.yaml", "rubric:", "attachments: false, rubric:").run("run --record").exits(0);
    assert!(server.take()[0].input().contains(r#""pdf":"not shown here""#));
}

#[test]
fn promote_writes_them_beside_the_new_suite() {
    let history =
        "history: [{ role: user, content: [Hi, { image: label.png }] }, { role: assistant, content: Seen. }]";
    let (server, project) = shop(&CASE.replace("input:", &format!("{history}\n    input:")));
    project.run("run --record").exits(0);
    let sent = server.take().remove(0).body;
    project.run("promote s/label --to suites/new/t.yaml").exits(0).says("runs offline").says("/invoice.pdf");
    project.run("run suites/new/t.yaml").exits(0);
    project.run("run suites/new/t.yaml --rerecord").exits(0);
    assert_eq!(server.take()[0].body["messages"], sent["messages"]);
    assert!(!project.read("suites/new/t.yaml").contains("base64"));
}

#[test]
fn a_row_names_only_images_and_pdfs_inside_the_project() {
    let entry = "cases: [{ dataset: ../data/d.csv, input: ['{{ q }}', { file: '{{ f }}' }], expect: [{ contains: B12 }] }]";
    let ((server, project), elsewhere) = (shop(entry), Project::new());
    elsewhere.write("private.png", PNG);
    let with_cell =
        |cell: &str| project.write("data/d.csv", format!("q,f\nWhich?,{cell}\n")).run("run --record");
    project.write("data/near.png", PNG).write("notes.txt", "private").write("renamed.png", "private");
    for cell in ["near.png", "label.png"] {
        with_cell(cell).exits(0);
    }
    let shown = json!([{ "type": "text", "text": "Which?" }, { "type": "image_url", "image_url": { "url": PNG_URL } }]);
    assert_eq!(server.take().iter().map(last_content).collect::<Vec<_>>(), [&shown]);

    let outside = elsewhere.path("private.png");
    let beside = format!("../../{}/private.png", outside.parent().unwrap().file_name().unwrap().display());
    let mut cells = vec![outside.to_str().unwrap(), &beside, "../../nothing.png"];
    #[cfg(unix)]
    cells.extend(std::os::unix::fs::symlink(&outside, project.path("data/link.png")).map(|()| "link.png"));
    for cell in cells {
        with_cell(cell).exits(2).says("is outside the project").says("row 1");
    }
    for cell in ["../notes.txt", "../renamed.png"] {
        with_cell(cell).exits(2).says("it is not a PNG");
    }
    project.write("data/label.png", OTHER_PNG);
    with_cell("label.png").exits(2).says("could mean data/label.png or suites/label.png");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_rows_own_list_is_parts_only_if_it_names_an_attachment() {
    let (server, project) =
        shop("cases: [{ dataset: d.jsonl, input: '{{ q }}', expect: [{ contains: B12 }] }]");
    let rows = [
        json!([1, 2]),
        json!({ "image": "nginx" }),
        json!([{ "file": "s.yaml" }]),
        json!(["Hi", { "image": "label.png" }]),
    ];
    project.write("suites/d.jsonl", rows.each_ref().map(|q| json!({ "q": q }).to_string()).join("\n"));
    project.run("run --record --jobs 1").exits(0);
    let sent = server.take();
    assert!(sent.iter().zip(&rows[..3]).all(|(seen, row)| seen.input() == row.to_string().as_str()));
    assert_eq!(last_content(&sent[3])[1]["image_url"]["url"], PNG_URL);
}

#[cfg(unix)]
#[test]
fn a_worker_gets_them_as_content_and_a_one_shot_program_is_refused() {
    let (_server, project) = shop(&format!("agent: {{ command: [sh, agent.sh], io: jsonl }}{CASE}"));
    project.write(
        "suites/agent.sh",
        "read -r line; printf %s \"$line\" > heard.json; echo '{\"output\": \"B12\"}'",
    );
    project.run("run --record");
    let heard: Value = serde_json::from_str(&project.read("suites/heard.json")).unwrap();
    assert_eq!(
        (&heard["input"], &heard["content"][2]["file"]["file_data"]),
        (&json!("Which shelf?"), &json!(PDF_URL))
    );
    project.edit("suites/s.yaml", ", io: jsonl", "").run("run").exits(2).says("reads only text");
}
