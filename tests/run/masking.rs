//! A `mask` keeps values out of the trace, and changes nothing that happens.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::desk::trials;
use super::secrets::stored;
use crate::support::{Answer, Project, Server};

pub const SUITE: &str = "suites/desk.yaml";
const MASKS: &str = r#"mask: ['[a-z0-9]+@shop\.example', '4000\d{8,12}', '«[^»]*»']"#;

/// A suite with one case and the URL tool `look`. `settings` are top-level lines.
pub fn project(server: &Server, input: &str, settings: &str) -> Project {
    let tool = "tools: [{ name: look, description: Look., parameters: { type: object }, url: $SERVER/look }]";
    let tool = if settings.contains("tools:") { "" } else { tool };
    let expect = if settings.contains("expect:") { "" } else { "expect: [{ contains: Done }]" };
    let suite = format!("{tool}\n{expect}\n{settings}\ncases: [{{ name: a, input: {} }}]\n", json!(input));
    let project = Project::new();
    project.write(SUITE, server.suite(&suite));
    project
}

/// The model calls `look` with `arguments`, gets `result`, and gives `answer`.
pub fn looks_once(arguments: impl ToString, result: &str, answer: &str) -> Server {
    let (arguments, result, answer) = (arguments.to_string(), result.to_owned(), answer.to_owned());
    Server::start(move |seen| match seen.round() {
        _ if !seen.is_chat() => Answer::raw(200, result.clone()),
        1 => Answer::call("look", &arguments),
        _ => Answer::text(&answer),
    })
}

fn bodies(server: &Server) -> Vec<String> {
    server.take().into_iter().map(|seen| seen.text).collect()
}

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "[ab]{1,2}@shop\\.example",
        "40001234567[89]{1,4}",
        "«hush[那\"\\\\\n/]{0,3}»",
        "[ ,那\"\\\\\n%{}\\[\\]:]{1,3}",
    ];
    prop::collection::vec((piece, "[ 。]"), 1..5)
        .prop_map(|pieces| pieces.into_iter().map(|(a, b)| a + &b).collect())
}

/// JSON as Rust or as Python writes it.
fn json_text() -> impl Strategy<Value = String> {
    (text(), text(), 400012345678_u64..400012345680, any::<bool>()).prop_map(
        |(note, inner, card, is_ascii)| {
            let json =
                json!({ "note": note, "cards": [card, 7], "nested": json!({ "to": inner }).to_string() });
            let escape = |letter: char| match is_ascii && !letter.is_ascii() {
                true => format!("\\u{:04x}", u32::from(letter)),
                false => letter.into(),
            };
            json.to_string().chars().map(escape).collect()
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn a_masked_run_sends_the_model_and_the_tools_the_same_bytes(
        input in text(),
        arguments in json_text(),
        result in prop_oneof![text(), json_text()],
        limit in prop_oneof![Just(10_000), 8..120],
        is_canned: bool,
        writes_actions: bool,
    ) {
        let output = result.clone();
        let server = Server::start(move |seen| match seen.round() {
            _ if !seen.is_chat() => Answer::raw(200, output.clone()),
            1 | 2 if writes_actions => Answer::text(format!("ACTION: look {arguments}")),
            1 => Answer::call("look", &arguments),
            2 => Answer::call("look", json!({ "again": seen.result() })),
            _ => Answer::text("Done."),
        });
        let kind = if writes_actions { "action" } else { "tools" };
        let backend = if is_canned { format!("responses: [{{ result: {} }}]", json!(result)) } else { "url: $SERVER/look".into() };
        let settings = format!(
            "agent: {{ loop: {kind}, context: {{ max_result_chars: {limit} }} }}\n\
             tools: [{{ name: look, description: Look., {backend}, parameters: \
             {{ type: object, properties: {{ cards: {{ items: {{ type: integer }} }} }} }} }}]"
        );
        project(&server, &input, &settings).run("run --record").exits(0);
        let unmasked = bodies(&server);

        let masked = project(&server, &input, &format!("{settings}\n{MASKS}"));
        let recorded = masked.run("run --record --json").exits(0);
        prop_assert_eq!(bodies(&server), unmasked);
        prop_assert_eq!(trials(&masked.run("run --json").exits(0)), trials(&recorded));
        // The model may repeat the part of a value that a cut left, which no pattern matches.
        if limit == 10_000 || writes_actions {
            let stored = stored(&masked);
            prop_assert!(!["@shop", "40001234567", "hush"].iter().any(|value| stored.contains(value)), "{stored}");
        }
    }
}

#[test]
fn no_two_values_share_a_placeholder_and_each_is_known_again() {
    let everyone: Vec<String> = (0..1500).map(|number| format!("user{number}@shop.example")).collect();
    let server = looks_once(json!({ "to": everyone }), &everyone.join("\n"), "Done.");
    let project = project(&server, "Write to user655@shop.example and user590@shop.example.", MASKS);
    project.run("run --record").exits(0);
    let sent = server.take();
    assert_eq!(sent[1].body["to"], json!(everyone));
    assert_eq!(sent[2].result(), Some(&*everyone.join("\n")));
    project.run("run").exits(0);
}

#[test]
fn a_placeholder_says_nothing_of_its_value_and_an_edit_is_still_noticed() {
    let server = looks_once("{}", "ok", "Done.");
    let shown = ["ann", "bob"].map(|name| {
        let project = project(
            &server,
            "Hello.",
            &format!("agent: {{ system: Ask {name}@shop.example for help }}\n{MASKS}"),
        );
        project.run("run --record").exits(0);
        project.run("show last --round 1").says("Ask [secret:MASK-1]");
        project.edit(SUITE, "system: Ask", "system: Kindly. Ask").run("run").exits(3).never_says("MASK-2");
        project.edit(SUITE, "Kindly. ", "");
        project.edit(SUITE, name, "eve").run("run").exits(3).says("stale").never_says("@shop");
        let exported: Value = serde_json::from_str(&project.run("export last").stdout).unwrap();
        exported.to_string()
    });
    for exported in shown {
        let check = exported.split("\"check\":").nth(1).unwrap().split([',', '}']).next().unwrap();
        assert!(check.parse::<u32>().unwrap() < 256, "{check}");
    }
}

#[test]
fn no_edit_to_a_short_masked_value_goes_unnoticed() {
    let server = Server::start(|_| Answer::text("Done."));
    let project = project(&server, "Hello.", "agent: { system: Refund 10 dollars. }\nmask: ['\\b\\d\\d\\b']");
    project.run("run --record").exits(0);
    project.run("run").exits(0);
    for amount in 11..40 {
        project.edit(SUITE, &format!("Refund {}", amount - 1), &format!("Refund {amount}"));
        project.run("run").exits(3).says("stale");
    }
}

#[test]
fn a_placeholder_that_a_case_holds_as_text_is_given_to_no_value() {
    let server = looks_once("{}", "", "Done.");
    let tools = "tools: [{ name: look, description: Look., responses: [{ result: '[secret:MASK-1]' }] }]";
    let project = project(&server, "I am ann@shop.example.", &format!("{MASKS}\n{tools}"));
    project.run("run --record").exits(0);
    assert_eq!(server.take()[1].result(), Some("[secret:MASK-1]"));
    project.run("run").exits(0);
}

#[test]
fn a_schema_a_canned_answer_and_an_approval_go_by_the_real_value() {
    let settings = format!(
        "{MASKS}
approve: [{{ when: bob@shop.example, answer: false }}, {{ when: ann@shop.example, answer: true }}]
tools:
  - name: look
    description: Look.
    approval: true
    parameters: {{ type: object, properties: {{ to: {{ pattern: '@' }}, card: {{ type: integer }} }} }}
    responses: [{{ when: {{ to: bob@shop.example }}, result: Bob }}, {{ when: {{ to: ann@shop.example }}, result: Ann }}]"
    );
    for (to, result) in
        [("ann@shop.example", "Ann"), ("bob@shop.example", "not approved"), ("«x»", "do not fit")]
    {
        let server = looks_once(json!({ "to": to, "card": 4000123412341234_u64 }), "", "Done.");
        let project = project(&server, "Hello.", &settings);
        let recorded = project.run("run --record --json").exits(0);
        assert!(server.take()[1].result().unwrap().contains(result));
        assert_eq!(trials(&project.run("run --json").exits(0)), trials(&recorded));
    }
}

#[test]
fn a_mask_added_later_is_announced_and_applied_by_the_next_recording_run() {
    let server =
        looks_once(json!({ "to": "ann@shop.example" }), "card 4000123412341234", "Done, bob@shop.example.");
    let project = project(&server, "I am ann@shop.example.", "expect: [{ not: { contains: sorry } }]");
    project.run("run --record").exits(0);
    server.take();

    project.edit(SUITE, "\ncases:", &format!("\n{MASKS}\ncases:"));
    project
        .run("run")
        .exits(0)
        .says("holds a secret or text that `mask` now covers; `run --record` removes it");
    project.run("run --record").exits(0).says("masked 1 earlier recording in");
    let stored = stored(&project);
    assert!(!stored.contains("@shop") && !stored.contains("40001234"));
    let files = project.files();
    project.run("run").exits(0).never_says("`mask`");
    project.run("run --record").exits(0).never_says("masked");
    assert_eq!((server.count(), project.files() == files), (0, true));
}

#[test]
fn a_trial_resumes_past_a_signed_link_or_names_the_cure() {
    for is_read_only in [true, false] {
        let (mut links, mut is_down) = (0, true);
        let server = Server::start(move |seen| match seen.round() {
            _ if !seen.is_chat() => {
                links += 1;
                Answer::raw(
                    200,
                    format!("https://files.example/?t=eyJ{0}.eyJ{0}.{0}{0}{links}", "aB3d".repeat(3)),
                )
            }
            1 => Answer::call("look", "{}"),
            _ if std::mem::take(&mut is_down) => Answer::error(400, "try later"),
            _ => Answer::text("Done."),
        });
        let project = project(&server, "Hello.", "");
        project.edit(SUITE, "description:", &format!("read_only: {is_read_only}, description:"));
        project.run("run --record").exits(3);
        server.take();
        if is_read_only {
            project.run("run --record").exits(0);
        } else {
            project.run("run --record").exits(3).says("`--record --live-tools`");
            assert_eq!(server.count(), 0);
            project.run("run --record --live-tools").exits(0);
        }
        let sent = server.take();
        assert!(sent.len() == 2 && sent[1].result().unwrap().ends_with("aB3d2"), "{sent:?}");
        project.run("run").exits(0);
    }
}

#[test]
fn a_fork_of_an_import_restores_a_secret_or_refuses() {
    const TOKEN: &[(&str, &str)] = &[("SHOP_TOKEN", "canary-7c41d09be2f35a68")];
    let server = Server::start(|_| Answer::text("Done."));
    let project = project(&server, "Hello.", "");
    let said = format!("Use {}.", TOKEN[0].1);
    let messages = json!([{ "role": "user", "content": said }, { "role": "assistant", "content": "No." }]);
    project.write("chat.json", json!({ "model": "m", "messages": messages }).to_string());
    project.run_with("import chat.json", TOKEN).exits(0);
    let fork = "fork last --round 1 --model scripted/model --suite suites/desk.yaml";
    project.run(fork).exits(2).says("[secret:SHOP_TOKEN]");
    assert_eq!(server.count(), 0);
    project.run_with(fork, TOKEN).exits(0);
    assert_eq!(server.take()[0].input(), said);
}

#[test]
fn text_that_spells_a_placeholder_stays_text() {
    let spelled = "[secret:MASK-1] [secret:DB_PASS] [secret:MASK-1:text] [secret:MASK-1:0..3]";
    let password = [("DB_PASS", "canary-7c41d09be2f35a68")];
    let sent = |settings: &str, variables: &[(&str, &str)]| {
        let server = looks_once(json!({ "to": spelled }), &format!("{spelled} {}", password[0].1), "Done.");
        let project = project(&server, "I am ann@shop.example.", settings);
        project.run_with("run --record", variables).exits(0);
        let sent = bodies(&server);
        project.run("run").exits(0);
        // Going on from the recording sends the same again.
        project.edit(
            SUITE,
            r#"input: "I am ann@shop.example.""#,
            r#"turns: ["I am ann@shop.example.", More.]"#,
        );
        project.run_with("run --record", variables).exits(0);
        (sent, bodies(&server))
    };
    assert_eq!(sent(MASKS, &password), sent("", &[]));
}

#[test]
fn a_key_under_two_layers_of_escapes_or_among_headers_is_masked() {
    let variables = [
        ("SHOP_API_KEY", "é/\"+canary7c41d09b"),
        ("STRIPE_SK", "Hq7x2Lm9Vb4nZt6w"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-dataset=orders,x-team=Zk3p9Qr5Tw1y8Bn2"),
    ];
    let result = r#"at /?next=%2Fa%3Fk%3D%25C3%25A9%252F%2522%252Bcanary7c41d09b: \\u00e9/\\\"+canary7c41d09b, orders Hq7x2Lm9Vb4nZt6w Zk3p9Qr5Tw1y8Bn2"#;
    let server = looks_once("{}", result, "Done.");
    let project = project(&server, "Hello.", "");
    project.run_with("run --record", &variables).exits(0);
    assert!(bodies(&server)[2].contains(&json!(result).to_string()));
    let stored = stored(&project);
    assert!(stored.contains("orders"));
    for secret in ["canary", "Hq7x2", "Zk3p9"] {
        assert!(!stored.contains(secret), "{secret}");
    }
    project.run("run").exits(0);
}
